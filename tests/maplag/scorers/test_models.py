import random

import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge

from maplag.evaluation import gaming
from maplag.scorers.examples import Examples
from maplag.scorers.gaussian_process import TIE_WEIGHT, Posterior
from maplag.scorers.network import Network, Shape
from maplag.scorers.repeats import without_repeats


@pytest.mark.parametrize("consistency", [0, 5])
def test_leave_one_out_matches_refitting_without_the_essay_and_its_rewrites(consistency):
    random = np.random.default_rng(0)
    points, sources = random.normal(size=(12, 5)), np.array([*range(9), 0, 0, 4])
    targets = np.array([0.0, 1, 1, 1, 1, 1, 1, 1, 1])[sources]
    examples = Examples([], targets.tolist(), sources.tolist(), 9)
    posterior = Posterior(torch.tensor(points @ points.T), torch.tensor(targets[:, None]), 0.5, examples, consistency)
    duals, left_out = posterior.duals[:, 0], posterior.left_out(range(9))[:, 0]
    x, y, weights = points, targets, np.ones(12)
    if consistency:  # rewrites become differences, and the one rare essay weighs as much as half of the nine
        x, y = np.vstack([points[:9], points[9:] - points[sources[9:]]]), np.append(targets[:9], [0] * 3)
        weights = np.array([4.5, *[1] * 8, *[TIE_WEIGHT * consistency] * 3])

    def fitted(rows):
        return KernelRidge(alpha=0.5).fit(x[rows], y[rows], sample_weight=weights[rows])

    assert points @ points.T @ duals == pytest.approx(fitted(slice(None)).predict(points), abs=1e-5)
    expected = [fitted(sources != at).predict(points[[at]])[0] for at in range(9)]
    assert left_out == pytest.approx(expected, abs=1e-5)
    by_prompt = [fitted(sources % 3 != at % 3).predict(points[[at]])[0] for at in range(9)]
    assert posterior.left_out([*"abc" * 3])[:, 0] == pytest.approx(by_prompt, abs=1e-5)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_networks_score_does_not_depend_on_its_batch(cell):
    shape = Shape(
        vocabulary=[*"abcde"], width=4, cell=cell, filters=4, hidden=3, dropout=0.5, typical_tokens=5, low=0, high=1
    )
    network, essays = Network(shape).eval(), [np.arange(size) % 5 for size in (1, 7, 20)]
    assert network(essays).tolist() == pytest.approx([network([essay]).item() for essay in essays], abs=1e-6)


@pytest.mark.parametrize("ending", ["", "."])
def test_doubling_an_essay_adds_nothing(ending):
    essay = "we went to the park and then we had lunch by the lake" + ending
    assert without_repeats(gaming.doubled(essay, random.Random(0))) == essay
