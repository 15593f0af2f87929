"""Essay tables to records."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from statistics import median

from advcommon.errors import InputError, listing, suggest
from advcommon.records import Row, Table
from advcommon.tables import columns
from advcommon.tables.read import Source, nested, read_table
from maplag.config import Config
from maplag.data.scale import check_on_scale, scale_levels

TOTAL = re.compile(r"(grand |sub-?)?totals?:?", re.IGNORECASE)
SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum|average|avg|mean|median)( scores?)?:?", re.IGNORECASE)
SHORT_ANSWER_WORDS = 12
TRAIT = "score_"


@dataclass(frozen=True)
class Essay:
    """`row` is the input row, `roles` names its columns, and `place` its table and position.

    `traits` has the scores in any further score columns. An essay that lacks one of them has no score at all.
    """

    id: str
    text: str
    score: float | None
    prompt: str
    split: str | None
    source_id: str | None
    row: Row
    roles: dict[str, str]
    place: tuple[str, int]
    traits: tuple[float, ...] = ()

    @property
    def scored(self) -> float:
        assert self.score is not None
        return self.score


@dataclass(frozen=True)
class EssaySet:
    essays: list[Essay]
    tables: list[Table]
    notes: list[str]


def by_prompt(essays: Sequence[Essay]) -> dict[str, list[Essay]]:
    groups: dict[str, list[Essay]] = {}
    for essay in essays:
        groups.setdefault(essay.prompt, []).append(essay)
    return groups


def of_prompt(prompt: str) -> str:
    """Return the words that say, at the end of a title or message, which prompt it is about."""
    return f", prompt {prompt}" if prompt else ""


def load_essays(
    sources: Sequence[Source], config: Config, scored: bool = True, remembered: Mapping[str, str] = {}
) -> EssaySet:
    """Read and check the essays. With no sources, the bundled sample. Unless `scored`, scores are not read.

    `remembered` has a model's own column for each role, which serves where the user names none and the table has it.
    """
    notes = [] if sources else ["No --data given: using the bundled sample (model-written, model-labelled)."]
    wanted = [config.id_column, config.text_column, *config.score_column, config.prompt_column, *remembered.values()]
    tables = [read_table(source, wanted) for source in sources or [str(files("maplag") / "samples/essays.jsonl")]]
    tables = [_without_margins(_with_roles(table, config, scored, remembered)) for table in tables]
    notes += [note for table in tables for note in table.notes]
    essays: list[Essay] = []
    for number, table in enumerate(tables, 1):
        prefix = f"{Path(table.source).name.partition('.')[0]}{number}-" if len(tables) > 1 else ""
        read = _essays(table, prefix)
        chosen = [index for index, essay in enumerate(read) if not config.prompt or essay.prompt in config.prompt]
        if scored and (rows := [table.numbers[index] for index in chosen if read[index].score is None]):
            notes.append(f"{table.source}: {len(rows)} essays have no score and take no part (rows {listing(rows)}).")
        essays += read
    prompts = sorted({essay.prompt for essay in essays})
    for prompt in config.prompt:
        if prompt not in prompts:
            fix = "Name its column with --prompt-column." if prompts == [""] else suggest(prompt, prompts)
            raise InputError(f"--prompt {prompt}: {tables[0].source} has no such prompt. {fix}")
    essays = [essay for essay in essays if not config.prompt or essay.prompt in config.prompt]
    essays = _each_once(essays, listing([table.source for table in tables]), notes)
    if len(essays) != 1 and not any(essay.text.strip() for essay in essays):
        raise InputError(f"{tables[0].source} has no essays in its text column. Pass --text-column.")
    if scored and all(essay.score is None for essay in essays):
        raise InputError(f"{tables[0].source} has no scored essays. Fill in the scores, or pass --score-column.")
    if config.scale and scored:
        scale_levels(config.scale)  # refuses a malformed one
        for essay in essays:
            check_on_scale(
                [] if essay.score is None else [essay.score, *essay.traits], config.scale, f"Essay '{essay.id}'"
            )
    return EssaySet(essays, tables, notes)


def _with_roles(table: Table, config: Config, scored: bool, remembered: Mapping[str, str]) -> Table:
    given = {role: getattr(config, f"{role}_column") for role in ("id", "text", *["score"] * scored, "prompt", "split")}
    given |= {"score": next(iter(config.score_column), None)} if scored else {}
    present = {columns.fold(column) for column in table.columns}
    given |= {r: c for r, c in remembered.items() if r in given and not given[r] and columns.fold(c) in present}
    roles = columns.find_roles(table, given, required=("text", "score"))
    for number, name in enumerate(config.score_column[1:] * scored, 2):
        if (column := columns.named(table, name, "--score-column")) in roles.values():
            raise InputError(f"--score-column {name} names a column that is already in use. Name each once.")
        roles[f"{TRAIT}{number}"] = column
    return replace(table, roles=roles)


def trait_names(essay: Essay) -> list[str]:
    """Return the essay's score columns, the first one first."""
    return [column for role, column in essay.roles.items() if role == "score" or role.startswith(TRAIT)]


