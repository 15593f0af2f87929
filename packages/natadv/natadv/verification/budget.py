"""The judges' time budget, and the rows that fit and measure a panel within it."""

from itertools import accumulate, takewhile

import numpy as np

from advcommon.models.runtime import Runtime
from natadv.config import Judging
from natadv.data.examples import Example, word_count
from natadv.data.splits import Parts, short_first, shuffled
from natadv.verification.panel import Panel, Rows

ENCODER_RATE, PRETRAINED_RATE, TUNING_RATE, GPU_FACTOR = 400, 250, 450, 30
"""Words per second of the budget, on two CPU cores. The first two leave about half of it for the target and the rest.

The budget is spent in words, not by the clock, so that the same run always chooses the same rows.
"""
ROWS_PER_MINUTE, LEAST_MINUTES, MOST_MINUTES = 1500, 2, 5
FEWEST_ROWS, FEWEST_DEV_ROWS, SHORT_ROW = 20, 100, 40


def budget_seconds(labelled: int, settings: Judging, runtime: Runtime) -> float:
    """Return the budget, in seconds of two CPU cores."""
    minutes = settings.minutes or np.clip(labelled / ROWS_PER_MINUTE, LEAST_MINUTES, MOST_MINUTES)
    return 60 * float(minutes) * (1 if runtime.device == "cpu" else GPU_FACTOR)


def rows_for(panel: Panel, parts: Parts, taught: list[Example], words: float, most: int, seed: int) -> Rows:
    """Return the rows that fit and measure a panel, within this many words. At most `most` measure it.

    A marked dev split alone measures.
    """
    held_out = sum(row.split == "dev" for row in parts.dev) >= FEWEST_DEV_ROWS
    measuring = (parts.dev if held_out or panel.folds == 1 else parts.dev + parts.train)[:most]
    if not panel.folds:
        return Rows(parts.train or parts.dev, _within(measuring, words), held_out)
    training = parts.train
    if panel.folds > 1:
        measuring = _within(measuring, words / 2 if held_out else words)
        measured = set(map(id, measuring))
        others = short_first([row for row in parts.dev + parts.train if id(row) not in measured], SHORT_ROW)
        training = _within(measuring + others, words)
    rows = shuffled([*training, *taught[: len(training) // 10]], seed)
    return Rows([Example("", row.text, row.label) for row in rows], measuring, held_out)


def _within(rows: list[Example], words: float) -> list[Example]:
    """Return the first rows that hold no more than this many words, or at least enough to fit on."""
    totals = accumulate(word_count(row.text) for row in rows)
    return rows[: max(FEWEST_ROWS, sum(1 for _ in takewhile(lambda total: total <= words, totals)))]
