"""A judge that the user names: any classifier, or an NLI model that is asked about each label in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from advcommon.errors import InputError
from advcommon.models.classifier import Classifier
from advcommon.models.labels import match_labels
from advcommon.models.references import ModelRef, find_model
from advcommon.models.runtime import Runtime
from advcommon.models.transformer import inference_model
from advcommon.records import Text
from natadv.config import Config, Judging
from natadv.data.examples import Example


@dataclass(frozen=True)
class NamedJudge:
    """With `hypotheses`, one per label, the model is an NLI one. Otherwise `columns` picks its outputs."""

    ref: ModelRef
    settings: Judging
    model: Classifier | None = None
    columns: tuple[int, ...] = ()
    hypotheses: tuple[str, ...] = ()
    uses: ClassVar = ("judging",)
    learns: ClassVar = False
    only_votes: ClassVar = False

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(find_model(config.judge[0]), config.judging)

    def fit(self, rows: Sequence[Example], labels: tuple[str, ...], runtime: Runtime) -> Self:
        label_map = self.settings.label_map
        if isinstance(rows[0].text, str) and (inference := inference_model(self.ref, runtime)):
            names = [label_map.get(label, label).casefold() for label in labels]
            hypotheses = tuple(self.settings.template.replace("{label}", name) for name in names)
            return replace(self, model=inference, hypotheses=hypotheses)
        texts, given = [row.text for row in rows], [row.label for row in rows]
        absent = [label for label in labels if label not in given]
        texts, given = texts + [texts[0]] * len(absent), [*given, *absent]
        model, classes = match_labels(self.ref, runtime, texts, given, label_map, "--set judging.label_map.")
        if len(set(classes.values())) < len(classes):
            raise InputError(f"--judge: {self.ref.name} cannot tell all the target's labels apart. Name another judge.")
        return replace(self, model=model, columns=tuple(model.labels.index(classes[label]) for label in labels))

    def probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        assert self.model
        if not self.hypotheses:
            return self.model.cached_probabilities(texts)[:, self.columns]
        pairs = [(str(text), hypothesis) for text in texts for hypothesis in self.hypotheses]
        entailed = self.model.cached_probabilities(pairs)[:, self.model.labels.index("entailment")]
        entailed = entailed.reshape(len(texts), len(self.hypotheses))
        support = entailed + 0.02 * (1 - entailed.max(1, keepdims=True))  # unsure of a text that entails no label
        return support / support.sum(1, keepdims=True)
