"""Agreement with raters, with RSMTool's formulas and the usual flags."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import sub

import numpy as np

from advcommon.metrics import bootstrap, p_value, qwk
from advcommon.records import Row
from advcommon.report.blocks import interval_of

LEAST_QWK, MOST_BELOW_RATERS, MOST_SMD = 0.70, 0.10, 0.15
FALSE_ALARMS = 0.05
"""The chance that an audit of an unbiased scorer raises a flag for SMD, or one for any group at all."""
MAIN_MEASURES: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], float]] = {
    "qwk": lambda human, _, rounded: qwk(human, rounded),
    "exact": lambda human, _, rounded: float(np.mean(human == rounded)),
    "rmse": lambda human, raw, _: float(np.sqrt(np.mean((raw - human) ** 2))),
}
"""From the human, the unrounded and the rounded scores."""


@dataclass(frozen=True)
class Check:
    """What an audit asks, what it found, and the flag that it raises if that fails."""

    question: str
    found: str
    flag: str | None


def agreement(human: np.ndarray, raw: np.ndarray, rounded: np.ndarray) -> dict[str, float]:
    """QWK and the agreement rates use rounded scores; r and SMD use unrounded ones. Adjacent is within one point."""
    varies = len(human) > 1 and human.std() > 0
    return {name: measure(human, raw, rounded) for name, measure in MAIN_MEASURES.items()} | {
        "adjacent": float(np.mean(abs(human - rounded) <= 1)),
        "r": float(np.corrcoef(human, raw)[0, 1]) if varies and raw.std() > 0 else math.nan,
        "smd": float((raw.mean() - human.mean()) / human.std(ddof=1)) if varies else math.nan,
        "smd_p": p_value(raw - human),
        "macro_error": macro_error(human, raw),
    }


def qwk_interval(human: np.ndarray, rounded: np.ndarray, seed: int) -> dict[str, float]:
    low, high = bootstrap(lambda rows: qwk(human[rows], rounded[rows]), len(human), seed)
    return {"qwk": qwk(human, rounded), "qwk_low": low, "qwk_high": high}


def compared(human: np.ndarray, ours: Sequence[np.ndarray], baseline: Sequence[np.ndarray], seed: int) -> list[Row]:
    """Return each measure's difference, with a paired interval. A scorer is its unrounded and its rounded scores."""

    def row(name: str) -> Row:
        def both(rows: np.ndarray) -> list[float]:
            return [MAIN_MEASURES[name](human[rows], raw[rows], rounded[rows]) for raw, rounded in (ours, baseline)]

        (new, old), (low, high) = (
            both(np.arange(len(human))),
            bootstrap(lambda rows: sub(*both(rows)), len(human), seed),
        )
        return {
            "measure": name,
            "scorer": new,
            "baseline": old,
            "difference": new - old,
            "difference_low": low,
            "difference_high": high,
        }

    return [*map(row, MAIN_MEASURES)]


def coverage(human: np.ndarray, interval: tuple[np.ndarray, np.ndarray]) -> float:
    return float(np.mean((interval[0] <= human) & (human <= interval[1])))


def macro_error(human: np.ndarray, raw: np.ndarray) -> float:
    """The mean absolute error of each score level, averaged, so that rare levels count as much as common ones."""
    return float(np.mean([abs(raw - human)[human == level].mean() for level in np.unique(human)]))


def same_scale(ratings: np.ndarray, final: np.ndarray) -> bool:
    """Whether the raters' scores, (essays, 2), are on the final score's scale, and not the halves of a sum."""
    both = ~np.isnan(ratings).any(1)
    between = (ratings.min(1) <= final) & (final <= ratings.max(1))
    return bool(both.any() and between[both].mean() >= 0.8)


def prmse(raw: np.ndarray, ratings: np.ndarray) -> float:
    """The share of true-score variance that the scorer explains (Loukina et al. 2020). NaN marks a missing rating."""
    counts = (~np.isnan(ratings)).sum(1)
    raw, ratings, counts = raw[counts > 0], ratings[counts > 0], counts[counts > 0]
    if (counts == 2).sum() < 2:
        return math.nan
    error = np.nanmean((ratings[:, 0] - ratings[:, 1]) ** 2) / 2
    means = np.nanmean(ratings, 1)
    total = counts.sum()
    spread = (counts * (means - np.nanmean(ratings)) ** 2).sum()
    true_variance = (spread - (len(raw) - 1) * error) / (total - (counts**2).sum() / total)
    true_error = ((counts * (means - raw) ** 2).sum() - len(raw) * error) / total
    return float(1 - true_error / true_variance) if true_variance > 0 else math.nan


def with_raters(human: np.ndarray, raw: np.ndarray, ratings: np.ndarray) -> dict[str, float]:
    """The raters' own QWK, and PRMSE only where their scale is the scorer's."""
    both = ~np.isnan(ratings).any(1)
    if both.sum() < 2:
        return {}
    return {"rater_qwk": qwk(*ratings[both].T)} | ({"prmse": prmse(raw, ratings)} if same_scale(ratings, human) else {})


def agreement_checks(figures: Row) -> list[Check]:
    low, smd = not figures["qwk"] >= LEAST_QWK, figures["smd"]
    biased = abs(smd) > MOST_SMD and figures["smd_p"] < FALSE_ALARMS
    checks = [
        Check(
            f"Is QWK at least {LEAST_QWK:.2f}?",
            interval_of(figures, "qwk"),
            f"QWK is under {LEAST_QWK:.2f}" if low else None,
        ),
        Check(
            f"Is SMD within {MOST_SMD:.2f} of zero, or within chance?",
            f"{smd:+z.2f}",
            f"Scores are too {'high' if smd > 0 else 'low'}: SMD is {smd:+.2f}" if biased else None,
        ),
    ]
    if "prmse" in figures:  # the raters are on the scorer's scale
        behind = figures["rater_qwk"] - figures["qwk"] > MOST_BELOW_RATERS
        flag = f"QWK is over {MOST_BELOW_RATERS:.2f} below the raters'" if behind else None
        checks.insert(
            1,
            Check(
                f"Is it within {MOST_BELOW_RATERS:.2f} of the raters' own?",
                f"theirs is {figures['rater_qwk']:.3f}",
                flag,
            ),
        )
    return checks
