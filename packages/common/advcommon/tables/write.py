"""Rows to a file. Text stays text: no cell becomes a formula, a link or a number."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from advcommon.errors import InputError
from advcommon.records import Row

FORMULA = re.compile(r"'*(\s*[=+@]|\s*-|[\t\r])")
XLSX_CELL_CHARACTERS = 32_767


def write_table(path: Path, rows: Sequence[Row], columns: Sequence[str] = ()) -> None:
    """Write in the format of the path's suffix. `columns` gives the header of a table that may be empty."""
    columns = list(dict.fromkeys([*columns, *(column for row in rows for column in row)]))
    grid = [[row.get(column) for column in columns] for row in rows]
    if path.suffix == ".jsonl":
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(_json(dict(zip(columns, cells, strict=True))) + "\n" for cells in grid)
    elif path.suffix == ".parquet":
        pq.write_table(pa.table({name: _array([row.get(name) for row in rows]) for name in columns}), path)
    elif path.suffix == ".xlsx":
        write_workbook(path, columns, grid)
    else:
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",", quoting=csv.QUOTE_NONNUMERIC)
            writer.writerow(map(_guard, columns))
            writer.writerows([_guard(_flat(cell)) for cell in cells] for cells in grid)


def write_workbook(
    path: Path, columns: Sequence[str], grid: Sequence[Sequence[Any]], choices: Mapping[str, Sequence[str]] = {}
) -> None:
    """One sheet. `choices` gives columns a drop-down list."""
    content = io.BytesIO()  # xlsxwriter would hide a full disk inside an error of its own
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # equal rows give equal bytes
        sheet = book.add_worksheet()
        wrapped = book.add_format({"text_wrap": True, "valign": "top", "num_format": "@"})
        sheet.freeze_panes(1, 0)
        for y, cells in enumerate([columns, *grid]):
            for x, cell in enumerate(map(_flat, cells)):
                if not isinstance(cell, str):
                    sheet.write(y, x, cell)
                elif len(cell) > XLSX_CELL_CHARACTERS:
                    raise InputError(f"Row {y} has a text too long for an xlsx cell. Use another --format.")
                else:
                    sheet.write_string(y, x, cell, wrapped)
        for x, column in enumerate(columns):
            sheet.set_column(x, x, 70 if any(len(str(cells[x])) > 30 for cells in grid) else 16)
            if column in choices:
                sheet.data_validation(1, x, len(grid), x, {"validate": "list", "source": list(choices[column])})
    path.write_bytes(content.getvalue())


def written_by_us(content: bytes) -> bool:
    """Whether a CSV or TSV file starts as ours do: a byte-order mark, then a fully quoted header and CRLF."""
    return bool(re.match(rb'\xef\xbb\xbf"[^"\n]*"([,\t]"[^"\n]*")*\r\n', content))


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def _guard(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _json(value: Any) -> str:
    """JSON on one line, for readers that also break lines at Unicode's own separators."""
    return re.sub("[\x85\u2028\u2029]", lambda mark: f"\\u{ord(mark[0]):04x}", json.dumps(value, ensure_ascii=False))


def _flat(cell: Any) -> Any:
    return _json(cell) if isinstance(cell, list | tuple | dict) else cell


def _array(cells: list[Any]) -> pa.Array:
    """Parquet needs one type per column, so a mixed column becomes text."""
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if cell is None else str(_flat(cell)) for cell in cells])
