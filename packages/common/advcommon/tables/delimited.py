"""CSV and TSV text to rows of cells, without ever merging two rows."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice

from advcommon.errors import InputError
from advcommon.tables import limits
from advcommon.tables.columns import header_rank

SEPARATORS = "\t,;|"
HEADER_WITHIN = 30
Grid = list[tuple[int, list]]
"""Rows of cells, each with its row number in the file."""


def find_header(rows: list[list], wanted: Collection[str]) -> int:
    """The first of the top rows with the most known column names, or else the first that is about as full as any."""
    top = rows[:HEADER_WITHIN]
    filled = [sum(cell is not None and bool(str(cell).strip()) for cell in row) for row in top]
    first_full = next(index for index, count in enumerate(filled) if count > max(filled) / 2 or not max(filled))
    ranks = [header_rank(row, wanted) for row in top]
    best = ranks.index(max(ranks))
    # One known word is no evidence against a full row: it may be a title, or a text that reads "review".
    return best if max(ranks) > 1 or (max(ranks) == 1 and filled[best] == 1 and best < first_full) else first_full


def parse(text: str, source: str, wanted: Collection[str]) -> Grid:
    """The header row and the rows below it."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.UNPACKED_BYTES))
    lines = list(islice(io.StringIO(text, newline=""), 4 * limits.ROWS + 1))
    limits.check_shape(-(-len(lines) // 4), 1, source)
    separator, start, header = _layout(lines, wanted)
    if len(header) == 1:
        separator = "\t"  # one column of texts: its commas are punctuation
    records = []
    spaced = separator != "\t" and all(part.startswith(" ") for part in lines[start].split(separator)[1:])
    for record in _records(lines, start + 1, separator, len(header), spaced):
        records.append(record)
        limits.check_shape(len(records), len(header), source)
    grid = _unmerge(records, lines, separator, len(header))
    _check_widths(grid, header, source)
    return [(start + 1, header), *grid]


def _layout(lines: list[str], wanted: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, the header's line and its cells."""
    options = []
    for separator in SEPARATORS:
        rows = [_cells(line[:100_000], separator) for line in lines[:HEADER_WITHIN]]
        start = find_header(rows, wanted)
        same_width = sum(len(row) == len(rows[start]) > 1 for row in rows)
        options.append(
            ((header_rank(rows[start], wanted), same_width, len(rows[start])), separator, start, rows[start])
        )
    return max(options, key=lambda option: option[0])[1:]


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([re.sub(f'{re.escape(separator)} +"', f'{separator}"', line)], delimiter=separator), [])


def _records(
    lines: list[str], start: int, separator: str, width: int, spaced: bool
) -> Iterator[tuple[int, int, list[str]]]:
    """(first line, end line, cells). A line whose quotes break the CSV rules is a row of its own.

    In a `spaced` file, as its header shows, the space after a separator belongs to no cell.
    """
    while start < len(lines):
        cells, used = _strict(lines, start, separator, padded=spaced)
        if len(cells) != width or any(re.fullmatch(r' +".*"', cell) for cell in cells if cell[:1] == " "):
            padded = _strict(lines, start, separator, padded=True) if f'{separator} "' in lines[start] else ([], 0)
            if len(padded[0]) == width and separator != "\t":
                cells, used = padded
            elif len(cells) != width and (
                not used or (used > 1 and len(_loose(lines[start], separator, width)) == width)
            ):
                cells, used = _loose(lines[start], separator, width), 1
        yield start, start + used, cells
        start += used


def _strict(lines: list[str], start: int, separator: str, padded: bool) -> tuple[list[str], int]:
    following = (lines[index] for index in range(start, len(lines)))
    reader = csv.reader(following, delimiter=separator, strict=True, skipinitialspace=padded)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return [], 0


def _loose(line: str, separator: str, width: int) -> list[str]:
    """One line's cells, where a quote that does not close is part of the text."""
    mark = re.escape(separator)
    cells = re.findall(f'(?:^|{mark})("(?:[^"]|"")*"(?={mark}|$)|[^{mark}]*)', line.rstrip("\r\n"))
    closed = [bool(re.fullmatch(r'"(?:[^"]|"")*"', cell)) for cell in cells]
    unclosed = [index for index, cell in enumerate(cells) if cell.startswith('"') and not closed[index]]
    cells = [cell[1:-1].replace('""', '"') if shut else cell for cell, shut in zip(cells, closed, strict=True)]
    if unclosed and (extra := len(cells) - width) > 0:
        at = unclosed[0]
        cells[at : at + extra + 1] = [separator.join(cells[at : at + extra + 1])]
    return cells


def _unmerge(records: list[tuple[int, int, list[str]]], lines: list[str], separator: str, width: int) -> Grid:
    """Split a quoted cell over several lines if each line looks like the file's other rows: two stray quotes met."""
    plain = [cells for start, end, cells in records[:2000] if end - start == 1 and len(cells) == width]
    seen = [{cell for cell in column if cell} for column in zip(*plain, strict=True)]
    numeric = [at for at, values in enumerate(seen) if values and all(map(_is_number, values))]
    closed = [at for at, values in enumerate(seen) if at not in numeric and 0 < len(values) < len(plain)]
    closed = [at for at in closed if len(seen[at]) <= 20]

    def fits(cells: list[str]) -> bool:
        return (
            len(cells) == width
            and all(_is_number(cells[at]) or not cells[at] for at in numeric)
            and all(cells[at] in seen[at] or not cells[at] for at in closed)
            and any(cells[at] for at in numeric + closed)
        )

    grid: Grid = []
    for start, end, cells in records:
        apart = [(at + 1, _loose(lines[at], separator, width)) for at in range(start, end)] if end - start > 1 else []
        apart = [row for row in apart if any(row[1])]
        grid += apart if len(apart) > 1 and fits(apart[0][1]) and fits(apart[-1][1]) else [(start + 1, cells)]
    return grid


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*-?\d+([.,]\d+)?\s*", cell))


def _check_widths(grid: Grid, header: list[str], source: str) -> None:
    """A row may leave off empty cells at its end, unless it could be half of a text with an unquoted line break."""
    width = max((at + 1 for at, name in enumerate(header) if name.strip()), default=0)
    before = len(header)
    for number, cells in grid:
        if not any(cell.strip() for cell in cells):
            continue
        broken = len(cells) < width and (len(cells) == 1 or before + len(cells) - 1 == width)
        if broken or any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{source}, row {number} has {len(cells)} cells, but the header has {width}. "
                "Put quotes around a text that holds a separator or a line break, or delete the row."
            )
        before = len(cells)
