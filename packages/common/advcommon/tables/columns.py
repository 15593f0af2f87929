"""Which column plays which role, and how its cells are read."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from advcommon.errors import InputError, listing, suggest
from advcommon.records import Table

USUAL_NAMES = {
    "id": "id essay_id uid case_id pairid acl.id response_id text_id idx row student_id",
    "text": "essay full_text essay_text text sentence test_case tweet comment_text comment review response answer "
    "content message body",
    "premise": "premise context sentence1 text",
    "pair": "hypothesis sentence2 pair text_pair",
    "label": "label gold_label label_gold class labels category sentiment",
    "score": "score domain1_score holistic_essay_score final_score human_score grade mark",
    "prompt": "prompt_id essay_set prompt prompt_name",
    "split": "split",
    "round": "round.base round",
}
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(["dev", "val", "valid", "validation", "development"], "dev")
MISSING = {"", "-", "na", "n/a", "nan", "null", "none", "#n/a"}


def fold(name: object) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


KNOWN = frozenset(fold(name) for names in USUAL_NAMES.values() for name in names.split())


def header_rank(cells: Sequence[Any], wanted: Collection[str]) -> int:
    """How many of a row's cells are column names that we know or were told."""
    return len({fold(cell) for cell in cells if isinstance(cell, str) and len(cell) < 100} & {*KNOWN, *wanted})


def named(table: Table, name: str, flag: str) -> str:
    """The column that the user means by `name`."""
    matches = [name] if name in table.columns else [column for column in table.columns if fold(column) == fold(name)]
    if len(matches) != 1:
        raise InputError(f"{table.source} has no column '{name}' ({flag}). {suggest(name, table.columns)}")
    return matches[0]


def find(table: Table, role: str, name: str | None = None) -> str | None:
    """The column named for this role, or else the one with its most usual name."""
    if name:
        return named(table, name, _flag(role))
    for usual in USUAL_NAMES[role].split():
        matches = [column for column in table.columns if fold(column) == fold(usual)]
        if len(matches) > 1:
            raise InputError(f"{table.source} has the columns {listing(matches)}. Pick one with {_flag(role)}.")
        if matches:
            return matches[0]
    return None


def require(table: Table, role: str, name: str | None = None) -> str:
    if column := find(table, role, name):
        return column
    raise InputError(f"{table.source} has no {role} column among {listing(table.columns, 30)}. Pass {_flag(role)}.")


def _flag(role: str) -> str:
    return f"--{'text' if role == 'premise' else role}-column"


def as_text(cell: Any) -> str:
    """A cell as text. A spreadsheet's 7.0 is '7'."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def texts(table: Table, column: str | None) -> list[str]:
    return [as_text(row.get(column)) if column else "" for row in table.rows]


def names(table: Table, column: str | None) -> list[str]:
    """Cells that name something, such as a label or a prompt: padding does not count, and '2.0' is '2'."""
    return [re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell.strip()) for cell in texts(table, column)]


def ids(table: Table, column: str | None, prefix: str = "") -> list[str]:
    """Row ids. A row without one is named by its position."""
    return [cell.strip() or f"{prefix}{position}" for position, cell in enumerate(texts(table, column), 1)]


def numbers(table: Table, column: str) -> list[float | None]:
    """Numbers with a decimal point or comma; None where the cell is empty or says so."""
    values: list[float | None] = []
    for index, cell in enumerate(texts(table, column)):
        cell = cell.strip().replace("−", "-")
        if cell.casefold() in MISSING:
            values.append(None)
        elif re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell):
            raise InputError(f"{table.where(index)}: {column} '{cell}' may be thousands or decimals. Drop the comma.")
        elif re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", cell):
            values.append(float(cell.replace(",", ".")))
        else:
            raise InputError(f"{table.where(index)}: {column} '{cell[:40]}' is not a number. Correct or empty it.")
    return values


def splits(table: Table, column: str | None) -> list[str | None]:
    """train, dev or test for each row; None for all rows when there is no such column."""
    if column is None:
        return [None] * len(table.rows)
    found = [SPLITS.get(cell.casefold()) for cell in names(table, column)]
    if None in found:
        index = found.index(None)
        cell = as_text(table.rows[index].get(column))[:40]
        raise InputError(f"{table.where(index)}: {column} '{cell}' is not train, dev or test. Correct it.")
    return found


def typed(table: Table, column: str) -> list[Any]:
    """A column's values. Untyped cells become numbers if each is written just as its number is, so `007` stays."""
    cells = [row.get(column) for row in table.rows]
    converted = [_exact_number(cell) if cell and table.untyped else cell for cell in cells]
    return cells if any(isinstance(cell, str) for cell in converted) else converted


def _exact_number(cell: str) -> Any:
    if not re.fullmatch(r"-?\d{1,15}(\.\d+)?", cell):
        return cell
    number = float(cell) if "." in cell else int(cell)
    return number if str(number) == cell else cell
