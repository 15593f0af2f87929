"""`best`: a Gaussian process over character and word n-grams, essay statistics and sentence vectors.

Each view has a kernel. Their weights and widths maximise the marginal likelihood, so nothing is searched on a
validation set, and leave-one-out predictions come in closed form. The n-gram kernels are linear, so the stored model
has one weight per hash bucket and no essay text.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from scipy.sparse import csr_matrix
from sklearn.preprocessing import normalize

from advcommon.errors import InputError
from advcommon.models.encoders import Encoder, own_pooling
from advcommon.models.references import ModelRef, find_model, find_revision
from advcommon.models.runtime import Runtime
from maplag.config import Best, Config
from maplag.data.scale import is_rare
from maplag.scorers import features
from maplag.scorers.examples import Examples
from maplag.scorers.protocol import Fitted, Predict, Tensors
from maplag.scorers.reading import read_sentences
from maplag.scorers.screening import fit_topics, without_padding

SEARCH_ROWS, SEARCH_STEPS = 1000, 25
TIE_WEIGHT, RARE_WEIGHT = 10, 5
"""A tie's weight per unit of `consistency`, and the most that a rare score weighs. Chosen on ASAP's dev rows."""


@dataclass(frozen=True)
class KernelScorer:
    encoders: tuple[ModelRef, ...]
    settings: Best
    consistency: float
    uses: ClassVar = ("best", "consistency")
    needs_dev: ClassVar = False

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(tuple(map(find_model, config.best.encoders)), config.best, config.consistency)

    def fit(self, train: Examples, dev: Examples, runtime: Runtime, checkpoint: Path) -> Fitted:
        if len(train.texts) > self.settings.rows:
            raise InputError(
                f"{len(train.texts):,} training rows are over `best.rows`. Raise it if memory allows, or train bilstm."
            )
        encoders = [Encoder(ref, runtime, pooling=own_pooling(ref)) for ref in self.encoders]
        tensors, left_out = fit_kernel(train, encoders, self.settings.screen, self.consistency)
        details = {
            "encoders": [[ref.name, ref.revision] for ref in self.encoders],
            "pooling": [*map(own_pooling, self.encoders)],
        }
        return Fitted(tensors, left_out, train.scores[: train.originals], details)

    @staticmethod
    def load(tensors: Tensors, details: dict[str, Any], runtime: Runtime) -> Predict:
        refs = [find_revision(*ref) for ref in details["encoders"]]
        encoders = [Encoder(ref, runtime, pooling=name) for ref, name in zip(refs, details["pooling"], strict=True)]
        return KernelModel(tensors, encoders).outputs


@dataclass(frozen=True)
class KernelModel:
    tensors: Tensors
    encoders: list[Encoder]

    def outputs(self, texts: Sequence[str]) -> np.ndarray:
        fitted, screen = self.tensors, "topics" in self.tensors
        readings = read_sentences(texts, self.encoders, screen)
        readings = [without_padding(reading, fitted) for reading in readings] if screen else readings
        total = np.full(len(texts), fitted["mean"][0], float)
        for index, view in enumerate(features.sparse_views(readings)):
            total += _weighted(view, fitted[f"idf.{index}"]) @ fitted[f"weights.{index}"]
        for index, dense in enumerate(features.dense_views(readings, self.encoders)):
            points = torch.tensor((dense - fitted[f"centre.{index}"]) * fitted[f"scale.{index}"])
            total += (
                _gaussian(_distances(points, torch.tensor(fitted[f"points.{index}"]))).numpy()
                @ fitted[f"duals.{index}"]
            )
        return total


def fit_kernel(
    examples: Examples, encoders: list[Encoder], screen: bool, consistency: float
) -> tuple[Tensors, np.ndarray]:
    """The fitted tensors, and each original's prediction by a model that saw neither it nor its rewrites."""
    readings = read_sentences(examples.texts, encoders, screen)
    originals = examples.originals
    fitted = Tensors()
    if screen:
        fitted = fit_topics(readings[:originals])
        readings = [without_padding(reading, fitted) for reading in readings]
    sparse, dense = features.sparse_views(readings), features.dense_views(readings, encoders)
    for index, view in enumerate(sparse):
        uses = view[:originals].getnnz(0)
        fitted[f"idf.{index}"] = (
            np.where(uses > 1, np.log((1 + originals) / (1 + uses)) + 1, 0).astype(np.float32) ** 0.5
        )
        sparse[index] = _weighted(view, fitted[f"idf.{index}"])
    for index, rows in enumerate(dense):
        fitted[f"centre.{index}"] = rows[:originals].mean(0)
        fitted[f"scale.{index}"] = 1 / (rows[:originals].std(0) + 1e-3) / np.float32(np.sqrt(rows.shape[1]))
    points = [
        torch.tensor((rows - fitted[f"centre.{index}"]) * fitted[f"scale.{index}"]) for index, rows in enumerate(dense)
    ]
    grams, scores = [_gram(view) for view in sparse], np.array(examples.scores)
    mean, spread = scores[:originals].mean(), scores[:originals].std() or 1.0
    targets, few = torch.tensor((scores - mean) / spread), slice(min(originals, SEARCH_ROWS))
    weights, widths, noise = _search([gram[few, few] for gram in grams], [p[few] for p in points], targets[few].float())
    points = [each * width for each, width in zip(points, widths, strict=True)]
    parts = grams + [_gaussian(_distances(each, each)) for each in points]
    kernel = sum((weight * part.double() for weight, part in zip(weights, parts, strict=True)), torch.tensor(0.0))
    duals, left_out = _solve(kernel, targets, noise, examples, consistency)
    duals = (spread * duals).astype(np.float32)
    fitted |= {f"weights.{index}": weights[index] * (view.T @ duals) for index, view in enumerate(sparse)}
    for index, each in enumerate(points):
        fitted[f"scale.{index}"] *= widths[index].numpy()
        fitted |= {f"points.{index}": each.numpy(), f"duals.{index}": weights[len(sparse) + index] * duals}
    return fitted | {"mean": np.array([mean])}, mean + spread * left_out


