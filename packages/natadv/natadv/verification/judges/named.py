"""A judge that the user names as a model: any classifier, function or chat model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from advcommon.config import Chat
from advcommon.errors import InputError
from advcommon.models.chat_classifier import ChatClassifier
from advcommon.models.classifier import Classifier
from advcommon.models.labels import match_labels
from advcommon.models.references import ModelRef, find_model
from advcommon.models.runtime import Runtime
from advcommon.records import Text
from natadv.config import Config, Judging
from natadv.data.examples import Example
from natadv.verification.judges.protocol import Judge


@dataclass(frozen=True)
class NamedJudge(Judge):
    """`columns` gives, for each of the target's labels, its place among this model's."""

    ref: ModelRef
    settings: Judging
    chat: Chat
    model: Classifier | None = None
    columns: tuple[int, ...] = ()

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(find_model(config.judge[0]), config.judging, config.chat)

    def fit(self, rows: Sequence[Example], labels: tuple[str, ...], runtime: Runtime) -> Self:
        label_map = self.settings.label_map
        if self.ref.is_chat:
            meanings = label_map | self.settings.descriptions
            model = ChatClassifier(
                self.ref, runtime, labels, settings=self.chat, descriptions=meanings, may_abstain=True
            )
            return replace(self, model=model, columns=tuple(range(len(labels))))
        texts, given = [row.text for row in rows], [row.label for row in rows]
        absent = [label for label in labels if label not in given]
        texts, given = texts + [texts[0]] * len(absent), [*given, *absent]
        named, classes = match_labels(self.ref, runtime, texts, given, label_map, "--set judging.label_map.")
        if len(set(classes.values())) < len(classes):
            raise InputError(f"--judge: {self.ref.name} cannot tell all the target's labels apart. Name another judge.")
        return replace(self, model=named, columns=tuple(named.labels.index(classes[label]) for label in labels))

    def probabilities(self, texts: Sequence[Text], predicted: Sequence[str | None]) -> np.ndarray:
        assert self.model
        return self.model.cached_probabilities(texts)[:, self.columns]
