"""Agreement and classification figures. A figure that its data does not define is NaN."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def qwk(human: ArrayLike, system: ArrayLike) -> float:
    """Return quadratic weighted kappa on the scores' own values. scikit-learn's takes ranks, so it closes gaps."""
    a, b = np.asarray(human, float), np.asarray(system, float)
    chance = a.var() + b.var() + (a.mean() - b.mean()) ** 2
    return float(1 - np.mean((a - b) ** 2) / chance) if chance > 0 else float("nan")


def macro_f1(gold: ArrayLike, predicted: ArrayLike) -> float:
    """The mean F1 over the labels that occur in `gold`. scikit-learn's checks its input too slowly for a bootstrap."""
    truth, said = np.unique(np.concatenate([gold, predicted]), return_inverse=True)[1].reshape(2, -1)
    size = truth.max() + 1
    hits, real, claimed = (np.bincount(each, minlength=size)[:size] for each in (truth[truth == said], truth, said))
    return float(np.mean(2 * hits[real > 0] / (real + claimed)[real > 0]))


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
    low, high = stats.binomtest(hits, total).proportion_ci(level, method="wilson")
    return float(low), float(high)


def bootstrap(statistic: Callable[[np.ndarray], float], size: int, seed: int, draws: int = 1000) -> tuple[float, float]:
    """A 95% percentile interval. `statistic` gets the indices of each resample."""
    if size < 2:
        return float("nan"), float("nan")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about resamples that define no figure
        options = {"n_resamples": draws, "batch": 100, "vectorized": False, "method": "percentile"}
        result = stats.bootstrap((np.arange(size),), statistic, rng=np.random.default_rng(seed), **options)
        low, high = np.nanquantile(result.bootstrap_distribution, [0.025, 0.975])
    return float(low), float(high)


def mean_with_interval(name: str, values: np.ndarray, seed: int) -> dict[str, float]:
    low, high = bootstrap(lambda index: values[index].mean(), len(values), seed)
    return {name: float(values.mean()) if len(values) else math.nan, f"{name}_low": low, f"{name}_high": high}


def p_value(differences: np.ndarray, others: np.ndarray | None = None) -> float:
    """Return a t test's chance of a mean this far from zero, or from the mean of `others`."""
    if len(differences) < 2 or (others is not None and len(others) < 2):
        return math.nan
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # SciPy's, on differences that never vary
        if others is None:
            return float(stats.ttest_1samp(differences, 0).pvalue)
        # A small group's own variance is often far too low, so the pooled test must agree.
        return float(max(stats.ttest_ind(differences, others, equal_var=pooled).pvalue for pooled in (True, False)))
