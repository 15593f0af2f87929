"""How sure a score is: its interval, and which essays a person should read."""

from collections.abc import Sequence

import numpy as np

from advcommon.metrics import qwk
from maplag.data.scale import nearest_level

COVERAGE = 0.9
SHARES, RANDOM_ORDERS = np.linspace(0, 1, 21).round(2).tolist(), 50


def fit_margin(raw: np.ndarray, human: np.ndarray, levels: Sequence[float]) -> float:
    """Return the conformal margin: the held-out miss that nine in ten stay within. The nearest level is no miss."""
    misses = np.sort(np.where(nearest_level(raw, levels) == human, 0, abs(raw - human)))
    return float(misses[min(len(misses), int(np.ceil(COVERAGE * (len(misses) + 1)))) - 1])


def intervals(raw: np.ndarray, margin: float, levels: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and the highest level within the margin. They always hold the nearest one."""
    steps, nearest = np.asarray(levels), nearest_level(raw, levels)
    low = steps[np.searchsorted(steps, raw - margin).clip(max=len(steps) - 1)]
    high = steps[(np.searchsorted(steps, raw + margin, "right") - 1).clip(min=0)]
    return np.minimum(low, nearest), np.maximum(high, nearest)


def review_order(flags: Sequence[Sequence[str]], doubt: np.ndarray) -> np.ndarray:
    """Return the essays' positions, the flagged ones first and then the least certain."""
    return np.lexsort(np.array([-doubt, [not own for own in flags]]))


def for_review(flags: Sequence[Sequence[str]], doubt: np.ndarray | None, share: float) -> np.ndarray:
    """Return whether to review each essay: all that are flagged, and the least certain while the share lasts."""
    chosen = np.array([bool(own) for own in flags])
    if doubt is not None:
        chosen[review_order(flags, doubt)[: int(share * len(flags) + 1e-9)]] = True
    return chosen


def review_curves(human: np.ndarray, predictions: np.ndarray, order: np.ndarray) -> dict[str, dict[float, float]]:
    """Return QWK at each share reviewed, where a reviewed essay gets its human score: in this order, and at random."""

    def curve(ranked: np.ndarray) -> list[float]:
        places = ranked.argsort()
        return [qwk(human, np.where(places < round(share * len(human)), human, predictions)) for share in SHARES]

    draw = np.random.default_rng(0)
    random = np.mean([curve(draw.permutation(len(human))) for _ in range(RANDOM_ORDERS)], axis=0).tolist()
    curves = {"Least certain first": curve(order), "At random": random}
    return {name: dict(zip(SHARES, np.nan_to_num(values).tolist(), strict=True)) for name, values in curves.items()}
