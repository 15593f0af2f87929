"""Logistic regression on words and word pairs. Too weak to judge alone, but its mistakes are not an encoder's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_matrix
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from advcommon.attribution.words import sides
from advcommon.execution import cache
from advcommon.models.runtime import Runtime
from advcommon.records import Text
from natadv.config import Config
from natadv.data.examples import Example
from natadv.data.overlap import hashed_ngrams
from natadv.verification.judges.protocol import Judge


@dataclass(frozen=True)
class WordJudge(Judge):
    weights: Path | None = None
    folds: ClassVar = 1
    only_votes: ClassVar = True  # its probabilities are never high

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls()

    def fit(self, rows: Sequence[Example], labels: tuple[str, ...], runtime: Runtime) -> Self:
        folder = cache.folder("word-judge", cache.digest(1, rows, labels), partial(_fit_words, rows, labels))
        return replace(self, weights=folder / "words.safetensors")

    def probabilities(self, texts: Sequence[Text], predicted: Sequence[str | None]) -> np.ndarray:
        fitted = load_file(str(self.weights))
        features = normalize(_word_counts(texts).multiply(fitted["idf"]).tocsr())
        return softmax(features @ fitted["weights"].T + fitted["biases"], axis=1)


def _word_counts(texts: Sequence[Text]) -> csr_matrix:
    return hashed_ngrams(texts, lambda text: [(str(side), part) for side, part in enumerate(sides(text))], 18)


def _fit_words(rows: Sequence[Example], labels: tuple[str, ...], folder: Path, _checkpoint: Path) -> None:
    counts = _word_counts([row.text for row in rows])
    scaler = TfidfTransformer().fit(counts)
    model = LogisticRegression(C=4, max_iter=300).fit(
        scaler.transform(counts), [labels.index(str(r.label)) for r in rows]
    )
    weights, biases = model.coef_, model.intercept_
    if len(labels) == 2:  # scikit-learn keeps one row for two classes
        weights, biases = np.vstack([0 * weights, weights]), np.append(0, biases)
    save_file(
        {"idf": scaler.idf_, "weights": np.ascontiguousarray(weights), "biases": biases}, folder / "words.safetensors"
    )
