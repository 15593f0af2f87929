"""Several judges' answers to one verdict per text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from advcommon.records import Text
from natadv.verification.judges.protocol import Judge


@dataclass(frozen=True)
class Verdict:
    """With no label, the judges abstain: the text is out of their scope, or they refused it."""

    label: str | None
    confidence: float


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
        asked, open_rows = open_rows, []
        if not asked:
            break
        answers = judge.probabilities([texts[row] for row in asked], [predicted[row] for row in asked])
        for row, probabilities in zip(asked, answers, strict=True):
            own = labels[probabilities.argmax()] if probabilities.any() else None
            if row not in found or own == predicted[row]:
                found[row] = Verdict(own, float(probabilities.max()))
            else:
                label = str(found[row].label)
                found[row] = Verdict(label, float(min(least[row], probabilities[labels.index(label)])))
            least[row] = 1 if judge.only_votes else found[row].confidence
            if own is not None and own == found[row].label != predicted[row] and least[row] >= floor:
                open_rows.append(row)
    return [found[row] for row in range(len(texts))]
