"""Sentence extraction (3.1): the algorithm of bert-extractive-summarizer, without its filter on sentence length."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans

from advcommon.models.encoders import Encoder
from advcommon.records import Span
from advcommon.text import sentence_spans
from maplag.config import Sentences

SUMMARISER_LAYER = -2
SUMMARISER_SEED = 12345


def wanted(sentences: int, settings: Sentences) -> int:
    """How many of an essay's sentences to rewrite."""
    return settings.count or max(1, int(sentences * settings.share))


def rank_sentences(essays: Sequence[str], encoder: Encoder, settings: Sentences) -> list[list[Span]]:
    """Each essay's sentences, the summary's first, then the others as fallbacks."""
    spans = [sentence_spans(essay) for essay in essays]
    texts = [essay[start:end] for essay, found in zip(essays, spans, strict=True) for start, end in found]
    vectors = np.split(encoder.embed(texts) if texts else np.empty(0), np.cumsum([len(found) for found in spans]))
    return [
        [found[index] for index in ranking(own, wanted(len(found), settings))]
        for found, own in zip(spans, vectors, strict=False)
    ]


def ranking(vectors: np.ndarray, count: int) -> list[int]:
    """The nearest unused sentence to each of `count` centroids, then the rest by distance to any centroid."""
    count = min(count, len(np.unique(vectors, axis=0)))
    if count == 0:
        return []
    centroids = (
        vectors.mean(0)[None]
        if count == 1
        else KMeans(count, random_state=SUMMARISER_SEED).fit(vectors).cluster_centers_
    )
    distances = np.array([[np.linalg.norm(vector - centroid) for vector in vectors] for centroid in centroids])
    chosen: list[int] = []
    for row in distances:
        chosen.append(next(int(index) for index in np.argsort(row, kind="stable") if index not in chosen))
    return chosen + [int(index) for index in np.argsort(distances.min(0), kind="stable") if index not in chosen]
