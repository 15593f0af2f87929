"""Files, DataFrames and lists of dicts to a `Table`. A file's content decides its format, not its name."""

import gzip
import hashlib
import io
import json
import math
import os
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import ftfy
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from advcommon.config import check_version
from advcommon.errors import InputError, listing, suggest
from advcommon.outputs import MARKER
from advcommon.records import Row, Table
from advcommon.tables import delimited, limits
from advcommon.tables.header import Grid, distinct_names, find_header, header_rank, named_rows
from advcommon.tables.write import unguard, written_by_us

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Sequence[Mapping[str, Any]]
Data: TypeAlias = Source | Sequence[Source] | None
IN_MEMORY = "<rows from Python>"
Numbered = Iterable[tuple[int, Any]]


def sources(data: Data) -> list[Any]:
    """`data` as a list of sources."""
    if data is None:
        return []
    if isinstance(data, str | os.PathLike | pd.DataFrame) or (len(data) and isinstance(data[0], Mapping)):
        return [data]
    if isinstance(data, list) and not data:
        raise InputError("data is an empty list. Pass rows or files, or None for the bundled sample.")
    return list(data)


def source_name(source: Source) -> str:
    return str(Path(source).expanduser().absolute()) if isinstance(source, str | os.PathLike) else IN_MEMORY


def read_table(source: Source, wanted: Iterable[str | None] = ()) -> Table:
    """Read one table. `wanted` names columns that help to find the header. `FILE.xlsx#SHEET` picks a sheet."""
    names = {column for column in wanted if column}
    if not isinstance(source, str | os.PathLike):
        if isinstance(source, pd.DataFrame):
            source = source.set_axis(distinct_names([*map(str, source.columns)], IN_MEMORY, names), axis=1)
            source = source.reset_index(drop=not any(source.index.names)).to_dict("records")
        return _table(IN_MEMORY, enumerate(source, 1))
    name, sheet = os.fspath(source), None
    if "#" in name and not Path(name).exists():
        name, sheet = name.rsplit("#", 1)
    try:
        _check_folder_version(Path(name).expanduser().parent)
        content = _unpacked(Path(name).expanduser())
        return _parse(content, name, sheet, names)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, CalamineError, pa.ArrowException, UnicodeError) as error:
        raise InputError(
            f"{name} cannot be read: {getattr(error, 'strerror', None) or error}. Check the file."
        ) from error
    except RecursionError as error:
        raise InputError(f"{name} nests JSON over {limits.NESTING} levels deep. Flatten it.") from error


def nested(table: Table, column: str) -> list[list[Any]]:
    """A column of lists. CSV, TSV and xlsx hold them as JSON text."""
    values = []
    for index, row in enumerate(table.rows):
        try:
            value = json.loads(row[column]) if isinstance(row.get(column), str) else row.get(column)
        except ValueError:
            value = row[column]
        if not isinstance(value or [], list):
            raise InputError(f"{table.where(index)}: '{column}' must be a JSON list. Rename the column if it is yours.")
        values.append(value or [])
    return values


def _check_folder_version(folder: Path) -> None:
    """An output table has the format version of the summary beside it."""
    if (folder / MARKER).is_file() and (folder / "summary.json").is_file():
        check_version(json.loads((folder / "summary.json").read_bytes()).get("format_version"), folder)


def _unpacked(path: Path) -> bytes:
    limits.check_bytes(path.stat().st_size, str(path))
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limits.UNPACKED_BYTES + 1)
        limits.check_bytes(len(content), str(path))
    return content


def _parse(content: bytes, name: str, sheet: str | None, wanted: Collection[str]) -> Table:
    if content.startswith(b"PAR1"):
        return _table(name, enumerate(_parquet(content, name), 1))
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _grid_table(name, *_workbook(content, name, sheet, wanted), wanted)
    text = ftfy.guess_bytes(content)[0].lstrip("\ufeff")
    if not text.strip():
        return _table(name, [])
    if "\0" in text[:200].partition("\n")[0]:
        raise InputError(f"{name} is binary, or UTF-16 or UTF-32 with no usable byte-order mark. Save it as UTF-8.")
    if re.match(r'\s*(\{\s*["}]|\[\s*[\[\]{"])', text) or re.search(r"\.(nd)?jsonl?(\.gz)?$", name.lower()):
        return _table(name, _json(text, name))
    grid, notes = delimited.parse(text, name, wanted)
    if written_by_us(content):
        grid = [(number, [unguard(cell) for cell in cells]) for number, cells in grid]
    return _grid_table(name, grid, notes, wanted, untyped=True)


def _grid_table(name: str, grid: Grid, notes: list[str], wanted: Collection[str], untyped: bool = False) -> Table:
    rows, more = named_rows(grid, name, wanted)
    return _table(name, rows, untyped, [*notes, *more])


