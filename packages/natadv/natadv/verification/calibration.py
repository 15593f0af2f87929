"""When to believe the judges.

Their accuracy overall says little about their accuracy where they contradict the target, and only those rows count.
Directions of error share one threshold, as most have few such rows or none. One with many gets its own.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from advcommon.metrics import wilson
from natadv.verification.verdicts import Verdict

INTERVAL_LEVEL = 0.6
"""A threshold must reach the precision at the low end of this interval (80%, one-sided), not just on average."""
CLEAR_LEVEL = 0.8
"""Judges are clearly too poor when even the high end of this interval (90%, one-sided) is under the precision."""
OWN_THRESHOLD_ROWS, ENOUGH_ROWS = 200, 30
MEMORISED, SURE_ACCURACY = 0.02, 0.97
"""A target with fewer errors than this has probably learnt the rows. Sure verdicts must then be this accurate."""
WEAK_ACCURACY, WEAK_FLOOR = 0.8, 0.85
"""A judge this inaccurate leans on its rows' own habits, so its weaker verdicts fail on other writers' texts.

Chosen on half of DynaHate's test set, much of which is by people who wrote no training or dev row.
"""

Direction = tuple[str, str]
"""The target's label, and the judges'."""
Basis = Literal["measured", "fixed", "no rows", "few rows", "memorised", "too poor"]


@dataclass(frozen=True)
class Checked:
    """A labelled row, with the target's label and the verdict of judges that did not learn from it."""

    gold: str
    predicted: str
    verdict: Verdict

    @property
    def direction(self) -> Direction:
        return self.predicted, str(self.verdict.label)

    @property
    def disputed(self) -> bool:
        return self.verdict.label not in (None, self.predicted)

    @property
    def right(self) -> bool:
        return self.verdict.label == self.gold


@dataclass(frozen=True)
class Trust:
    """The confidence from which a verdict confirms a failure, and what that rests on. None confirms nothing."""

    basis: Basis
    rows: Sequence[Checked]
    shared: float | None
    own: dict[Direction, float | None] = field(default_factory=dict)

    def threshold(self, direction: Direction) -> float | None:
        return self.own.get(direction, self.shared)

    @property
    def confirmed(self) -> list[Checked]:
        """The labelled rows that these thresholds would confirm as failures."""
        limits = ((row, self.threshold(row.direction)) for row in self.rows if row.disputed)
        return [row for row, limit in limits if limit is not None and row.verdict.confidence >= limit]


def calibrate(
    rows: Sequence[Checked],
    precision: float,
    floor: float,
    default: float,
    may_be_memorised: bool,
    learnt: bool = False,
) -> Trust:
    """Return the lowest thresholds, from `floor` up, at which the judges reach the precision.

    Where the rows cannot show that, and do not show the opposite, the threshold is `default`. With `learnt`, the
    judges were fitted on such rows, and the floor is their own.
    """
    if not rows:
        return Trust("no rows", rows, default)
    if may_be_memorised and np.mean([row.predicted != row.gold for row in rows]) < MEMORISED:
        sure = [row for row in rows if row.verdict.confidence >= default]
        poor = _clearly_under(sure, SURE_ACCURACY)
        return Trust("too poor", rows, None) if poor else Trust("memorised", rows, default)
    if learnt and np.mean([row.right for row in rows]) < WEAK_ACCURACY:
        floor = max(floor, WEAK_FLOOR)
    disputes = defaultdict[Direction, list[Checked]](list)
    for row in rows:
        if row.disputed and row.verdict.confidence >= floor:
            disputes[row.direction].append(row)
    own = {key: _threshold(found, precision) for key, found in disputes.items() if len(found) >= OWN_THRESHOLD_ROWS}
    pooled = [row for key, found in disputes.items() if key not in own for row in found]
    shared = _threshold(pooled, precision)
    if unmeasured := shared is None and not own:
        sure = [row for row in pooled if row.verdict.confidence >= default]
        poor = len(sure) >= ENOUGH_ROWS and sum(row.right for row in sure) < precision * len(sure)
        shared = None if poor or _clearly_under(sure, precision) else default
    for key, found in disputes.items():  # the others' evidence cannot carry a direction that its own rows condemn
        over = [row for row in found if shared is not None and row.verdict.confidence >= shared]
        if key not in own and len(over) >= 3 and _clearly_under(over, precision):
            own[key] = None
    if shared is None and not any(own.values()):
        return Trust("too poor", rows, None)
    return Trust("few rows" if unmeasured else "measured", rows, shared, own)


def _threshold(rows: Sequence[Checked], precision: float) -> float | None:
    """Return the lowest confidence from which these disputes show the precision, or None."""
    ranked = sorted(rows, key=lambda row: -row.verdict.confidence)
    confidences, hits = [row.verdict.confidence for row in ranked], np.cumsum([row.right for row in ranked]).tolist()
    for size in range(len(ranked), 0, -1):
        whole = size == len(ranked) or confidences[size] < confidences[size - 1]  # equal confidences go together
        if (
            whole
            and hits[size - 1] >= precision * size
            and wilson(hits[size - 1], size, INTERVAL_LEVEL)[0] >= precision
        ):
            return confidences[size - 1]
    return None


def _clearly_under(rows: Sequence[Checked], share: float) -> bool:
    return wilson(sum(row.right for row in rows), len(rows), CLEAR_LEVEL)[1] < share
