"""Which row of a grid of cells is its header, and the named rows below it."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from advcommon.errors import InputError, listing
from advcommon.records import Row
from advcommon.tables.columns import KNOWN, as_text, fold

HEADER_WITHIN = 30
LONGEST_NAME = 1000
Grid = list[tuple[int, list[Any]]]
"""Rows of cells, each with its row number in the file."""


def header_rank(cells: Sequence[Any], wanted: Collection[str]) -> int:
    """Return the evidence that a row is a header: 1 for each usual column name, and 2 for each that the user gave."""
    names = {fold(cell) for cell in cells if isinstance(cell, str) and len(cell) < LONGEST_NAME}
    given = names & {fold(name) for name in wanted if not name.isdecimal()}
    return 2 * len(given) + len((names - given) & KNOWN)


def find_header(rows: Sequence[Sequence[Any]], wanted: Collection[str]) -> int:
    """Return the index of the first row that is neither empty nor a title.

    A title is thinner than the table, or is set apart from it by an empty row. So a full first row is the header,
    however much a later row looks like one.
    """
    top = rows[:HEADER_WITHIN]
    filled = [[column for column, cell in enumerate(row) if as_text(cell).strip()] for row in top]
    ranks = [header_rank(row, wanted) for row in top]
    fullest, last = max(map(len, filled)), max((columns[-1] for columns in filled if columns), default=0)

    def is_title(row: int) -> bool:
        size, short = len(filled[row]), filled[row][-1] < last
        named = [later for later in range(row + 1, len(top)) if ranks[later] > max(1, ranks[row])]
        fuller, apart = any(len(filled[later]) > size for later in named), not all(filled[later - 1] for later in named)
        if (short and fuller) or (not ranks[row] and (fuller or apart)):
            return True
        return short and not ranks[row] and size <= fullest / 2

    return next((row for row, columns in enumerate(filled) if columns and not is_title(row)), 0)


def named_rows(grid: Grid, source: str, wanted: Collection[str]) -> tuple[list[tuple[int, Row]], list[str]]:
    """Return the numbered rows under the grid's first row, and notes on any that were left out.

    Where the user names columns by position and the first row holds data, the columns are named 1, 2 and so on.
    """
    if not grid:
        return [], []
    first, body, notes = [as_text(cell).strip() for cell in grid[0][1]], grid[1:], []
    if _holds_data(first, wanted):
        header, body = [str(position) for position in range(1, len(first) + 1)], grid
        notes.append(f"{source} has no header, so its first row is read as data.")
    else:
        header = distinct_names(first, source, wanted)
        # Joined files repeat their header.
        further = {number for number, cells in body if len(header) > 1 and cells == grid[0][1]}
        if further := further | _qualtrics_rows(header, body):
            body = [(number, cells) for number, cells in body if number not in further]
            notes.append(f"{source}: further header rows are left out (rows {listing(sorted(further))}).")
    used = {
        column: name or f"column_{column + 1}"
        for column, name in enumerate(header)
        if name or any(as_text(cells[column]).strip() for _, cells in body if column < len(cells))
    }

    def row(cells: list[Any]) -> Row:
        return {name: cells[i] if i < len(cells) and cells[i] != "" else None for i, name in used.items()}

    return [(number, row(cells)) for number, cells in body], notes


def distinct_names(header: Sequence[str], source: str, wanted: Collection[str]) -> list[str]:
    """Return the names, numbering any that repeat. A repeated name that could be given a role is an error."""
    names, uses = [], Counter[str]()
    for name in header:
        uses[name] += 1
        if name and uses[name] > 1 and (header_rank([name], wanted) or f"{name} ({uses[name]})" in header):
            raise InputError(f"{source} has two columns named '{name[:80]}'. Rename one.")
        names.append(f"{name} ({uses[name]})" if name and uses[name] > 1 else name)
    return names


def _holds_data(first: list[str], wanted: Collection[str]) -> bool:
    positions, rank = {name for name in wanted if name.isdecimal()}, header_rank(first, wanted)
    has_sentence = any(len(cell.split()) > 3 for cell in first)
    return bool(positions) and rank < 2 and (has_sentence or not (rank or positions <= set(first)))


def _qualtrics_rows(header: list[str], body: Grid) -> set[int]:
    """Return the numbers of the rows of question texts and import ids that Qualtrics puts under its header."""
    top = [dict(zip(header, map(as_text, cells), strict=False)) for _, cells in body[:2]]
    if len(top) == 2 and top[1] and all(cell.startswith('{"ImportId":') for cell in top[1].values()):
        return {body[0][0], body[1][0]}
    return {body[0][0]} if top and top[0].get("ResponseId") == "Response ID" else set()
