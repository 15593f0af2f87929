"""Padding: runs of sentences that suit neither the prompt nor the rest of the essay.

The constants were chosen on ASAP prompts 2, 4 and 8 and on ELLIPSE, padded with news, encyclopaedia text and other
prompts' essays. Changing how `topic_limits` or `padding_limits` is applied changes the meaning of stored weights.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from maplag.scorers.protocol import Tensors
from maplag.scorers.reading import Reading

TOPICS, TOPIC_ROWS = 96, 8000
LOW_SENTENCES, UNTOUCHED_ESSAYS = 0.08, 0.98
"""The share of training sentences that count as low, and of training essays that keep every sentence."""
OWN_SUBJECT = 0.6
"""Weight of an essay's own subject against the prompts'. With many prompts, much padding is near one of them."""


def fit_topics(essays: Sequence[Reading], pooled: bool = False) -> Tensors:
    """Return the topics of these essays' sentences, and limits that few of the essays pass.

    For a `pooled` scorer an essay's own subject counts as a topic too, since its prompt may be a new one.
    """
    vectors = [essay.vectors[0] for essay in essays]
    sentences = normalize(np.concatenate(vectors))
    sample = np.unique(sentences[np.random.default_rng(0).permutation(len(sentences))[:TOPIC_ROWS]], axis=0)
    count = int(np.clip(len(sample) // 40, 1, TOPICS))
    topics = normalize(KMeans(count, max_iter=15, random_state=0).fit(sample).cluster_centers_)
    values = [relevance(essay, topics, pooled) for essay in vectors]
    low = np.quantile(np.concatenate(values), LOW_SENTENCES)
    limit = np.quantile([_worst_run(low - own)[0] for own in values], UNTOUCHED_ESSAYS)
    return {"topics": topics, "padding_limits": np.array([low, limit]), "own_topic": np.array([pooled])}


def without_padding(essay: Reading, fitted: Tensors) -> Reading:
    """Return the essay without its runs of irrelevant sentences, or whole if nothing else would be left."""
    if "padding_limits" in fitted:
        values = relevance(essay.vectors[0], fitted["topics"], bool(fitted.get("own_topic")))
        keep = _outside_low_runs(values, *fitted["padding_limits"])
    else:  # format version 1
        keep = _outside_low_runs(topicality(essay.vectors[0], fitted["topics"]), *fitted["topic_limits"])
    return essay.only(keep) if keep.any() else essay


def topicality(sentences: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """Return each sentence's cosine with the nearest topic."""
    return (sentences @ topics.T).max(1) / np.linalg.norm(sentences, axis=1)


def relevance(sentences: np.ndarray, topics: np.ndarray, own_topic: bool) -> np.ndarray:
    """Return a blend of each sentence's topicality and its cosine with the essay's other topical sentences."""
    units = sentences / np.linalg.norm(sentences, axis=1, keepdims=True)
    cosines = topicality(sentences, np.vstack([topics, normalize(units.mean(0)[None])]) if own_topic else topics)
    if len(sentences) == 1:
        return cosines
    weighted = cosines.clip(min=0.05)[:, None].astype(float) ** 4 * units
    others = weighted.sum(0) - weighted
    return (1 - OWN_SUBJECT) * cosines + OWN_SUBJECT * (others * units).sum(1) / np.linalg.norm(others, axis=1)


def _outside_low_runs(values: np.ndarray, low: float, limit: float) -> np.ndarray:
    """Return which sentences to keep. One odd sentence stays; a run that is odd enough in sum goes."""
    evidence, keep = low - values, np.ones(len(values), bool)
    while (run := _worst_run(evidence))[0] > limit:
        keep[run[1]], evidence[run[1]] = False, -np.inf
    return keep


def _worst_run(evidence: np.ndarray) -> tuple[float, slice]:
    """Return the largest sum of consecutive evidence, and where it is."""
    best, total, start = (0.0, slice(0, 0)), 0.0, 0
    for position, value in enumerate(evidence.tolist()):
        total, start = (total + value, start) if total > 0 else (value, position)
        best = (total, slice(start, position + 1)) if total > best[0] else best
    return best
