"""Essay tables to records."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from advcommon.errors import InputError, listing, suggest
from advcommon.records import Row, Table
from advcommon.tables import columns
from advcommon.tables.read import Source, nested, read_table
from maplag.config import Config

SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum|average|avg|mean|median)( scores?)?:?", re.IGNORECASE)


@dataclass(frozen=True)
class Essay:
    """`row` is the input row, `names` its id and text columns, and `place` its table and position."""

    id: str
    text: str
    score: float | None
    prompt: str
    split: str | None
    source_id: str | None
    row: Row
    names: tuple[str, str]
    place: tuple[str, int]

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


def load_essays(sources: Sequence[Source], config: Config, scored: bool = True) -> EssaySet:
    """Read and check the essays. With no sources, the bundled sample. Unless `scored`, scores are not read."""
    notes = [] if sources else ["No --data given: using the bundled sample (model-written, model-labelled)."]
    wanted = [config.id_column, config.text_column, config.score_column, config.prompt_column]
    tables = [read_table(source, wanted) for source in sources or [str(files("maplag") / "samples/essays.jsonl")]]
    tables = [_without_margins(table, config, notes) for table in tables]
    essays: list[Essay] = []
    for number, table in enumerate(tables, 1):
        prefix = f"{Path(table.source).name.partition('.')[0]}{number}-" if len(tables) > 1 else ""
        read = _essays(table, config, scored, prefix)
        chosen = [at for at, essay in enumerate(read) if not config.prompt or essay.prompt in config.prompt]
        if scored and (rows := [table.numbers[at] for at in chosen if read[at].score is None]):
            notes.append(f"{table.source}: {len(rows)} essays have no score and take no part (rows {listing(rows)}).")
        essays += read
    prompts = sorted({essay.prompt for essay in essays})
    for prompt in config.prompt:
        if prompt not in prompts:
            fix = "Name its column with --prompt-column." if prompts == [""] else suggest(prompt, prompts)
            raise InputError(f"--prompt {prompt}: {tables[0].source} has no such prompt. {fix}")
    essays = [essay for essay in essays if not config.prompt or essay.prompt in config.prompt]
    if twice := [key for key, count in Counter((essay.prompt, essay.id) for essay in essays).items() if count > 1]:
        files_read = listing([table.source for table in tables])
        raise InputError(f"{files_read}: the id '{twice[0][1]}' is used twice. Make ids unique, or pass --id-column.")
    if len(essays) != 1 and not any(essay.text.strip() for essay in essays):
        raise InputError(f"{tables[0].source} has no essays in its text column. Pass --text-column.")
    if scored and all(essay.score is None for essay in essays):
        raise InputError(f"{tables[0].source} has no scored essays. Fill in the scores, or pass --score-column.")
    return EssaySet(essays, tables, notes)


def _without_margins(table: Table, config: Config, notes: list[str]) -> Table:
    """Leave out a spreadsheet's totals and units, whose numbers would pass for scores. A blank essay stays."""
    identity = columns.find(table, "id", config.id_column)
    texts = columns.names(table, columns.require(table, "text", config.text_column))
    ids = columns.names(table, identity)
    margins = {
        at
        for at, (row, text, name) in enumerate(zip(table.rows, texts, ids, strict=True))
        if (not text or SUMMARY.fullmatch(text))
        and ((identity and not name) or any(SUMMARY.fullmatch(str(cell).strip()) for cell in row.values()))
    }
    if margins:
        rows = listing([table.numbers[at] for at in sorted(margins)])
        notes.append(f"{table.source}: rows that hold totals or units, not essays, are left out (rows {rows}).")
    kept = [at for at in range(len(table.rows)) if at not in margins]
    return replace(table, rows=[table.rows[at] for at in kept], numbers=[table.numbers[at] for at in kept])


def _essays(table: Table, config: Config, scored: bool, prefix: str) -> list[Essay]:
    text = columns.require(table, "text", config.text_column)
    identity = columns.find(table, "id", config.id_column)
    prompt = columns.find(table, "prompt", config.prompt_column)
    cells = {column: columns.typed(table, column) for column in table.columns}
    cells[text] = columns.texts(table, text)
    cells[identity or "id"] = columns.ids(table, identity, prefix)
    scores: Sequence[float | None] = [None] * len(table.rows)
    if scored:
        score = columns.require(table, "score", config.score_column)
        scores = columns.numbers(table, score)
        whole = all(value is None or value.is_integer() for value in scores)
        cells[score] = [int(value) if whole and value is not None else value for value in scores]
    prompts = columns.names(table, prompt)
    splits = columns.splits(table, columns.find(table, "split", config.split_column))
    if any(prompts) and not all(prompts):
        raise InputError(f"{table.where(prompts.index(''))}: the {prompt} cell is empty. Fill it in.")
    rewritten = {"source_id", "edits"} <= set(table.columns)
    parents = columns.texts(table, "source_id" if rewritten else None)
    if rewritten:
        cells["edits"] = nested(table, "edits")
    rows = [dict(zip(cells, values, strict=True)) for values in zip(*cells.values(), strict=True)]
    names = (identity or "id", text)
    return [
        Essay(
            row[names[0]],
            row[text],
            scores[at],
            prompts[at],
            splits[at],
            parents[at] or None,
            row,
            names,
            (table.digest, at),
        )
        for at, row in enumerate(rows)
    ]
