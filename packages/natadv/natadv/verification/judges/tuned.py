"""An encoder, fine-tuned on the user's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch

from advcommon.config import Training
from advcommon.execution import cache
from advcommon.models.classifier import Classifier
from advcommon.models.loading import load_config, new_model
from advcommon.models.references import ModelRef, find_model, folder_ref
from advcommon.models.runtime import Runtime
from advcommon.models.transformer import TransformerClassifier
from advcommon.records import Text
from natadv.config import Config
from natadv.data.examples import Example, word_count
from natadv.repair.tuning import tune
from natadv.verification.judges.protocol import Judge


@dataclass(frozen=True)
class TunedJudge(Judge):
    """`words` is the most that it trains on, over all epochs."""

    encoder: ModelRef
    words: int
    training: Training
    seed: int
    model: Classifier | None = None
    folds: ClassVar = 1

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(find_model(config.judging.encoder), config.judging.words, config.judging.training, config.seed)

    def fit(self, rows: Sequence[Example], labels: tuple[str, ...], runtime: Runtime) -> Self:
        runtime = replace(runtime, int8=False)
        key = cache.digest(1, self, rows, labels, runtime)
        folder = cache.folder("judge", key, partial(self._tune, rows, labels, runtime))
        return replace(self, model=TransformerClassifier(folder_ref(folder), runtime, labels))

    def probabilities(self, texts: Sequence[Text], predicted: Sequence[str | None]) -> np.ndarray:
        assert self.model
        return self.model.cached_probabilities(texts)

    def _tune(
        self, rows: Sequence[Example], labels: tuple[str, ...], runtime: Runtime, folder: Path, checkpoint: Path
    ) -> None:
        """Train for as many epochs as the word budget allows. Where one is too many, the shortest rows are kept."""
        sizes = np.array([word_count(row.text) for row in rows])
        order = np.argsort(sizes, kind="stable")
        affordable = max(1, int(np.searchsorted(sizes[order].cumsum(), self.words, "right")))
        rows = [rows[index] for index in sorted(order[:affordable])]
        epochs = int(np.clip(self.words // max(1, sizes.sum()), 1, self.training.epochs))
        torch.manual_seed(self.seed)
        names = {"id2label": dict(enumerate(labels)), "label2id": {label: index for index, label in enumerate(labels)}}
        model = new_model(self.encoder, "ModelForSequenceClassification", runtime.exact, new_head=True, **names)
        settings, layers = (
            self.training.model_copy(update={"epochs": epochs}),
            load_config(self.encoder).num_hidden_layers,
        )
        tune(
            model,
            TransformerClassifier(self.encoder, runtime, labels),
            rows,
            layers,
            settings,
            self.seed,
            folder,
            checkpoint,
        )
