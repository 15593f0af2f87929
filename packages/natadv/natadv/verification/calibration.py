"""When to believe the judges.

Their accuracy overall says little about their accuracy where they contradict the target, and only those rows
count. So each direction of error gets its own threshold, chosen on labelled rows where the two disagree.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from advcommon.metrics import wilson
from advcommon.records import Text
from natadv.config import Judging
from natadv.verification.judges.protocol import Judge

INTERVAL_LEVEL = 0.6
"""A threshold must reach the precision at the low end of this interval (80%, one-sided), not just on average."""


@dataclass(frozen=True)
class Verdict:
    label: str
    confidence: float


@dataclass(frozen=True)
class Direction:
    """The target says `predicted` and the judges say `judged`.

    Of the calibration rows at or over the threshold, `right` of `rows` bear the judges' label. With no threshold,
    those counts are for the rows over the floor, and nothing in this direction is confirmed.
    """

    predicted: str
    judged: str
    threshold: float | None
    rows: int
    right: int


def verdicts(
    judges: Sequence[Judge], texts: Sequence[Text], predicted: Sequence[str], labels: Sequence[str], floor: float
) -> list[Verdict]:
    """Ask each judge in turn, for as long as all contradict the target with one label, at `floor` or more.

    A judge who sides with the target settles it. Otherwise the first verdict stands, at the least probability that
    a judge gives it.
    """
    found: dict[int, Verdict] = {}
    open_rows, least = list(range(len(texts))), np.ones(len(texts))
    for judge in judges:
        answers = zip(
            open_rows, judge.probabilities([texts[index] for index in open_rows]) if open_rows else [], strict=True
        )
        open_rows = []
        for index, probabilities in answers:
            own = labels[probabilities.argmax()]
            if index not in found or own == predicted[index]:
                found[index] = Verdict(own, float(probabilities.max()))
            else:
                label = found[index].label
                found[index] = Verdict(label, float(min(least[index], probabilities[labels.index(label)])))
            least[index] = 1 if judge.only_votes else found[index].confidence
            if own == found[index].label != predicted[index] and least[index] >= floor:
                open_rows.append(index)
    return [found[index] for index in range(len(texts))]


def calibrate(
    judged: Sequence[Verdict], predicted: Sequence[str], gold: Sequence[str], labels: Sequence[str], settings: Judging
) -> dict[tuple[str, str], Direction]:
    """For each direction, the lowest threshold at which the judges reach the precision."""
    directions = {}
    for wrong, right in ((a, b) for a in labels for b in labels if a != b):
        rows = [
            (v.confidence, g == right)
            for v, p, g in zip(judged, predicted, gold, strict=True)
            if (p, v.label) == (wrong, right)
        ]
        rows = sorted((row for row in rows if row[0] > settings.least), key=lambda row: -row[0])
        hits = np.cumsum([0, *(hit for _, hit in rows)]).tolist()
        size, threshold = len(rows), settings.threshold
        if threshold is None:
            cuts = (n for n in range(size, 0, -1) if n == len(rows) or rows[n][0] < rows[n - 1][0])
            likely = (n for n in cuts if hits[n] >= settings.precision * n)  # spares most of the intervals
            if best := next((n for n in likely if wilson(hits[n], n, INTERVAL_LEVEL)[0] >= settings.precision), 0):
                size, threshold = best, rows[best - 1][0]
        directions[wrong, right] = Direction(wrong, right, threshold, size, hits[size])
    return directions
