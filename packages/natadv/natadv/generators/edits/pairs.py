"""The pairs that can be made from one row, each with the label that logic suggests. Only a judge's label counts."""

from collections.abc import Iterator
from dataclasses import dataclass

from advcommon.text import sentences
from natadv.generators.edits.rules import framed, negated, opposite, reordered, shortened

ENTAILMENT, NEUTRAL, CONTRADICTION = "entailment", "neutral", "contradiction"
DENIED = {ENTAILMENT: CONTRADICTION, NEUTRAL: NEUTRAL, CONTRADICTION: ENTAILMENT}
LONGEST_HYPOTHESIS = 25


@dataclass(frozen=True)
class Edit:
    """`kind` completes "a text with"."""

    kind: str
    pair: tuple[str, str]
    label: str


def edits(premise: str, hypothesis: str, label: str) -> list[Edit]:
    made = (
        Edit(kind, (first, second), expected)
        for kind, first, second, expected in _edits(premise, hypothesis, label)
        if first and second and first != second and len(second.split()) <= LONGEST_HYPOTHESIS
    )
    return list(made)


def _edits(premise: str, hypothesis: str, label: str) -> Iterator[tuple[str, str | None, str | None, str]]:
    other, stated = opposite(hypothesis), sentences(premise)
    yield "the hypothesis denied", premise, negated(hypothesis), DENIED[label]
    yield "a state turned into its opposite", premise, other, DENIED[label]
    yield "the opposite state denied", premise, other and negated(other), label
    yield "the opposite state denied", hypothesis, other and negated(other), ENTAILMENT
    for sentence in stated:
        yield "a list in another order", premise, reordered(sentence), ENTAILMENT
    yield "a list in another order", hypothesis, reordered(hypothesis), ENTAILMENT
    for kind, frame, implied in framed(hypothesis):
        yield kind, frame, hypothesis, implied
        yield kind, frame, negated(hypothesis), DENIED[implied]
    if len(stated) == 1:
        yield "premise and hypothesis exchanged", hypothesis, premise, label if label == CONTRADICTION else NEUTRAL
        yield "a shorter premise", shortened(premise), hypothesis, label if label == CONTRADICTION else NEUTRAL
        yield "a denial as the premise", negated(hypothesis), premise, CONTRADICTION if label == ENTAILMENT else NEUTRAL
