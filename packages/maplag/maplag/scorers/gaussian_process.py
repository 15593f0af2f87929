"""The Gaussian process behind `best`: its settings by marginal likelihood, its weights, and left-out predictions."""

from collections.abc import Sequence

import numpy as np
import torch

from maplag.data.scale import is_rare
from maplag.scorers.examples import Examples

SEARCH_ROWS, SEARCH_STEPS = 1000, 25
TIE_WEIGHT, RARE_WEIGHT = 10, 5
"""A tie's weight per unit of `consistency`, and the most that a rare score weighs. Chosen on ASAP's dev rows."""


def search(
    grams: list[torch.Tensor], points: list[torch.Tensor], targets: torch.Tensor
) -> tuple[list[float], list[torch.Tensor], float]:
    """Kernel weights, widths (one per statistic, one per encoder) and noise, by marginal likelihood."""
    logs = [
        torch.zeros(size, requires_grad=True)
        for size in (len(grams) + len(points) + 1, points[0].shape[1], len(points) - 1)
    ]
    fixed, eye = [distances(each, each) for each in points[1:]], torch.eye(len(targets))
    optimizer = torch.optim.Adam(logs, lr=0.2)

    def values() -> tuple[torch.Tensor, list[torch.Tensor]]:
        return 0.3 * logs[0].exp(), [0.4 * logs[1].exp(), *(0.4 * logs[2].exp())]

    for _ in range(SEARCH_STEPS):
        weights, widths = values()
        squares = [distances(points[0] * widths[0], points[0] * widths[0])]
        squares += [each * width**2 for each, width in zip(fixed, widths[1:], strict=True)]
        kernel = sum(
            (w * part for w, part in zip(weights, [*grams, *map(gaussian, squares), eye], strict=True)), 0.01 * eye
        )
        with torch.no_grad():  # the likelihood's gradient with respect to the kernel has a closed form
            precision = inverse(kernel)
            gradient = (precision - torch.outer(precision @ targets, precision @ targets)) / 2
        optimizer.zero_grad()
        ((kernel * gradient).sum() + sum((log**2).sum() for log in logs) / 2).backward()
        optimizer.step()
    weights, widths = values()
    return weights[:-1].tolist(), [width.detach() for width in widths], weights[-1].item() + 0.01


class Posterior:
    """The process given `targets`, which are (rows, outputs).

    Each essay is an observation of its score. With `consistency`, a rewrite instead observes that it and its source
    differ by nothing, and the rare scores are levelled by weight: their essays are often too short to rewrite.
    """

    def __init__(
        self, kernel: torch.Tensor, targets: torch.Tensor, noise: float, examples: Examples, consistency: float
    ) -> None:
        sources, size = torch.tensor(examples.sources), examples.originals if consistency else len(targets)
        ties, weights = torch.arange(size, len(targets)), torch.ones(size)
        if len(ties):
            rare = torch.tensor(is_rare(examples.scores[:size]))
            weights[rare] = float(np.clip(size / len(set(examples.scores)) / int(rare.sum()), 1, RARE_WEIGHT))

        def observe(matrix: torch.Tensor) -> torch.Tensor:
            return torch.cat([matrix[:size], matrix[ties] - matrix[sources[ties]]])

        covariance = observe(observe(kernel).T)
        covariance.diagonal().add_(noise / torch.cat([weights, torch.full(ties.shape, TIE_WEIGHT * consistency)]))
        self.inverse, self.targets, self.sources = inverse(covariance), targets, sources
        self.solved = self.inverse[:, :size] @ targets[:size]
        self.duals = self.solved.index_add(0, sources[ties], -self.solved[size:]).numpy()

    def left_out(self, groups: Sequence[object]) -> np.ndarray:
        """Return each original's prediction without the originals of its group and their rewrites."""
        numbers = torch.tensor(np.unique(np.asarray(groups), return_inverse=True)[1])
        found = self.targets.clone()
        for number in range(int(numbers.max()) + 1):
            own = (numbers[self.sources] == number).nonzero()[:, 0]
            found[own] -= torch.linalg.solve(self.inverse[own[:, None], own], self.solved[own])
        return found[: len(groups)].numpy()


def inverse(covariance: torch.Tensor) -> torch.Tensor:
    return torch.cholesky_inverse(torch.linalg.cholesky(covariance))


def distances(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Return the squared Euclidean distances, (first, second)."""
    return ((first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T).clamp(min=0)


def gaussian(squares: torch.Tensor) -> torch.Tensor:
    return torch.exp(-squares / 2)
