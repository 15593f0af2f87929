"""An NLI model as a judge of single texts, from the labels' names alone.

Each label becomes a hypothesis. Its entailment is not normalised over the labels, so a text that fits none scores low
on all, and one that fits two is marked down for each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from advcommon.errors import InputError
from advcommon.models.references import ModelRef, find_model
from advcommon.models.runtime import Runtime
from advcommon.models.transformer import TransformerClassifier, inference_model
from advcommon.records import Text
from natadv.config import Config, Judging
from natadv.data.examples import Example
from natadv.verification.judges.protocol import Judge

SENTIMENTS = {"positive", "negative", "neutral", "mixed"}
WORTH_ASKING, ENTAILED = 0.2, 0.5
"""The quick model's entailment from which the strong one is asked. Chosen on half of DynaSent's Yelp dev set."""


@dataclass(frozen=True)
class ZeroShotJudge(Judge):
    """The first of `models` screens, and the last decides. Hypotheses beyond the labels' can only count against one."""

    models: tuple[ModelRef, ...]
    settings: Judging
    fitted: tuple[TransformerClassifier, ...] = ()
    labels: tuple[str, ...] = ()
    hypotheses: tuple[str, ...] = ()
    least_threshold: ClassVar = 0.9

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(tuple(map(find_model, config.judging.zero_shot)), config.judging)

    def fit(self, rows: Sequence[Example], labels: tuple[str, ...], runtime: Runtime) -> Self:
        fitted = tuple(filter(None, (inference_model(ref, runtime) for ref in self.models)))
        if len(fitted) < len(self.models) or not isinstance(rows[0].text, str):
            raise InputError("A zero-shot judge needs single texts, and models with an 'entailment' output.")
        return replace(self, fitted=fitted, labels=labels, hypotheses=hypotheses(labels, self.settings))

    def probabilities(self, texts: Sequence[Text], predicted: Sequence[str | None]) -> np.ndarray:
        """Only a label that the target did not give can make a failure, so the others are asked about first."""
        size, quick, strong = len(self.labels), self.fitted[0], self.fitted[-1]
        own = np.array([[label == said for label in self.labels] for said in predicted]).reshape(-1, size)
        found = self._entailment(quick, texts, ~own)
        if not own.any():
            return found
        if strong is not quick:
            found = self._entailment(strong, texts, found >= WORTH_ASKING)
        disputed, best = found.max(1) >= ENTAILED, found.argmax(1)
        against = np.hstack([own, np.ones((len(texts), len(self.hypotheses) - size), bool)])
        doubts = self._entailment(strong, texts, against & disputed[:, None])
        doubts[:, :size] += found
        doubts[np.arange(len(texts)), best] = 0
        verdicts = own * (1 - found.max(1, keepdims=True))
        verdicts[disputed] = (np.eye(size)[best] * (found.max(1) * (1 - doubts).prod(1))[:, None])[disputed]
        return verdicts

    def _entailment(self, model: TransformerClassifier, texts: Sequence[Text], asked: np.ndarray) -> np.ndarray:
        """Return the entailment of each (text, hypothesis) that is `asked`, and zero for the rest."""
        found = np.zeros(asked.shape)
        pairs = [(str(texts[row]), self.hypotheses[column]) for row, column in np.argwhere(asked)]
        found[asked] = model.cached_probabilities(pairs)[:, model.labels.index("entailment")]
        return found


class EntailmentShares(ZeroShotJudge):
    """An NLI model that the user names. One not trained for this use entails little, so each label gets its share."""

    least_threshold: ClassVar = 0.98

    def probabilities(self, texts: Sequence[Text], predicted: Sequence[str | None]) -> np.ndarray:
        asked = len(self.labels) if self.settings.template else len(self.hypotheses)
        entailed = self._entailment(self.fitted[0], texts, np.ones((len(texts), asked), bool))
        support = entailed + 0.02 * (1 - entailed.max(1, keepdims=True))  # unsure of a text that entails no label
        return (support / support.sum(1, keepdims=True))[:, : len(self.labels)]


def hypotheses(labels: Sequence[str], settings: Judging) -> tuple[str, ...]:
    """Return a hypothesis per label, and one for neutral texts if the labels are sentiments that leave those out."""
    given = settings.label_map | settings.descriptions
    meanings = [given.get(label) or label.replace("_", " ").casefold() for label in labels]
    sentiment = {meaning.casefold() for meaning in meanings} <= SENTIMENTS
    usual = "This text is about {label}." if len(labels) > 2 else "This text is {label}."
    template = settings.template or ("The sentiment of this text is {label}." if sentiment else usual)
    meanings += ["neutral"] * (sentiment and "neutral" not in map(str.casefold, meanings))
    return tuple(text if text.endswith(".") else template.replace("{label}", text) for text in meanings)
