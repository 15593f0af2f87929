"""Candidates, and the two files that hold them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from advcommon.records import Row, Text
from advcommon.runs import Run
from advcommon.tables import columns
from advcommon.tables.read import nested
from natadv.data.datasets import CANDIDATE_COLUMNS as COLUMNS
from natadv.data.examples import Dataset


@dataclass(frozen=True)
class Candidate:
    """A confirmed candidate has no rejection. `extra` holds further columns, such as those of a user's file."""

    id: str
    source_id: str | None
    text: Text
    keys: list[str]
    requested: str | None
    predicted: str | None = None
    judged: str | None = None
    judge_confidence: float | None = None
    human: str | None = None
    confirmed: bool = False
    rejection: str | None = None
    extra: Row = field(default_factory=dict)

    @property
    def label(self) -> str | None:
        """People's word overrides the judge's. The requested label never counts."""
        return self.human or self.judged

    def row(self) -> Row:
        text, pair = (self.text, None) if isinstance(self.text, str) else self.text
        return {
            name: {"text": text, "pair": pair}.get(name, getattr(self, name, None)) for name in COLUMNS
        } | self.extra


def by_people(candidate: Candidate) -> Candidate:
    """People's labels override the judge's, and people's word on naturalness overrides the proxy."""
    rejection = "people agree with target" if candidate.human == candidate.predicted else None
    rejection = rejection or ("people find it unnatural" if str(candidate.extra.get("natural")) == "False" else None)
    rejection = rejection or ("duplicate" if candidate.rejection == "duplicate" else None)
    return replace(candidate, confirmed=not rejection, rejection=rejection)


def suspect_ranks(candidates: Sequence[Candidate]) -> list[int | None]:
    """Return each candidate's rank, from 1, among the open ones that a judge says the target gets wrong, or None."""
    suspects = [
        index
        for index, c in enumerate(candidates)
        if not (c.confirmed or c.human)
        and c.judged not in (None, c.predicted)
        and c.rejection != "people find it unnatural"
    ]
    ranked = sorted(suspects, key=lambda index: -(candidates[index].judge_confidence or 0))
    ranks = {index: rank for rank, index in enumerate(ranked, 1)}
    return [ranks.get(index) for index in range(len(candidates))]


def write_candidates(run: Run, candidates: Sequence[Candidate]) -> None:
    rows = [c.row() | {"suspect": rank} for c, rank in zip(candidates, suspect_ranks(candidates), strict=True)]
    run.table("candidates", rows, (*COLUMNS, "suspect"))
    run.table("failures", [c.row() | {"label": c.label} for c in candidates if c.confirmed], (*COLUMNS, "label"))


def read_candidates(dataset: Dataset) -> list[Candidate]:
    """Rows from any source. A `label` column says only what its author meant, so it becomes `requested`."""
    candidates, examples = [], iter(dataset.examples)
    for table in dataset.tables:
        source, requested, predicted, judged, human, confirmed, rejection = (
            columns.names(table, name)
            for name in ("source_id", "requested", "predicted", "judged", "human", "confirmed", "rejection")
        )
        keys, confidence = nested(table, "keys"), columns.numbers(table, "judge_confidence")
        ours = {columns.fold(name) for name in (*COLUMNS, "label", "suspect")}
        others = {  # a user's `Text` beside our `text` would make the file ambiguous
            f"input_{name}" if columns.fold(name) in ours else name: columns.typed(table, name)
            for name in table.columns
            if name not in (*COLUMNS, "label", "suspect")
            and not (columns.fold(name) in ours and name in table.roles.values())
        }
        for index, example in zip(range(len(table.rows)), examples, strict=False):
            candidates.append(
                Candidate(
                    example.id,
                    source[index] or None,
                    example.text,
                    keys[index],
                    requested[index] or example.label,
                    predicted[index] or None,
                    judged[index] or None,
                    confidence[index],
                    human[index] or None,
                    confirmed[index].casefold() in ("true", "1"),
                    rejection[index] or None,
                    {name: cells[index] for name, cells in others.items()},
                )
            )
    return candidates
