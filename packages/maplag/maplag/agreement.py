"""Agreement and bias, with RSMTool's formulas and the usual flags."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
from scipy import stats

from advcommon.metrics import bootstrap, qwk
from advcommon.records import Row

LEAST_QWK, MOST_BELOW_RATERS, MOST_SMD, MOST_DSM = 0.70, 0.10, 0.15, 0.10
FALSE_ALARMS = 0.05
"""The chance that an audit of an unbiased scorer flags any group at all."""
FEWEST_IN_GROUP = 10


def agreement(human: np.ndarray, raw: np.ndarray, rounded: np.ndarray) -> dict[str, float]:
    """QWK and the agreement rates use rounded scores; r and SMD use unrounded ones. Adjacent is within one point."""
    varies = len(human) > 1 and human.std() > 0
    return {
        "qwk": qwk(human, rounded),
        "exact": float(np.mean(human == rounded)),
        "adjacent": float(np.mean(abs(human - rounded) <= 1)),
        "r": float(np.corrcoef(human, raw)[0, 1]) if varies and raw.std() > 0 else math.nan,
        "smd": float((raw.mean() - human.mean()) / human.std(ddof=1)) if varies else math.nan,
        "smd_p": _p_value(raw - human),
        "rmse": float(np.sqrt(np.mean((raw - human) ** 2))),
        "macro_error": macro_error(human, raw),
    }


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


def flags(figures: dict[str, float]) -> list[str]:
    comparable = "prmse" in figures
    raised = {
        f"QWK is under {LEAST_QWK:.2f}": figures["qwk"] < LEAST_QWK,
        f"QWK is over {MOST_BELOW_RATERS:.2f} below the raters'": comparable
        and figures["rater_qwk"] - figures["qwk"] > MOST_BELOW_RATERS,
        f"Scores are too {'high' if figures['smd'] > 0 else 'low'}: SMD is {figures['smd']:+.2f}": abs(figures["smd"])
        > MOST_SMD
        and figures["smd_p"] < FALSE_ALARMS,
    }
    return [flag for flag, applies in raised.items() if applies]


def group_flags(groups: Sequence[Row]) -> list[str]:
    """Return a flag for each group whose DSM is both large and beyond chance, allowing for the number of groups."""
    tested = [row for row in groups if row["essays"] >= FEWEST_IN_GROUP]
    return [
        f"{row['column']} {row['group']} is marked {'up' if row['dsm'] > 0 else 'down'}: DSM is {row['dsm']:+.2f}"
        + (f", prompt {row['prompt']}" if row.get("prompt") else "")
        for row in tested
        if abs(row["dsm"]) > MOST_DSM and row["dsm_p"] < FALSE_ALARMS / len(tested)
    ]


def _p_value(differences: np.ndarray, others: np.ndarray | None = None) -> float:
    """Return a t test's chance of a mean this far from zero, or from the mean of `others`."""
    if len(differences) < 2 or (others is not None and len(others) < 2):
        return math.nan
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # SciPy's, on differences that never vary
        if others is None:
            return float(stats.ttest_1samp(differences, 0).pvalue)
        # A small group's own variance is often far too low, so the pooled test must agree.
        return float(max(stats.ttest_ind(differences, others, equal_var=pooled).pvalue for pooled in (True, False)))


def bias_by(groups: Sequence[object], human: np.ndarray, raw: np.ndarray, seed: int) -> list[Row]:
    """Per group: mean absolute error, signed bias, and the difference of standardised means, with 95% intervals."""
    standard = [(x - x.mean()) / x.std(ddof=1) if len(x) > 1 and x.std() else x * math.nan for x in (raw, human)]
    measures = {"error": abs(raw - human), "bias": raw - human, "dsm": standard[0] - standard[1]}
    rows = []
    for group in sorted(set(groups), key=lambda group: (0, group) if isinstance(group, float) else (1, str(group))):
        members = np.array([each == group for each in groups])
        row: Row = {"group": f"{group:g}" if isinstance(group, float) else group, "essays": int(members.sum())}
        for name, values in measures.items():
            row |= mean_with_interval(name, values[members], seed)
        rows.append(row | {"dsm_p": _p_value(measures["dsm"][members], measures["dsm"][~members])})
    return rows


def mean_with_interval(name: str, values: np.ndarray, seed: int) -> dict[str, float]:
    low, high = bootstrap(lambda at: values[at].mean(), len(values), seed)
    return {name: float(values.mean()) if len(values) else math.nan, f"{name}_low": low, f"{name}_high": high}
