"""From a model's output to a prompt's own scale."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from advcommon.errors import InputError

RARE_SHARE, MOST_LEVELS = 0.05, 1001
Scale = tuple[float, float, float]
"""The least score, the top score and the step."""


def scale_levels(scale: Scale | None, scores: Iterable[float] = ()) -> list[float]:
    """Return every level of a declared scale, or else those that these scores show."""
    if scale is None:
        return sorted(set(scores))
    low, high, step = scale
    steps = (high - low) / step
    if not 1 <= round(steps) < MOST_LEVELS or abs(steps - round(steps)) > 1e-6:
        raise InputError(f"--scale {low:g} {high:g} {step:g} is not MIN MAX STEP, with MAX some whole steps above MIN.")
    return np.linspace(low, high, round(steps) + 1).round(9).tolist()


def check_on_scale(scores: Sequence[float], scale: Scale, whose: str) -> None:
    """Refuse a score beyond the scale's ends. One between its steps may be the mean of two raters'."""
    if beyond := [score for score in scores if not scale[0] <= score <= scale[1]]:
        raise InputError(f"{whose} has the score {beyond[0]:g}, which is outside --scale. Correct one or the other.")


def is_rare(scores: ArrayLike) -> np.ndarray:
    """Whether each essay's score is the rarest, or is held by at most one essay in twenty."""
    _, level, counts = np.unique(np.asarray(scores), return_inverse=True, return_counts=True)
    return counts[level] <= max(counts.min(), RARE_SHARE * len(level))


def fit_stretch(outputs: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The slope and offset that give held-out outputs the scores' mean and spread, which is where QWK peaks.

    This sets the cut points. A weak model is stretched at most twofold, since it would only be spreading noise.
    """
    slope = min(2.0, float(scores.std() / outputs.std())) if outputs.std() > 0 and scores.std() > 0 else 1.0
    return slope, float(scores.mean() - slope * outputs.mean())


def on_scale(outputs: np.ndarray, stretch: tuple[float, float], levels: Sequence[float]) -> np.ndarray:
    """Unrounded scores, trimmed to half a step beyond each end of the scale."""
    margin = min(np.diff(levels), default=0) / 2
    return np.clip(stretch[0] * outputs + stretch[1], levels[0] - margin, levels[-1] + margin)


def nearest_step(raw: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """Round to a scale of which `levels` are only a sample: it goes on in their smallest step, between and beyond them.

    A scorer that gives only whole points has rounded already, and may know levels that the sample lacks.
    """
    step, near = min(np.diff(levels), default=1), nearest_level(raw, levels)
    if step >= 1 and (raw % 1 == 0).all():
        return raw
    return near + step * np.floor((raw - near) / step + 0.5)


def nearest_level(raw: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    steps = np.asarray(levels, float)
    return steps[np.searchsorted((steps[1:] + steps[:-1]) / 2, raw, side="right")]
