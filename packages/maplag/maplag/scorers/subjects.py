"""Whole essays that are off the topic: those unlike every training essay but at most one."""

from collections.abc import Sequence

import numpy as np
from sklearn.preprocessing import normalize

from maplag.scorers.protocol import Tensors
from maplag.scorers.reading import Reading

UNLIKE = 0.63
"""Share of a typical essay's cosine. On ASAP prompts 2, 4 and 8 it parts their own essays from each other's."""
BELOW_THE_RAREST = 0.9
"""With many prompts some have few essays, so the limit also stays under all but 1% of the training essays' cosines."""
SAME_ESSAY = 0.97
"""A training essay this near is a copy or a rewrite, which says nothing of what is typical."""


def fit_subjects(essays: np.ndarray) -> Tensors:
    """Return what `off_topic` needs, from the training essays' vectors, (essays, width)."""
    subjects = normalize(essays)
    cosines = subjects[:1000] @ subjects.T
    rarest, typical = np.quantile(_second_largest(np.where(cosines < SAME_ESSAY, cosines, 0)), [0.01, 0.5])
    limit = min(UNLIKE * typical, BELOW_THE_RAREST * rarest)
    return {"subjects": subjects.astype(np.float16), "subject_limit": np.array([limit])}


def off_topic(essays: Sequence[Reading], fitted: Tensors) -> list[bool]:
    cosines = normalize([essay.mean(0) for essay in essays]) @ fitted["subjects"].astype(np.float32).T
    return (_second_largest(cosines) < fitted["subject_limit"][0]).tolist()


def _second_largest(cosines: np.ndarray) -> np.ndarray:
    return np.partition(cosines, -2, axis=1)[:, -2]
