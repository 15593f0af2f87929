"""Test rows that tuning has seen in no form."""

import re

from advcommon.attribution.words import sides
from advcommon.runs import Run
from advcommon.tables.columns import as_text
from advcommon.text import folded_words
from natadv.data.candidates import read_candidates
from natadv.data.examples import Dataset, Example
from natadv.data.overlap import copies


def source_keys(failures: Dataset) -> dict[str, list[set[str]]]:
    """Return, for the id of each row that failures were made from, each failure's keys. Those are words of that row."""
    sources: dict[str, list[set[str]]] = {}
    for failure in read_candidates(failures):
        if failure.source_id:
            keys = set(folded_words(" ".join(map(as_text, failure.keys))))
            sources.setdefault(_own_id(failure.source_id), []).append(keys)
    return sources


def _own_id(name: str) -> str:
    """Return an id without the file number that a row's position gets when several files are read."""
    return re.sub(r"^\d+-(?=\d+$)", "", name)


def unseen_rows(
    run: Run,
    held_out: list[Example],
    training: list[Example],
    failures: list[Example],
    sources: dict[str, list[set[str]]],
) -> list[Example]:
    """Return the rows that tuning has seen in no form: as a row, as a failure's premise, or as a failure's source."""
    premises = {failure.text[0] for failure in failures if not isinstance(failure.text, str)}
    repeats = copies([example.text for example in held_out], [example.text for example in training], 1)

    def is_source(row: Example) -> bool:  # another file may use the same id, so the keys must be there too
        return any(keys <= set(folded_words(" ".join(sides(row.text)))) for keys in sources.get(_own_id(row.id), []))

    unseen = [
        row
        for row, repeat in zip(held_out, repeats, strict=True)
        if not (repeat or sides(row.text)[0] in premises or is_source(row))
    ]
    if lost := len(held_out) - len(unseen):
        run.note(f"{lost} test rows repeat a tuned row or were a failure's source, and are left out of the figures.")
    return unseen
