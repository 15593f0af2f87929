"""One face for hub models, model folders and Python functions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from advcommon.errors import InputError, listing
from advcommon.execution.shards import map_rows
from advcommon.models.functions import Answer, classify, spread_sample
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from advcommon.records import Text

SHARD_ROWS = 256
NO_LABEL = "(no label)"
"""The prediction for a text that a chat model refuses, or answers with something else."""


@dataclass(frozen=True)
class Outputs:
    """The names of a model's outputs. They may be `sigmoid`s of their own, or only those `seen` among its answers."""

    names: tuple[str, ...]
    sigmoid: bool = False
    seen: bool = False


@dataclass(frozen=True)
class Classifier(ABC):
    """`labels` names the columns of `probabilities`, and `outputs` has the model's own names for its outputs.

    With `sigmoid` set, that one output is the positive class, and the two labels are it and its complement.
    """

    ref: ModelRef
    runtime: Runtime
    labels: tuple[str, ...]
    sigmoid: int | None = None
    outputs: tuple[str, ...] = ()

    @property
    def exact(self) -> Self:
        return replace(self, runtime=self.runtime.exact)

    def predict(self, texts: Sequence[Text]) -> list[str]:
        """Return the label of each text, at full precision, cached."""
        return [label for label, _ in self.verdicts(texts)]

    def verdicts(self, texts: Sequence[Text]) -> list[tuple[str, float]]:
        """Return what `predict` does, with the probability of each label."""
        rows = self.exact.cached_probabilities(texts)
        return [(self.labels[row.argmax()] if row.any() else NO_LABEL, float(row.max())) for row in rows]

    def cached_probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        rows = map_rows("predict/1", _probabilities, texts, self, size=SHARD_ROWS, texts=texts)
        return np.array(rows).reshape(len(texts), len(self.labels))

    def probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        """Return (texts, labels). Each distinct text is run once."""
        distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        if not distinct:
            return np.empty((0, len(self.labels)))
        return self._compute(list(distinct))[[distinct[text] for text in texts]]

    def truncated(self, texts: Sequence[Text]) -> int:
        """Return how many texts are too long for this model to read whole."""
        return 0

    @staticmethod
    @abstractmethod
    def find_outputs(ref: ModelRef, texts: Sequence[Text]) -> Outputs:
        """Return the model's outputs. `texts` are at hand for a model that shows them only by answering."""

    @abstractmethod
    def _compute(self, texts: list[Text]) -> np.ndarray: ...


class FunctionClassifier(Classifier):
    @staticmethod
    def find_outputs(ref: ModelRef, texts: Sequence[Text]) -> Outputs:
        answers = _cached_answers(ref, spread_sample(texts))
        if len({tuple(answer.scores) for answer in answers}) == 1 and len(answers[0].scores) > 1:
            independent = any(abs(sum(answer.scores.values()) - 1) > 0.02 for answer in answers)
            return Outputs(tuple(answers[0].scores), independent)
        answers += _cached_answers(ref, texts)
        names = tuple(sorted({label for answer in answers for label in answer.scores}))
        # One name with varying scores is a probability of that label, unless it comes as a pipeline's choice.
        sigmoid = len(names) == 1 and any(not answer.top_only and answer.scores[names[0]] < 1 for answer in answers)
        return Outputs(names, sigmoid, seen=not sigmoid)

    def cached_probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        return self._rows(_cached_answers(self.ref, texts))

    def _compute(self, texts: list[Text]) -> np.ndarray:
        return self._rows(classify(texts, self.ref.name))

    def _rows(self, answers: list[Answer]) -> np.ndarray:
        """Labels that an answer omits share what probability is left, but never overtake one that it names."""
        columns, rows = {name: column for column, name in enumerate(self.outputs)}, []
        for answer in answers:
            scores = answer.scores
            if unknown := scores.keys() - columns.keys():
                raise InputError(
                    f"{self.ref.name} answered '{min(unknown)[:80]}', which is none of {listing(self.outputs)}. "
                    "Return a probability for every label on every row."
                )
            left = max(0, 1 - sum(scores.values())) / max(1, len(columns) - len(scores))
            rows.append(np.full(len(columns), min(left, 0.99 * min(scores.values()))))
            rows[-1][[columns[name] for name in scores]] = list(scores.values())
        found = np.reshape(rows, (len(answers), len(columns)))
        return found if self.sigmoid is None else np.stack([found[:, self.sigmoid], 1 - found[:, self.sigmoid]], axis=1)


def classifier_type(ref: ModelRef) -> type[Classifier]:
    if ref.is_function:
        return FunctionClassifier
    from advcommon.models.transformer import TransformerClassifier  # imports torch

    return TransformerClassifier


def _cached_answers(ref: ModelRef, texts: Sequence[Text]) -> list[Answer]:
    return map_rows("predict/2", _answers, texts, ref, size=SHARD_ROWS, texts=texts)


def _answers(texts: list[Text], ref: ModelRef) -> list[Answer]:
    return classify(texts, ref.name)


def _probabilities(texts: list[Text], classifier: Classifier) -> list[list[float]]:
    return classifier.probabilities(texts).tolist()
