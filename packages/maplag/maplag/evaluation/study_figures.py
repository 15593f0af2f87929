"""The study's figures, from the predictions of one model under one setting, pooled over folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from advcommon.metrics import bootstrap, qwk
from advcommon.records import Row
from maplag.data.scale import is_rare, nearest_level
from maplag.evaluation.agreement import macro_error


@dataclass(frozen=True)
class Trial:
    """One fold. `sources` points each test rewrite at its essay. Arrays in `raw` are (seeds, essays + rewrites)."""

    human: np.ndarray
    sources: np.ndarray
    levels: list[float]
    raw: dict[str, np.ndarray]
    length_only: np.ndarray
    shifts: dict[str, float] = field(default_factory=dict)


def cells(trials: Sequence[Trial], seed: int) -> Row:
    """`A_on_B` is the QWK of a scorer trained on A and tested on B, averaged over folds and seeds."""
    row: Row = {"length_only": float(np.mean([qwk(t.human, nearest_level(t.length_only, t.levels)) for t in trials]))}
    human = np.concatenate([trial.human for trial in trials])
    rare = is_rare(human)
    pooled = {name: np.concatenate([t.raw[name][:, : len(t.human)] for t in trials], axis=1) for name in trials[0].raw}
    for name, raw in pooled.items():
        for tested in ("clean", "attacked", "copies") if len(pooled) > 1 else ("clean",):
            row[f"{name}_on_{tested}"] = float(np.mean([_qwk(t, each, tested) for t in trials for each in t.raw[name]]))
        row[f"{name}_macro_error"] = float(np.mean([macro_error(human, each) for each in raw]))
        row[f"{name}_rare_error"] = float(abs(raw - human)[:, rare].mean())
        if moves := [_moves(trial, name) for trial in trials if len(trial.sources)]:
            row[f"{name}_shift"] = float(np.mean([abs(each).mean() for each in moves]))
            row[f"{name}_signed_shift"] = float(np.mean([each.mean() for each in moves]))
    row |= {column: float(np.mean([trial.shifts[column] for trial in trials])) for column in trials[0].shifts}
    levels = sorted({level for trial in trials for level in trial.levels})
    measures: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
        "qwk": lambda raw, index: qwk(human[index], nearest_level(raw[index], levels)),
        "rare_error": lambda raw, index: abs(raw - human)[index[rare[index]]].mean() if rare[index].any() else np.nan,
    }
    for control in (name for name in pooled if name != "augmented" and len(pooled) > 1):
        for name, measure in measures.items():
            row |= _paired(f"{name}_over_{control}", measure, pooled["augmented"], pooled[control], seed)
    return row


def _qwk(trial: Trial, raw: np.ndarray, tested: str) -> float:
    """The attacked test set is the paper's: the originals and their rewrites. `copies` repeats their sources."""
    originals = np.arange(len(trial.human))
    truth = originals if tested == "clean" else np.concatenate([originals, trial.sources])
    return qwk(trial.human[truth], nearest_level(raw if tested == "attacked" else raw[truth], trial.levels))


def _moves(trial: Trial, name: str) -> np.ndarray:
    """Return how far each rewrite's score is from its source's, as a share of the scale."""
    raw = trial.raw[name]
    return (raw[:, len(trial.human) :] - raw[:, trial.sources]) / (trial.levels[-1] - trial.levels[0])


def _paired(
    name: str, measure: Callable[[np.ndarray, np.ndarray], float], ours: np.ndarray, theirs: np.ndarray, seed: int
) -> Row:
    """A difference, with a 95% interval from resampling seeds and essays together."""
    random = np.random.default_rng(seed)

    def difference(essays: np.ndarray, seeds: np.ndarray) -> float:
        return float(np.mean([measure(ours[each], essays) - measure(theirs[each], essays) for each in seeds]))

    low, high = bootstrap(
        lambda index: difference(index, random.integers(len(ours), size=len(ours))), ours.shape[1], seed
    )
    return {name: difference(np.arange(ours.shape[1]), np.arange(len(ours))), f"{name}_low": low, f"{name}_high": high}
