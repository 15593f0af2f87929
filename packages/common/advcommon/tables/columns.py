"""Which column plays which role, and how its cells are read."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from advcommon.errors import InputError, listing, suggest
from advcommon.records import Table

USUAL_NAMES = {
    "id": "id essay_id uid case_id pairid acl.id response_id text_id idx row student_id text_id_kaggle essay_id_comp",
    "text": "essay full_text essay_text text sentence test_case tweet comment_text comment review response "
    "content message body answer",
    "premise": "premise context sentence1 text",
    "pair": "hypothesis sentence2 pair text_pair",
    "label": "label gold_label label_gold class labels sentiment category",
    "score": "score domain1_score holistic_essay_score final_score human_score grade mark",
    "prompt": "prompt_id essay_set prompt prompt_name",
    "split": "split",
    "round": "round.base round",
}
WEAK_NAMES = {"grade", "mark", "answer", "category"}
"""These often mean something else: a school year, a marking key, a kind of product."""
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(["dev", "val", "valid", "validation", "development"], "dev")
MISSING = {"", "-", "na", "n/a", "nan", "null", "none", "#n/a"}


def fold(name: object) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


KNOWN = frozenset(fold(name) for names in USUAL_NAMES.values() for name in names.split())


def named(table: Table, name: str, flag: str) -> str:
    """Return the column that the user means by `name`, which may be its position."""
    matches = [name] if name in table.columns else [column for column in table.columns if fold(column) == fold(name)]
    if not matches and name.isdecimal() and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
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
        if matches and usual in WEAK_NAMES and (rivals := _rivals(table, role, matches[0])):
            raise InputError(
                f"{table.source}: the {role} could be in any of {listing([*matches, *rivals], 30)}. "
                f"Pick one with {_flag(role)}."
            )
        if matches:
            return matches[0]
    return None


def require(table: Table, role: str, name: str | None = None) -> str:
    if column := find(table, role, name):
        return column
    by_position = "" if KNOWN & {*map(fold, table.columns)} else " If it has no header, give positions, such as 2."
    raise InputError(
        f"{table.source} has no {role} column among {listing(table.columns, 30)}. Pass {_flag(role)}.{by_position}"
    )


def find_roles(table: Table, given: Mapping[str, str | None], required: Sequence[str]) -> dict[str, str]:
    """Return the column of each role that has one. `given` has the user's name for each role, or None."""
    found = {role: (require if role in required else find)(table, role, name) for role, name in given.items()}
    return {role: column for role, column in found.items() if column}


def _rivals(table: Table, role: str, weak: str) -> list[str]:
    """Return the other columns whose cells would suit this role, and whose names give them no other."""

    def suits(column: str) -> bool:
        cells = [cell for cell in names(table, column) if cell.casefold() not in MISSING]
        kinds = len(set(cells))
        if role == "text":
            return kinds > len(cells) / 2 and sum(len(cell.split()) for cell in cells) > 3 * len(cells)
        if role == "score":
            return kinds > 1 and all(re.fullmatch(r"-?\d{1,4}([.,]\d+)?", cell) for cell in cells)
        return 1 < kinds < len(cells) and all(len(cell.split()) <= 5 for cell in cells)

    taken = KNOWN - WEAK_NAMES
    unnamed = re.compile(r"column_1|Unnamed: 0")  # a DataFrame's index
    return [c for c in table.columns if c != weak and fold(c) not in taken and not unnamed.fullmatch(c) and suits(c)]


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


def labels(table: Table, column: str | None) -> list[str]:
    """Return each row's label, or "" for none. Annotation tools write a list of one, or keep rejected rows."""
    found = names(table, column)
    for index, row in enumerate(table.rows):
        if isinstance(cell := row.get(column or ""), list):
            if len(cell) > 1:
                raise InputError(f"{table.where(index)} has {len(cell)} labels. Keep one label a row.")
            found[index] = as_text(cell[0]).strip() if cell else ""
        if "_task_hash" in row and row.get("answer") in ("reject", "ignore"):  # Prodigy
            found[index] = ""
    return found


def one_spelling(values: Iterable[str]) -> dict[str, str]:
    """Map values that differ only in case to one of them: the lower-case one, or else the commonest."""
    counts = Counter(values)
    usual = {value.casefold(): value for value in sorted(counts, key=lambda v: (v.islower(), counts[v], v))}
    return {value: usual[value.casefold()] for value in counts}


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
