"""`best`: a Gaussian process over character and word n-grams, essay statistics and sentence vectors.

Each view has a kernel. Their weights and widths maximise the marginal likelihood, so nothing is searched on a
validation set, and leave-one-out predictions come in closed form. The n-gram kernels are linear, so the stored model
has one weight per hash bucket and no essay text.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from maplag.scorers import features
from maplag.scorers.examples import Examples
from maplag.scorers.gaussian_process import SEARCH_ROWS, Posterior, distances, gaussian, search
from maplag.scorers.order import disorder, fit_order
from maplag.scorers.protocol import Fitted, Predict, Tensors
from maplag.scorers.reading import Reading, encoder_name, read_sentences
from maplag.scorers.screening import fit_topics, without_padding

TRAIT_NOISE = 8
"""How much noisier a trait's departure from the traits' mean is than that mean. Chosen on ELLIPSE's fold 0."""


@dataclass(frozen=True)
class KernelScorer:
    encoders: tuple[ModelRef, ...]
    layers: tuple[int, ...]
    settings: Best
    consistency: float
    uses: ClassVar = ("best", "consistency")
    needs_dev: ClassVar = False

    @classmethod
    def from_config(cls, config: Config) -> Self:
        names, layers = zip(*map(encoder_name, config.best.encoders), strict=True)
        return cls(tuple(map(find_model, names)), layers, config.best, config.consistency)

    def fit(self, train: Examples, dev: Examples, runtime: Runtime, checkpoint: Path) -> Fitted:
        if len(train.texts) > self.settings.rows:
            raise InputError(
                f"{len(train.texts):,} training rows are over `best.rows`. Raise it if memory allows, or train bilstm."
            )
        details = {
            "encoders": [[ref.name, ref.revision] for ref in self.encoders],
            "pooling": [*map(own_pooling, self.encoders)],
            "layers": list(self.layers),
        }
        encoders = _encoders(self.encoders, details, runtime)
        return replace(fit_kernel(train, encoders, self.settings, self.consistency), details=details)

    @staticmethod
    def load(tensors: Tensors, details: dict[str, Any], runtime: Runtime) -> Predict:
        refs = [find_revision(*ref) for ref in details["encoders"]]
        return KernelModel(tensors, _encoders(refs, details, runtime)).outputs


@dataclass(frozen=True)
class KernelModel:
    tensors: Tensors
    encoders: list[Encoder]

    def outputs(self, texts: Sequence[str]) -> np.ndarray:
        fitted, screen = self.tensors, "topics" in self.tensors
        readings = read_sentences(texts, self.encoders, screen)
        readings = [without_padding(reading, fitted) for reading in readings] if screen else readings
        total = fitted["mean"] - np.outer([disorder(each, fitted) for each in readings], fitted.get("order_cost", 0))
        for index, view in enumerate(features.sparse_views(readings)):
            total += (_weighted(view, fitted[f"idf.{index}"]) @ fitted[f"weights.{index}"]).reshape(total.shape)
        for index, dense in enumerate(features.dense_views(readings, self.encoders)):
            points = torch.tensor((dense - fitted[f"centre.{index}"]) * fitted[f"scale.{index}"])
            nearness = gaussian(distances(points, torch.tensor(fitted[f"points.{index}"]))).numpy()
            total += (nearness @ fitted[f"duals.{index}"]).reshape(total.shape)
        return total


