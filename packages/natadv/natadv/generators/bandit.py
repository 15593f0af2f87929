"""Spend candidates on what yields, until it has had its share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

PRIOR_TRIES = 8
"""An untried arm counts as one failure in this many candidates."""
FEW = 4
"""Failures that an arm may hold whatever its share."""
FAILURES_PER_ROW = 3


@dataclass
class Bandit:
    """An arm is any way to group candidates. The arm `None` has them all."""

    random: np.random.Generator
    tries: Counter[object] = field(default_factory=Counter, kw_only=True)
    failures: Counter[object] = field(default_factory=Counter, kw_only=True)

    def tally(self, arms: Iterable[object], failed: bool) -> None:
        for arm in (None, *arms):
            self.tries[arm] += 1
            self.failures[arm] += failed

    def draw(self, arms: Sequence[object], share: float = 2) -> int:
        """Return the best arm in one Thompson draw, among those short of their share of failures or of candidates."""
        wins, tries = (np.array([counts[arm] for arm in arms]) for counts in (self.failures, self.tries))
        spent = (wins >= max(FEW, share * self.failures[None])) & (tries >= share * self.tries[None])
        return int(np.argmax(self.random.beta(1 + wins, PRIOR_TRIES + tries - wins) - spent))
