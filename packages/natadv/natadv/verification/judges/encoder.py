"""A frozen sentence encoder under a linear head, which needs only a few hundred labelled rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_matrix, hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from advcommon.attribution.words import sides
from advcommon.execution.shards import chunks, map_rows
from advcommon.models.encoders import Encoder
from advcommon.models.references import ModelRef, find_model
from advcommon.models.runtime import Runtime
from advcommon.records import Text
from natadv.config import Config
from natadv.data.examples import Example, written
from natadv.verification.judges.protocol import Judge

STRENGTHS = (100, 10, 1)
"""Inverse penalties to try. Banking77 and SMS spam want the first, and DynaHate the last."""
OUT_OF_SCOPE = 0.005
"""A text is out of scope if all but this share of the training rows are nearer to another than it is to any."""
CHARACTER_NGRAMS = 20_000


@dataclass(frozen=True)
class _Head:
    """`rows` has the training rows' vectors, and `rare` the labels that have too few rows to be judged."""

    labels: tuple[str, ...]
    spelling: TfidfVectorizer
    model: LogisticRegression
    rows: np.ndarray
    least_cosine: float
    rare: frozenset[str]


@dataclass(frozen=True)
class EncoderJudge(Judge):
    """The head also sees character n-grams, as an encoder is blind to the look of a text, which spam shows.

    The first fit encodes the rows and chooses the penalty. Further fits of the result, for folds, reuse both.
    """

    ref: ModelRef
    runtime: Runtime = field(default_factory=Runtime)
    vectors: dict[Text, np.ndarray] = field(default_factory=dict)
    strength: float | None = None
    head: _Head | None = None
    folds: ClassVar = 5
    default_threshold: ClassVar = 0.9
    least_threshold: ClassVar = 0.5

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(find_model(config.judging.sentence_encoder))

    def fit(self, rows: Sequence[Example], labels: tuple[str, ...], runtime: Runtime) -> Self:
        texts, gold = [row.text for row in rows], np.array([row.label for row in rows])
        vectors = replace(self, runtime=runtime)._encode(texts)
        spelling = TfidfVectorizer(
            analyzer="char_wb",
            ngram_range=(2, 4),
            preprocessor=_shape,
            sublinear_tf=True,
            max_features=CHARACTER_NGRAMS,
            dtype=np.float32,
        )
        features = hstack([vectors, spelling.fit_transform(texts)], "csr")
        strength = self.strength or _best_strength(features, gold)
        counts, others = Counter(gold), vectors[:2000] @ vectors.T
        nearest = np.where(others < 0.999, others, -1).max(1)  # neither itself nor a copy
        rare = frozenset(label for label in labels if counts[label] < 2)
        head = _Head(
            labels,
            spelling,
            _regression(features, gold, strength),
            vectors,
            float(np.quantile(nearest, OUT_OF_SCOPE)),
            rare,
        )
        known = self.vectors or dict(zip(texts, vectors, strict=True))
        return replace(self, runtime=runtime, vectors=known, strength=strength, head=head)

    def probabilities(self, texts: Sequence[Text], predicted: Sequence[str | None]) -> np.ndarray:
        head = self.head
        assert head
        vectors, found = self._encode(texts), np.zeros((len(texts), len(head.labels)))
        features = hstack([vectors, head.spelling.transform(texts)], "csr")
        found[:, [head.labels.index(label) for label in head.model.classes_]] = head.model.predict_proba(features)
        nearest = np.concatenate([(np.array(part) @ head.rows.T).max(1) for part in chunks(list(vectors), 2000)])
        return found * ((nearest >= head.least_cosine) & [label not in head.rare for label in predicted])[:, None]

    def _encode(self, texts: Sequence[Text]) -> np.ndarray:
        new = [text for text in dict.fromkeys(texts) if text not in self.vectors]
        found = dict(
            zip(
                new, map_rows("embed/1", _embed, new, Encoder(self.ref, self.runtime), size=512, texts=new), strict=True
            )
        )
        return np.array([found[text] if text in found else self.vectors[text] for text in texts])


def _embed(texts: list[Text], encoder: Encoder) -> list[np.ndarray]:
    """Return a unit vector per text. A pair's holds both sides, their difference and their product."""
    first, *others = (encoder.units(side) for side in zip(*map(sides, texts), strict=True))
    joined = np.hstack([first, *(part for second in others for part in (second, abs(first - second), first * second))])
    return list(joined / np.linalg.norm(joined, axis=1, keepdims=True))


def _shape(text: Text) -> str:
    return re.sub(r"\d", "0", written(text)) + " ."  # never empty


def _regression(features: csr_matrix, gold: np.ndarray, strength: float) -> LogisticRegression:
    return LogisticRegression(C=strength, max_iter=300).fit(features, gold)


def _best_strength(features: csr_matrix, gold: np.ndarray) -> float:
    """Return the weakest penalty beyond which a held-out fifth of the rows is no likelier."""
    held = np.arange(len(gold)) % 5 == 0
    if len(set(gold[~held])) < 2:
        return STRENGTHS[1]
    best = (-np.inf, STRENGTHS[0])
    for strength in STRENGTHS:
        model = _regression(features[~held], gold[~held], strength)
        own = (model.predict_proba(features[held]) * (model.classes_ == gold[held, None])).sum(1)
        if (likelihood := np.log(own + 1e-3).mean()) <= best[0]:
            break
        best = (likelihood, strength)
    return best[1]