def _without_margins(table: Table) -> Table:
    """Leave out a spreadsheet's totals and units, whose numbers would pass for scores.

    A row with an id of its own always stays. So does a blank essay, and "mean" among other short answers.
    """
    texts, ids = (columns.names(table, table.roles.get(role)) for role in ("text", "id"))
    short_answers = median(len(text.split()) for text in texts) < SHORT_ANSWER_WORDS

    def is_margin(index: int) -> bool:
        text = texts[index]
        if text and not SUMMARY.fullmatch(text):
            return False
        if "id" in table.roles:
            return not ids[index] or bool(SUMMARY.fullmatch(ids[index]))
        if text:
            return not short_answers or (index == len(texts) - 1 and bool(TOTAL.fullmatch(text)))
        return any(SUMMARY.fullmatch(str(cell).strip()) for cell in table.rows[index].values())

    if not (margins := set(filter(is_margin, range(len(texts))))):
        return table
    rows = listing([table.numbers[index] for index in sorted(margins)])
    kept = [index for index in range(len(texts)) if index not in margins]
    return replace(
        table,
        rows=[table.rows[index] for index in kept],
        numbers=[table.numbers[index] for index in kept],
        notes=[
            *table.notes,
            f"{table.source}: rows that hold totals or units, not essays, are left out (rows {rows}).",
        ],
    )


def _each_once(essays: list[Essay], source: str, notes: list[str]) -> list[Essay]:
    """Some exports repeat an essay on a row for each of its parts. Any other reuse of an id is an error."""
    first: dict[tuple[str, str], Essay] = {}
    for essay in essays:
        same = first.setdefault((essay.prompt, essay.id), essay)
        if (same.text, same.score, same.split) != (essay.text, essay.score, essay.split):
            raise InputError(f"{source}: the id '{essay.id}' is used twice. Make ids unique, or pass --id-column.")
    if repeats := len(essays) - len(first):
        notes.append(f"{source}: {repeats} rows repeat another's id, essay and score, so each such essay counts once.")
    return list(first.values())


def _essays(table: Table, prefix: str) -> list[Essay]:
    roles = {"id": "id"} | table.roles
    text, prompt = roles["text"], roles.get("prompt")
    cells = {column: columns.typed(table, column) for column in table.columns}
    cells[text] = columns.texts(table, text)
    cells[roles["id"]] = columns.ids(table, table.roles.get("id"), prefix)
    scores: Sequence[float | None] = [None] * len(table.rows)
    if score := roles.get("score"):
        scores = columns.numbers(table, score)
        whole = all(value is None or value.is_integer() for value in scores)
        cells[score] = [int(value) if whole and value is not None else value for value in scores]
    further = [columns.numbers(table, column) for role, column in roles.items() if role.startswith(TRAIT)]
    traits = [tuple(own[index] for own in further) for index in range(len(table.rows))]
    prompts = columns.names(table, prompt)
    splits = columns.splits(table, roles.get("split"))
    if any(prompts) and not all(prompts):
        raise InputError(f"{table.where(prompts.index(''))}: the {prompt} cell is empty. Fill it in.")
    rewritten = {"source_id", "edits"} <= set(table.columns)
    parents = columns.texts(table, "source_id" if rewritten else None)
    if rewritten:
        cells["edits"] = nested(table, "edits")
    rows = [dict(zip(cells, values, strict=True)) for values in zip(*cells.values(), strict=True)]
    return [
        Essay(
            row[roles["id"]],
            row[text],
            None if None in traits[index] else scores[index],
            prompts[index],
            splits[index],
            parents[index] or None,
            row,
            roles,
            (table.digest, index),
            tuple(value for value in traits[index] if value is not None),
        )
        for index, row in enumerate(rows)
    ]
