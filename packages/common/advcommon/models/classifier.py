"""One face for hub models, model folders and Python functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from advcommon.errors import InputError
from advcommon.execution.shards import map_rows
from advcommon.models.batching import map_batches, pad
from advcommon.models.device import Runtime
from advcommon.models.loading import load_config, load_model, load_tokenizer, max_tokens
from advcommon.models.references import ModelRef, call_function
from advcommon.records import Text

Encoding = dict[str, list[Any]]


@dataclass(frozen=True)
class Classifier:
    """`labels` names the columns of `probabilities`.

    With `sigmoid` set, that one output is the positive class, and the two labels are it and its complement.
    """

    ref: ModelRef
    runtime: Runtime
    labels: tuple[str, ...]
    sigmoid: int | None = None

    @property
    def exact(self) -> "Classifier":
        return replace(self, runtime=self.runtime.exact)

    @property
    def model(self) -> Any:
        return load_model(self.ref, "ModelForSequenceClassification", self.runtime)

    def predict(self, texts: Sequence[Text]) -> list[str]:
        """The label of each text, at full precision, cached."""
        return [self.labels[row.argmax()] for row in self.exact.cached_probabilities(texts)]

    def cached_probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        rows = map_rows("predict/1", _probabilities, texts, self, size=256, texts=texts)
        return np.array(rows).reshape(len(texts), len(self.labels))

    def probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        """(texts, labels). Each distinct text is run once."""
        distinct = {text: at for at, text in enumerate(dict.fromkeys(texts))}
        if not distinct:
            return np.empty((0, len(self.labels)))
        rows = self._ask(list(distinct)) if self.ref.is_function else self._run(list(distinct))
        return rows[[distinct[text] for text in texts]]

    def mutual_entailment(self, pairs: Sequence[tuple[str, str]], floor: float) -> np.ndarray:
        """For an NLI model: the weaker of a pair's two directions. One that is under `floor` is not asked the other."""
        column = self.labels.index("entailment")
        weaker = self.probabilities(pairs)[:, column]
        rows = np.flatnonzero(weaker >= floor)
        weaker[rows] = np.minimum(
            weaker[rows], self.probabilities([pairs[at][::-1] for at in rows.tolist()])[:, column]
        )
        return weaker

    def encode(self, texts: Sequence[Text], truncate: bool = True, offsets: bool = False) -> list[Encoding]:
        """Model inputs per text. With `offsets`, also each token's characters and side (0, 1, or None if special)."""
        sides = [list(texts)] if isinstance(texts[0], str) else [list(side) for side in zip(*texts, strict=True)]
        limit = {"truncation": True, "max_length": max_tokens(self.ref)} if truncate else {}
        batch = load_tokenizer(self.ref)(*sides, return_attention_mask=False, return_offsets_mapping=offsets, **limit)
        rows = [{name: values[at] for name, values in batch.items()} for at in range(len(texts))]
        return [row | {"sides": batch.sequence_ids(at)} for at, row in enumerate(rows)] if offsets else rows

    def collate(self, encodings: Sequence[Encoding]) -> dict[str, torch.Tensor]:
        ids, mask = pad([row["input_ids"] for row in encodings], self.pad_id, self.runtime.device)
        inputs = {"input_ids": ids, "attention_mask": mask}
        if "token_type_ids" in encodings[0]:
            inputs["token_type_ids"] = pad([row["token_type_ids"] for row in encodings], 0, self.runtime.device)[0]
        return inputs

    @property
    def pad_id(self) -> int:
        found = (load_config(self.ref).pad_token_id, load_tokenizer(self.ref).pad_token_id)
        if found == (None, None):
            raise InputError(f"Model '{self.ref.name}' has no padding token. Set pad_token_id in its config.json.")
        return found[1] if found[0] is None else found[0]

    def class_logits(self, outputs: torch.Tensor) -> torch.Tensor:
        """(rows, outputs) to (rows, labels), such that a softmax gives the labels' probabilities."""
        if self.sigmoid is None:
            return outputs.float()
        positive = outputs[:, self.sigmoid].float()
        return torch.stack([positive, torch.zeros_like(positive)], dim=1)

    def truncated(self, texts: Sequence[Text]) -> int:
        """How many texts are too long for this model to read whole."""
        if self.ref.is_function:
            return 0
        # A token covers at least one byte, so only long texts need counting.
        texts = [text for text in texts if len("".join(text).encode()) + 8 > max_tokens(self.ref)]
        if not texts:
            return 0
        return sum(len(row["input_ids"]) > max_tokens(self.ref) for row in self.encode(texts, truncate=False))

    @torch.inference_mode()
    def _run(self, texts: list[Text]) -> np.ndarray:
        def forward(batch: list[Encoding]) -> np.ndarray:
            return self.class_logits(self.model(**self.collate(batch)).logits).softmax(1).cpu().numpy()

        rows = self.encode(texts)
        return np.array(map_batches(forward, rows, [len(row["input_ids"]) for row in rows], self.runtime.batch_tokens))

    def _ask(self, texts: list[Text]) -> np.ndarray:
        """A function's outputs are matched by the order of their sorted names, which `outputs_of` also gives."""
        answers = [answer for at in range(0, len(texts), 512) for answer in _answers(self.ref, texts[at : at + 512])]
        if len({tuple(answer) for answer in answers}) > 1:
            raise InputError(f"{self.ref.name} must give a probability for the same labels on every row.")
        rows = np.array([list(answer.values()) for answer in answers])
        return rows if self.sigmoid is None else np.stack([rows[:, self.sigmoid], 1 - rows[:, self.sigmoid]], axis=1)


def outputs_of(ref: ModelRef, probe: Sequence[Text]) -> tuple[tuple[str, ...], bool]:
    """The names of a model's outputs, and whether each is a sigmoid of its own."""
    if ref.is_function:
        answers = _answers(ref, probe[:16])
        independent = any(abs(sum(answer.values()) - 1) > 0.02 for answer in answers)
        return tuple(answers[0]), independent or len(answers[0]) == 1
    config = load_config(ref)
    if config.problem_type == "regression":
        raise InputError(f"Model '{ref.name}' is a regression model. Pass a classifier.")
    names = tuple(str(config.id2label[index]) for index in range(config.num_labels))
    return names, config.problem_type == "multi_label_classification" or len(names) == 1


def _answers(ref: ModelRef, texts: Sequence[Text]) -> list[dict[str, float]]:
    try:
        answers = [
            dict(sorted((str(label), float(value)) for label, value in answer.items()))
            for answer in call_function(ref.name, texts)
            if isinstance(answer, Mapping)
        ]
    except TypeError:
        answers = []
    if (
        len(answers) != len(texts)
        or not all(answers)
        or not all(0 <= p <= 1 + 1e-6 for a in answers for p in a.values())
    ):
        raise InputError(f"{ref.name} must return a {{label: probability}} dict per row, with values from 0 to 1.")
    return answers


def _probabilities(texts: list[Text], classifier: Classifier) -> list[list[float]]:
    return classifier.probabilities(texts).tolist()
