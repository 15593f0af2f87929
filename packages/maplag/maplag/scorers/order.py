"""Whether an essay's sentences are in a writer's order.

No training essay is shuffled, so scores cannot teach this. Two signs are learnt from the essays against shuffled
copies: neighbouring sentences are alike, and each sentence stands about where such sentences usually do.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import normalize

from maplag.scorers.protocol import Tensors
from maplag.scorers.reading import Reading

FEWEST_SENTENCES, MOST_ESSAYS, PLACE_PENALTY = 4, 1000, 3.0


def fit_order(essays: Sequence[Reading]) -> Tensors:
    """Return what `disorder` needs, or nothing if few essays are long enough to have an order."""
    long = [normalize(essay.vectors[0]) for essay in essays if len(essay.sentences) >= FEWEST_SENTENCES][:MOST_ESSAYS]
    if len(long) < 10:
        return {}

    def places(part: Sequence[np.ndarray]) -> np.ndarray:
        centred = np.concatenate([units - units.mean(0) for units in part])
        return Ridge(PLACE_PENALTY).fit(centred, np.concatenate([np.linspace(-1, 1, len(u)) for u in part])).coef_

    random, halves = np.random.default_rng(0), [places(long[1::2]), places(long[::2])]  # each tests the other's essays
    signs = [
        _signs(units[order], halves[number % 2])
        for number, units in enumerate(long)
        for order in (slice(None), random.permutation(len(units)))
    ]
    model = LogisticRegression().fit(signs, [0, 1] * len(long))
    return {"order_places": np.mean(halves, axis=0), "order_weights": np.append(model.coef_[0], model.intercept_)}


def disorder(essay: Reading, fitted: Tensors) -> float:
    """Return the chance that the sentences were shuffled."""
    if "order_weights" not in fitted or len(essay.sentences) < FEWEST_SENTENCES:
        return 0
    signs = _signs(normalize(essay.vectors[0]), fitted["order_places"])
    return float(expit(fitted["order_weights"] @ [*signs, 1]))


def _signs(units: np.ndarray, places: np.ndarray) -> list[float]:
    """Return both signs in standard deviations of what a random order gives."""
    count, cosines = len(units), units @ units.T
    others = cosines[np.triu_indices(count, 1)]
    cohesion = (cosines.diagonal(1).mean() - others.mean()) / (others.std() + 1e-6)
    guessed, actual = units @ places, np.linspace(-1, 1, count)
    placing = np.mean((guessed - guessed.mean()) * actual) / (guessed.std() * actual.std() + 1e-6)
    return [cohesion * count**0.5, placing * count**0.5]