def fit_kernel(examples: Examples, encoders: list[Encoder], settings: Best, consistency: float) -> Fitted:
    """Return the tensors, and each original's prediction by a model that saw neither it nor its rewrites."""
    readings, originals = read_sentences(examples.texts, encoders, settings.screen), examples.originals
    fitted = fit_topics(readings[:originals], examples.pooled) if settings.screen else Tensors()
    readings = [without_padding(reading, fitted) for reading in readings] if settings.screen else readings
    fitted |= fit_order(readings[:originals]) if settings.order else {}
    fitted["order_cost"] = settings.order * np.ptp(examples.all_scores, axis=0)
    penalties = np.outer([disorder(each, fitted) for each in readings], fitted["order_cost"])
    sparse, points = _views(readings, encoders, originals, fitted)
    grams, scores = [_gram(view) for view in sparse], examples.all_scores + penalties
    mean, spread = scores[:originals].mean(0), scores[:originals].std(0) + 1e-9
    targets, few = torch.tensor((scores - mean) / spread), slice(min(originals, SEARCH_ROWS))
    general = targets.mean(1, keepdim=True)
    standard = (general[few, 0] / general[:originals].std(correction=0).clamp_min(1e-9)).float()
    weights, widths, noise = search([gram[few, few] for gram in grams], [each[few] for each in points], standard)
    points = [each * width for each, width in zip(points, widths, strict=True)]
    parts = grams + [gaussian(distances(each, each)) for each in points]
    kernel = sum((weight * part.double() for weight, part in zip(weights, parts, strict=True)), torch.tensor(0.0))
    posteriors = [Posterior(kernel, general, noise, examples, consistency)]
    if scores.shape[1] > 1:
        posteriors.append(Posterior(kernel, targets - general, TRAIT_NOISE * noise, examples, consistency))
    duals = (spread * sum(posterior.duals for posterior in posteriors)).astype(np.float32)
    fitted |= {f"weights.{index}": weights[index] * (view.T @ duals) for index, view in enumerate(sparse)}
    for index, each in enumerate(points):
        fitted[f"scale.{index}"] *= widths[index].numpy()
        fitted |= {f"points.{index}": each.numpy(), f"duals.{index}": weights[len(sparse) + index] * duals}
    fitted["mean"] = mean

    def left_out(groups: Sequence[object]) -> np.ndarray:
        return mean + spread * sum(posterior.left_out(groups) for posterior in posteriors) - penalties[:originals]

    across_prompts = left_out(examples.prompts[:originals]) if examples.pooled else None
    return Fitted(fitted, left_out(range(originals)), examples.all_scores[:originals], across_prompts=across_prompts)


def _views(
    readings: Sequence[Reading], encoders: Sequence[Encoder], originals: int, fitted: Tensors
) -> tuple[list[csr_matrix], list[torch.Tensor]]:
    """Return the weighted n-grams and the standardised vectors, and note in `fitted` how they were made."""
    sparse, points = features.sparse_views(readings), []
    for index, view in enumerate(sparse):
        uses = view[:originals].getnnz(0)
        idf = np.where(uses > 1, np.log((1 + originals) / (1 + uses)) + 1, 0).astype(np.float32) ** 0.5
        fitted[f"idf.{index}"], sparse[index] = idf, _weighted(view, idf)
    for index, rows in enumerate(features.dense_views(readings, encoders)):
        centre, scale = (
            rows[:originals].mean(0),
            1 / (rows[:originals].std(0) + 1e-3) / np.float32(rows.shape[1] ** 0.5),
        )
        fitted |= {f"centre.{index}": centre, f"scale.{index}": scale}
        points.append(torch.tensor((rows - centre) * scale))
    return sparse, points


def _encoders(refs: Sequence[ModelRef], details: dict[str, Any], runtime: Runtime) -> list[Encoder]:
    layers = details.get("layers", [-1] * len(refs))
    return [Encoder(ref, runtime, *each) for ref, *each in zip(refs, layers, details["pooling"], strict=True)]


def _weighted(view: csr_matrix, idf: np.ndarray) -> Any:
    return normalize(csr_matrix((idf[view.indices], view.indices, view.indptr), view.shape))


def _gram(view: csr_matrix) -> torch.Tensor:
    """Common n-grams go through a dense product, and rare ones through a sparse one."""
    columns = view.tocsc()
    columns.eliminate_zeros()
    common = columns.getnnz(0) > view.shape[0] / 50
    dense, rare = torch.tensor(columns[:, common].toarray()), columns[:, ~common]
    return dense @ dense.T + torch.tensor((rare @ rare.T).toarray())