def _parquet(content: bytes, name: str) -> Iterator[Row]:
    file, size = pq.ParquetFile(io.BytesIO(content)), 0
    limits.check_shape(file.metadata.num_rows, file.metadata.num_columns, name)
    limits.check_bytes(
        sum(file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups)), name
    )
    described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    classes = {  # `datasets` stores a label as an index into these names, and -1 for none
        column: dict(enumerate(feature["names"]))
        for column, feature in described.get("info", {}).get("features", {}).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and column in file.schema_arrow.names
    }
    for batch in file.iter_batches(batch_size=256):
        limits.check_bytes(size := size + batch.nbytes, name)
        for row in batch.to_pylist():
            yield row | {column: names.get(row[column]) for column, names in classes.items()}


def _workbook(content: bytes, name: str, sheet: str | None, wanted: Collection[str]) -> tuple[Grid, list[str]]:
    """Return the rows of the one sheet that holds a table, from its header down, and a note on the other sheets."""
    if content.startswith(b"PK"):
        limits.check_bytes(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()), name)
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(f"{name} has no sheet '{sheet}'. {suggest(sheet, book.sheet_names)}")
    grids = {}
    for title in [sheet] if sheet else [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]:
        page = book.get_sheet_by_name(title, load_merged_cells=False)
        limits.check_shape(page.height - 1, page.width, name)
        if rows := page.to_python():
            start = find_header(rows, wanted)
            grids[title] = list(enumerate(rows, (page.start or (0, 0))[0] + 1))[start:]
    ranks = {title: header_rank(grid[0][1], wanted) for title, grid in grids.items() if len(grid) > 1}
    best = [title for title, rank in ranks.items() if rank] or list(ranks)
    if len(best) > 1:
        raise InputError(f"{name} has tables on the sheets {listing(best)}. Name each as '{name}#{best[0]}'.")
    if not best:
        return [], []
    others = [title for title in ranks if title != best[0]]
    notes = [f"{name}: only the sheet {best[0]} is read, as {listing(others)} has no usual column."] if others else []
    return [(number, [_whole(cell) for cell in cells]) for number, cells in grids[best[0]]], notes


def _whole(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _json(text: str, name: str) -> Numbered:
    """JSON Lines, an array of rows, an object around such an array, or an object of columns."""
    decoder, values, position, line = json.JSONDecoder(strict=False), [], 0, 1
    while start := re.compile(r"[^\s\ufeff]").search(text, position):
        line += text.count("\n", position, start.start())
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(f"{name}, line {error.lineno} is not valid JSON: {error.msg}. Correct it.") from error
        values.append((line, value))
        line += text.count("\n", start.start(), position)
        limits.check_shape(len(values), 1, name)
    whole = values[0][1] if len(values) == 1 else None
    if isinstance(whole, dict) and whole:
        arrays = [part for part in whole.values() if isinstance(part, list) and part and isinstance(part[0], dict)]
        if len(arrays) == 1 and not header_rank([key for key in whole if isinstance(whole[key], str)], ()):
            whole = arrays[0]
        elif all(isinstance(part, dict | list) for part in whole.values()) and len({*map(len, whole.values())}) == 1:
            whole = pd.DataFrame(whole, dtype=object).to_dict("records")
    if isinstance(whole, list):
        limits.check_shape(len(whole), 1, name)
        return enumerate(whole, 1)
    return values


def _table(name: str, numbered: Numbered, untyped: bool = False, notes: Sequence[str] = ()) -> Table:
    rows, numbers, columns, digest = [], [], dict[str, None](), hashlib.sha256()
    for number, given in numbered:
        if not isinstance(given, Mapping):
            raise InputError(f"{name}, row {number} is not an object with named fields. Write each row as one.")
        row = {str(column).strip(): _cell(cell, name, number) for column, cell in given.items()}
        if any(cell is not None and (not isinstance(cell, str) or cell.strip()) for cell in row.values()):
            rows.append(row)
            numbers.append(number)
            columns.update(dict.fromkeys(row))
            limits.check_shape(len(rows), len(columns), name)
            digest.update(repr(row).encode())
    if not rows:
        ours = Path(name).stem == "failures" and (Path(name).parent / MARKER).is_file()
        fix = "The run that wrote it confirmed no failures; its report says why." if ours else "Pass one that has."
        raise InputError(f"{name} has no rows. {fix}")
    return Table(name, digest.hexdigest(), list(columns), rows, numbers, untyped, list(notes))


def _cell(cell: Any, name: str, number: int) -> Any:
    """A cell as a JSON value."""
    if isinstance(cell, str):
        if len(cell) > limits.TEXT_CHARACTERS:
            raise InputError(f"{name}, row {number} has a text of over {limits.TEXT_CHARACTERS:,} characters. Cut it.")
        if not cell.isascii() and re.search("[\ud800-\udfff]", cell):
            raise InputError(f"{name}, row {number} has half of an emoji (a lone surrogate). Delete that character.")
        return cell
    if isinstance(cell, np.generic | np.ndarray):
        cell = cell.tolist()
    if cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and not math.isfinite(cell)):
        return None
    if limits.too_deep(cell):
        raise InputError(f"{name}, row {number} nests JSON over {limits.NESTING} levels deep. Flatten it.")
    return cell if isinstance(cell, int | float | list | dict) else str(cell)
