"""Agreement and classification figures. A figure that its data does not define is NaN."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binomtest


def qwk(human: ArrayLike, system: ArrayLike) -> float:
    """Quadratic weighted kappa on the scores' own values, so half points and unused levels keep their distances."""
    a, b = np.asarray(human, float), np.asarray(system, float)
    chance = a.var() + b.var() + (a.mean() - b.mean()) ** 2
    return float(1 - np.mean((a - b) ** 2) / chance) if chance > 0 else float("nan")


def macro_f1(gold: ArrayLike, predicted: ArrayLike) -> float:
    """The mean F1 over the labels that occur in `gold`."""
    labels = np.unique(np.asarray(gold))[:, None]
    truths, guesses = np.asarray(gold) == labels, np.asarray(predicted) == labels
    return float(np.mean(2 * (truths & guesses).sum(1) / (truths.sum(1) + guesses.sum(1))))


def fleiss_kappa(ratings: Sequence[Sequence[Hashable]]) -> float:
    """Agreement beyond chance over the items with two ratings or more. Raters per item may vary."""
    items = [Counter(item) for item in ratings if len(item) > 1]
    totals = sum(items, Counter())
    chance = sum((count / totals.total()) ** 2 for count in totals.values())
    if not items or chance == 1:
        return float("nan")
    observed = np.mean([sum(n * (n - 1) for n in c.values()) / (c.total() * (c.total() - 1)) for c in items])
    return float((observed - chance) / (1 - chance))


def wilson(hits: int, total: int, level: float = 0.95) -> tuple[float, float]:
    if not total:
        return float("nan"), float("nan")
    low, high = binomtest(hits, total).proportion_ci(level, method="wilson")
    return float(low), float(high)


def bootstrap(statistic: Callable[[np.ndarray], float], size: int, seed: int, draws: int = 1000) -> tuple[float, float]:
    """A 95% percentile interval. `statistic` gets the indices of each resample."""
    if size < 2:
        return float("nan"), float("nan")
    random = np.random.default_rng(seed)
    values = np.array([statistic(random.integers(size, size=size)) for _ in range(draws)])
    low, high = np.quantile(values[~np.isnan(values)], [0.025, 0.975]) if np.isfinite(values).any() else values[:2]
    return float(low), float(high)
