"""Error and bias by score level and by subgroup."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from advcommon.metrics import mean_with_interval, p_value
from advcommon.records import Row
from maplag.data.essays import of_prompt
from maplag.evaluation.agreement import FALSE_ALARMS

MOST_DSM, FEWEST_IN_GROUP = 0.10, 10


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
        rows.append(row | {"dsm_p": p_value(measures["dsm"][members], measures["dsm"][~members])})
    return rows


def variance_explained(groups: Sequence[str], human: np.ndarray, raw: np.ndarray) -> list[Row]:
    """Return how much of the error group membership explains, as adjusted R² (Loukina et al. 2019; RSMTool).

    The analyses are of squared error, of signed error, and of signed error among essays with one human score.
    """
    error, constant = raw - human, np.ones((len(human), 1))
    member, level = (
        np.equal.outer(values, np.unique(values)).astype(float) for values in (np.array(groups, object), human)
    )
    analyses = {
        "accuracy": (error**2, constant),
        "difference": (error, constant),
        "conditional difference": (error, level),
    }
    rows = []
    for name, (outcome, known) in analyses.items():
        (before, free_before), (after, free_after) = (
            _residual(outcome, x) for x in (known, np.hstack([known, member]))
        )
        r2 = p = math.nan
        if 0 < free_after < free_before and outcome.var() > 0:
            r2 = (before / free_before - after / free_after) / outcome.var(ddof=1)
            ratio = (before - after) / (free_before - free_after) / max(after / free_after, 1e-300)
            p = float(stats.f.sf(ratio, free_before - free_after, free_after))
        rows.append({"analysis": name, "r2": r2, "p": p})
    return rows


def _residual(outcome: np.ndarray, predictors: np.ndarray) -> tuple[float, int]:
    """Return a least-squares fit's sum of squared residuals, and its degrees of freedom."""
    weights, _, rank, _ = np.linalg.lstsq(predictors, outcome)
    return float(((outcome - predictors @ weights) ** 2).sum()), len(outcome) - int(rank)


def group_flags(groups: Sequence[Row]) -> list[str]:
    """Return a flag for each group whose DSM is both large and beyond chance, allowing for the number of groups."""
    tested = [row for row in groups if row["essays"] >= FEWEST_IN_GROUP]
    return [
        f"{row['column']} {row['group']} is marked {'up' if row['dsm'] > 0 else 'down'}: DSM is {row['dsm']:+.2f}"
        + of_prompt(row.get("prompt", ""))
        for row in tested
        if abs(row["dsm"]) > MOST_DSM and row["dsm_p"] < FALSE_ALARMS / len(tested)
    ]
