"""Where the target comes nearest to a mistake on the user's rows: between which labels, and on which rows."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from natadv.data.examples import Example, written
from natadv.generators.prompted.search import Direction

MOST_DIRECTIONS, NEAR_MISSES_PER_DIRECTION = 80, 40
FEWEST_WORDS, MOST_KEPT = 5, 10


def directions(rows: Sequence[Example], found: np.ndarray, labels: Sequence[str]) -> list[Direction]:
    """Return the pairs of labels that are most confused, and each label's nearest among them.

    `found` has the target's probabilities, (rows, labels).
    """
    confusion = np.zeros((len(labels), len(labels)))
    for row, probabilities in zip(rows, found, strict=True):
        confusion[labels.index(row.label) if row.label else probabilities.argmax()] += (
            probabilities / probabilities.max()
        )
    np.fill_diagonal(confusion, -1)
    rank = (-confusion).argsort(1).argsort(1)
    pairs = sorted(np.argwhere(confusion >= 0).tolist(), key=lambda pair: (rank[*pair], -confusion[*pair]))
    return [(labels[truth], labels[mistake]) for truth, mistake in pairs[:MOST_DIRECTIONS]]


def near_misses(
    rows: Sequence[Example], found: np.ndarray, labels: Sequence[str]
) -> dict[Direction, dict[str, Example]]:
    """Return the rows that the target only just gets right, by its second choice, each under its first half."""
    runner_up, best = found.argsort(1, kind="stable")[:, -2:].T
    nearest = defaultdict[Direction, dict[str, Example]](dict)
    for index in np.argsort(-found[np.arange(len(rows)), runner_up] / found.max(1), kind="stable"):
        row, own = rows[index], nearest[labels[best[index]], labels[runner_up[index]]]
        words = written(row.text).split()
        if (
            row.label in (None, labels[best[index]])
            and len(words) >= FEWEST_WORDS
            and len(own) < NEAR_MISSES_PER_DIRECTION
        ):
            own.setdefault(" ".join(words[: min(len(words) // 2, MOST_KEPT)]), row)
    return dict(nearest)
