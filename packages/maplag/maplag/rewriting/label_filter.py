"""The label-preserving filter (3.4) for one prompt, and a measure of whether it has any skill.

Departure: its classes are at most five bands of scores, since a score with one essay cannot be a class.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from advcommon.execution.shards import map_rows
from advcommon.models import cmlm
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from advcommon.text import sentences, word_spans
from maplag.config import ScoreFilter

HELD_OUT = 0.15
CLEAR_AUC, CLEAR_PHRASES = 0.75, 200


@dataclass(frozen=True)
class BandFilter:
    """`auc` is for telling phrases of the top band from those of the lower half, in essays that the fit did not see."""

    model: cmlm.ClassModel | None
    edges: list[float]
    phrases: int = 0
    accuracy: float = math.nan
    auc: float = math.nan

    def band(self, score: float) -> int:
        return int(np.searchsorted(self.edges, score))

    @property
    def skilled(self) -> bool:
        return self.auc >= CLEAR_AUC and self.phrases >= CLEAR_PHRASES


def band_edges(scores: Sequence[float], most: int) -> list[float]:
    """The top score of each band but the last. The smallest neighbouring bands merge until few enough remain."""
    tops, sizes = map(list, zip(*sorted(Counter(scores).items()), strict=True))
    while len(tops) > most:
        index = min(range(len(tops) - 1), key=lambda index: sizes[index] + sizes[index + 1])
        sizes[index : index + 2], tops[index : index + 2] = [sizes[index] + sizes[index + 1]], [tops[index + 1]]
    return tops[:-1]


def fit_filter(
    texts: Sequence[str],
    scores: Sequence[float],
    ref: ModelRef,
    runtime: Runtime,
    settings: ScoreFilter,
    ratio: float,
    seed: int,
) -> BandFilter:
    edges, random = band_edges(scores, settings.bands), np.random.default_rng(seed)
    bands = np.searchsorted(edges, scores).tolist()
    held: set[int] = set()
    for band in range(len(edges) + 1):
        members = [index for index in random.permutation(len(texts)) if bands[index] == band]
        held.update(members[: int(HELD_OUT * len(members))])
    split = [
        (sentence, bands[index], index in held) for index, text in enumerate(texts) for sentence in sentences(text)
    ]
    fitting = [(sentence, band) for sentence, band, out in split if not out]
    if not edges or len(edges) not in {band for _, band in fitting}:
        return BandFilter(None, edges)
    model = cmlm.fit([s for s, _ in fitting], [band for _, band in fitting], ref, settings, runtime, seed)
    tests = [(sentence, band) for sentence, band, out in split if out]
    tests = [tests[index] for index in random.permutation(len(tests))[: settings.test_phrases]]
    phrases = [_random_phrase(sentence, ratio, random) for sentence, _ in tests]
    likelihoods = np.array(map_rows("filter-skill/1", _log_likelihoods, phrases, model, size=100))
    return BandFilter(model, edges, len(tests), *skill(likelihoods, np.array([band for _, band in tests])))


def skill(likelihoods: np.ndarray, bands: np.ndarray) -> tuple[float, float]:
    """How often the true band wins, and the AUC of the top band against the lower half."""
    if not len(bands):
        return math.nan, math.nan
    top, low = likelihoods.shape[1] - 1, (likelihoods.shape[1] + 1) // 2
    lead, rows = likelihoods[:, top] - likelihoods[:, :low].mean(1), (bands == top) | (bands < low)
    auc = roc_auc_score(bands[rows] == top, lead[rows]) if len({*(bands[rows] == top)}) == 2 else math.nan
    return float(np.mean(likelihoods.argmax(1) == bands)), float(auc)


def _random_phrase(sentence: str, ratio: float, random: np.random.Generator) -> cmlm.Phrase:
    spans = word_spans(sentence)
    size = max(1, round(ratio * len(spans)))
    first = int(random.integers(len(spans) - size + 1))
    return sentence, (spans[first][0], spans[first + size - 1][1])


def _log_likelihoods(phrases: list[cmlm.Phrase], model: cmlm.ClassModel) -> list[list[float]]:
    return model.log_likelihoods(phrases).tolist()