def _search(
    grams: list[torch.Tensor], points: list[torch.Tensor], targets: torch.Tensor
) -> tuple[list[float], list[torch.Tensor], float]:
    """Kernel weights, widths (one per statistic, one per encoder) and noise, by marginal likelihood."""
    logs = [
        torch.zeros(size, requires_grad=True)
        for size in (len(grams) + len(points) + 1, points[0].shape[1], len(points) - 1)
    ]
    fixed, eye = [_distances(each, each) for each in points[1:]], torch.eye(len(targets))
    optimizer = torch.optim.Adam(logs, lr=0.2)

    def values() -> tuple[torch.Tensor, list[torch.Tensor]]:
        return 0.3 * logs[0].exp(), [0.4 * logs[1].exp(), *(0.4 * logs[2].exp())]

    for _ in range(SEARCH_STEPS):
        weights, widths = values()
        distances = [_distances(points[0] * widths[0], points[0] * widths[0])]
        distances += [each * width**2 for each, width in zip(fixed, widths[1:], strict=True)]
        kernel = sum(
            (w * part for w, part in zip(weights, [*grams, *map(_gaussian, distances), eye], strict=True)), 0.01 * eye
        )
        with torch.no_grad():  # the likelihood's gradient with respect to the kernel has a closed form
            inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
            gradient = (inverse - torch.outer(inverse @ targets, inverse @ targets)) / 2
        optimizer.zero_grad()
        ((kernel * gradient).sum() + sum((log**2).sum() for log in logs) / 2).backward()
        optimizer.step()
    weights, widths = values()
    return weights[:-1].tolist(), [width.detach() for width in widths], weights[-1].item() + 0.01


def _solve(
    kernel: torch.Tensor, targets: torch.Tensor, noise: float, examples: Examples, consistency: float
) -> tuple[np.ndarray, np.ndarray]:
    """Dual weights, and leave-one-out predictions.

    Each essay is an observation of its score. With `consistency`, a rewrite instead observes that it and its source
    differ by nothing, and the rare scores are levelled by weight: their essays are often too short to rewrite.
    """
    groups = torch.tensor(examples.sources)
    size = examples.originals if consistency else len(targets)
    ties, weights = torch.arange(size, len(targets)), torch.ones(size)
    if len(ties):
        rare = torch.tensor(is_rare(examples.scores[:size]))
        weights[rare] = float(np.clip(size / len(set(examples.scores)) / int(rare.sum()), 1, RARE_WEIGHT))

    def observe(matrix: torch.Tensor) -> torch.Tensor:
        return torch.cat([matrix[:size], matrix[ties] - matrix[groups[ties]]])

    covariance = observe(observe(kernel).T)
    covariance.diagonal().add_(noise / torch.cat([weights, torch.full(ties.shape, TIE_WEIGHT * consistency)]))
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
    solved = inverse[:, :size] @ targets[:size]
    duals, left_out = solved.index_add(0, groups[ties], -solved[size:]), []
    for original in range(examples.originals):
        own = (groups == original).nonzero()[:, 0]
        left_out.append(targets[original] - torch.linalg.solve(inverse[own][:, own], solved[own])[0])
    return duals.numpy(), np.array(left_out)


def _weighted(view: csr_matrix, idf: np.ndarray) -> Any:
    return normalize(csr_matrix((idf[view.indices], view.indices, view.indptr), view.shape))


def _gram(view: csr_matrix) -> torch.Tensor:
    """Common n-grams go through a dense product, and rare ones through a sparse one."""
    columns = view.tocsc()
    columns.eliminate_zeros()
    common = columns.getnnz(0) > view.shape[0] / 50
    dense, rare = torch.tensor(columns[:, common].toarray()), columns[:, ~common]
    return dense @ dense.T + torch.tensor((rare @ rare.T).toarray())


def _distances(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Return the squared Euclidean distances, (first, second)."""
    return ((first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T).clamp(min=0)


def _gaussian(distances: torch.Tensor) -> torch.Tensor:
    return torch.exp(-distances / 2)
