"""Leave out what only makes an essay longer: repeated passages, and runs of off-topic sentences."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from advcommon.text import splice, word_spans

REPEAT_WORDS = 7
TOPICS, TOPIC_ROWS = 96, 8000
LOW_SENTENCES, FALSE_ALARMS = 0.12, 0.005


def without_repeats(text: str) -> str:
    """The text without any run of seven words or more that has already occurred."""
    spans = word_spans(text)
    words = [text[start:end].casefold() for start, end in spans]
    first, repeated = dict[tuple[str, ...], int](), set[int]()
    for at in range(len(words) - REPEAT_WORDS + 1):
        if first.setdefault(tuple(words[at : at + REPEAT_WORDS]), at) < at:
            repeated.update(range(at, at + REPEAT_WORDS))
    starts = [start for start, _ in spans] + [len(text)]
    return splice(text, [(starts[at], starts[at + 1], "") for at in repeated]).strip()


def fit_topics(essays: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """From each essay's sentence vectors: the prompt's topics, and the limits that few of these essays pass."""
    sentences = normalize(np.concatenate(essays))
    sample = np.unique(sentences[np.random.default_rng(0).permutation(len(sentences))[:TOPIC_ROWS]], axis=0)
    count = int(np.clip(len(sample) // 40, 1, TOPICS))
    topics = normalize(KMeans(count, max_iter=15, random_state=0).fit(sample).cluster_centers_)
    low = np.quantile((sentences @ topics.T).max(1), LOW_SENTENCES)
    strays = [worst_run(low - topicality(essay, topics))[0] for essay in essays]
    return {"topics": topics, "topic_limits": np.array([low, np.quantile(strays, 1 - FALSE_ALARMS)])}


def topicality(sentences: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """Each sentence's cosine with the nearest topic."""
    return (sentences @ topics.T).max(1) / np.linalg.norm(sentences, axis=1)


def on_topic(sentences: np.ndarray, fitted: dict[str, np.ndarray]) -> np.ndarray:
    """Which sentences to keep. One odd sentence stays; a run that is odd enough in sum goes."""
    low, limit = fitted["topic_limits"]
    evidence, keep = low - topicality(sentences, fitted["topics"]), np.ones(len(sentences), bool)
    while (run := worst_run(evidence))[0] > limit:
        keep[run[1]], evidence[run[1]] = False, -np.inf
    return keep


def worst_run(evidence: np.ndarray) -> tuple[float, slice]:
    """The consecutive sentences whose evidence has the largest sum."""
    best, total, start = (0.0, slice(0, 0)), 0.0, 0
    for at, value in enumerate(evidence.tolist()):
        total, start = (total + value, start) if total > 0 else (value, at)
        best = (total, slice(start, at + 1)) if total > best[0] else best
    return best
