"""CSV and TSV text to rows of cells. A file that a strict parser accepts is split exactly as that parser splits it."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from advcommon.errors import InputError, listing
from advcommon.tables import limits
from advcommon.tables.header import Grid, find_header, header_rank

SEPARATORS = "\t,;|\x1f"
"""The last stands for none, in a file of one column whose texts hold all the others."""
SAMPLED_RECORDS = 500


def parse(text: str, source: str, wanted: Collection[str]) -> tuple[Grid, list[str]]:
    """Return the rows from the header down, and a note if the file had to be repaired."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.UNPACKED_BYTES))
    lines = list(islice(io.StringIO(text, newline=""), 4 * limits.ROWS + 1))
    limits.check_shape(-(-len(lines) // 4), 1, source)
    separator = max(SEPARATORS, key=lambda separator: _evidence(lines, separator, wanted, source))
    top = list(islice(_records(lines, separator, strict=False), SAMPLED_RECORDS))
    start, header = top[find_header([cells for _, cells in top], wanted)]
    spaced = separator != "\t" and len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    faults = []
    for skip_spaces in dict.fromkeys([spaced, separator != "\t"]):
        try:
            grid = list(islice(_records(lines, separator, start, spaced=skip_spaces), limits.ROWS + 2))
            _check_widths(grid)
        except csv.Error as fault:
            faults.append(fault)
        else:
            limits.check_shape(len(grid) - 1, len(header), source)
            return grid, []
    grid = [(number, _line_cells(line, separator, len(header))) for number, line in enumerate(lines, 1)][start - 1 :]
    if any(len(cells) != len(header) and "".join(cells).strip() for _, cells in grid):
        raise InputError(
            f"{source}, {faults[0]}. Put quotes around a text that holds a separator or a line break, "
            "and double the quotes inside it."
        )
    stray = listing([number for number, _ in grid if not _is_valid(lines[number - 1], separator)])
    return grid, [f"{source}: some quotes break the CSV rules (rows {stray}), so each line was read as one row."]


def _records(
    lines: list[str], separator: str, start: int = 1, strict: bool = True, spaced: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yield each record from line `start` on, with the number of its first line."""
    reader = csv.reader(islice(lines, start - 1, None), delimiter=separator, strict=strict, skipinitialspace=spaced)
    number = start
    try:
        for cells in reader:
            yield number, cells
            number = start + reader.line_num
    except csv.Error as error:
        raise csv.Error(f"row {number} has a quote that does not close its cell") from error


def _evidence(lines: list[str], separator: str, wanted: Collection[str], source: str) -> tuple[float, ...]:
    """Return how well a separator explains the first records, as signs in falling order of weight."""
    rows = [cells for _, cells in islice(_records(lines, separator, strict=False), SAMPLED_RECORDS)]
    start = find_header(rows, wanted)
    rank, width = header_rank(rows[start], wanted), len(rows[start])
    widths = [len(cells) for cells in rows[start + 1 :] if cells]
    fewest = width if start and header_rank(rows[0], wanted) else min(2, width)  # a usual name may head one column
    fitting = sum(fewest <= each <= width for each in widths) / len(widths) if widths else start == 0
    valid = False
    with suppress(csv.Error):
        valid = bool(list(islice(_records(lines, separator), SAMPLED_RECORDS))) and set(widths) == {width}
    # One column shows no separator, so there the file's name must vouch for it.
    named = source.casefold().endswith({",": ".csv", "\t": ".tsv"}.get(separator, "\0"))
    rectangle = valid and start == 0 and (width > 1 or (named and rank > 0))
    usual = source.casefold().endswith(".tsv" if separator == "\t" else ".csv") and separator in "\t,;"
    return rank > 0, rectangle, rectangle and usual, width > 1 and fitting >= 0.5, valid, rank, -start, fitting, width


def _is_valid(line: str, separator: str) -> bool:
    with suppress(csv.Error):
        return bool(list(_records([line], separator)))
    return False


def _line_cells(line: str, separator: str, width: int) -> list[str]:
    """Return one line's cells. A quote that does not close is part of its text, as are any separators too many."""
    mark, quoted = re.escape(separator), '"(?:[^"]|"")*"'
    raw = re.findall(f"(?:^|{mark})({quoted}(?={mark}|$)|[^{mark}]*)", line.rstrip("\r\n"))
    cells = [cell[1:-1].replace('""', '"') if re.fullmatch(quoted, cell) else cell for cell in raw]
    unclosed = [column for column, cell in enumerate(raw) if cell.startswith('"') and cell == cells[column]]
    if len(unclosed) == 1 and len(cells) > width:
        text = slice(unclosed[0], unclosed[0] + len(cells) - width + 1)
        cells[text] = [separator.join(cells[text])]
    return cells


def _check_widths(grid: Grid) -> None:
    """A row may leave off empty cells at its end, unless it could be half of a text with an unquoted line break."""
    header = grid[0][1]
    width, before = max((column for column, name in enumerate(header, 1) if name.strip()), default=0), len(header)
    for number, cells in grid[1:]:
        if "".join(cells).strip():
            broken = len(cells) < width and (len(cells) == 1 or before + len(cells) - 1 == width)
            if broken or "".join(cells[len(header) :]).strip():
                raise csv.Error(f"row {number} has {len(cells)} cells, but the header has {width}")
            before = len(cells)
