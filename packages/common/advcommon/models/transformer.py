"""A sequence classifier from the hub or a folder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from advcommon.errors import InputError
from advcommon.models.batching import map_batches, pad
from advcommon.models.classifier import Classifier, Outputs
from advcommon.models.loading import load_config, load_model, load_tokenizer, max_tokens, padding_id
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from advcommon.records import Text

Encoding = dict[str, list[Any]]


class TransformerClassifier(Classifier):
    @staticmethod
    def find_outputs(ref: ModelRef, texts: Sequence[Text] = ()) -> Outputs:
        config = load_config(ref)
        if config.problem_type == "regression":
            raise InputError(f"Model '{ref.name}' is a regression model. Pass a classifier.")
        names = tuple(str(config.id2label[index]) for index in range(config.num_labels))
        return Outputs(names, config.problem_type == "multi_label_classification" or len(names) == 1)

    @property
    def model(self) -> Any:
        return load_model(self.ref, "ModelForSequenceClassification", self.runtime)

    @property
    def has_offsets(self) -> bool:
        """Whether the tokenizer says which characters each token covers, which gradient methods need."""
        return hasattr(load_tokenizer(self.ref), "backend_tokenizer")

    @property
    def pads_left(self) -> bool:
        """XLNet classifies from the last position, whatever is there."""
        return load_config(self.ref).model_type == "xlnet"

    def mutual_entailment(self, pairs: Sequence[tuple[str, str]], floor: float) -> np.ndarray:
        """Return the weaker of each pair's two directions, for an NLI model. One under `floor` is asked only one."""
        column = self.labels.index("entailment")
        weaker = self.probabilities(pairs)[:, column]
        rows = np.flatnonzero(weaker >= floor)
        backwards = self.probabilities([pairs[row][::-1] for row in rows.tolist()])
        weaker[rows] = np.minimum(weaker[rows], backwards[:, column])
        return weaker

    def encode(self, texts: Sequence[Text], truncate: bool = True, offsets: bool = False) -> list[Encoding]:
        """Return each text's inputs. `offsets` adds each token's characters and side (0, 1, or None if special)."""
        if offsets and not self.has_offsets:
            raise InputError(
                f"The tokenizer of '{self.ref.name}' gives no character offsets, which IG and HotFlip need. "
                "Use --attribution lime or --method textfooler."
            )
        sides = [list(texts)] if isinstance(texts[0], str) else [list(side) for side in zip(*texts, strict=True)]
        limit = {"truncation": True, "max_length": max_tokens(self.ref)} if truncate else {}
        batch = load_tokenizer(self.ref)(
            *sides, return_attention_mask=False, return_offsets_mapping=offsets, verbose=False, **limit
        )
        rows = [{name: values[row] for name, values in batch.items()} for row in range(len(texts))]
        if offsets:
            rows = [row | {"sides": batch.sequence_ids(index)} for index, row in enumerate(rows)]
        # A tokenizer that adds no special tokens, as GPT-2's, makes nothing of an empty text.
        filler = {"input_ids": padding_id(self.ref), "token_type_ids": 0, "offset_mapping": (0, 0), "sides": None}
        return [row if row["input_ids"] else {name: [filler[name]] for name in row} for row in rows]

    def collate(self, encodings: Sequence[Encoding]) -> dict[str, torch.Tensor]:
        ids, mask = self.padded([row["input_ids"] for row in encodings], padding_id(self.ref))
        inputs = {"input_ids": ids, "attention_mask": mask}
        if "token_type_ids" in encodings[0]:
            inputs["token_type_ids"] = self.padded([row["token_type_ids"] for row in encodings], 0)[0]
        return inputs

    def padded(self, rows: Sequence[Sequence[int]], value: int) -> tuple[torch.Tensor, torch.Tensor]:
        return pad(rows, value, self.runtime.device, self.pads_left)

    def class_logits(self, outputs: torch.Tensor) -> torch.Tensor:
        """Turn (rows, outputs) into (rows, labels), such that a softmax gives the labels' probabilities."""
        if self.sigmoid is None:
            return outputs.float()
        positive = outputs[:, self.sigmoid].float()
        return torch.stack([positive, torch.zeros_like(positive)], dim=1)

    def truncated(self, texts: Sequence[Text]) -> int:
        # A token covers at least one byte, so only long texts need counting.
        texts = [text for text in texts if len("".join(text).encode()) + 8 > max_tokens(self.ref)]
        if not texts:
            return 0
        return sum(len(row["input_ids"]) > max_tokens(self.ref) for row in self.encode(texts, truncate=False))

    @torch.inference_mode()
    def _compute(self, texts: list[Text]) -> np.ndarray:
        def forward(batch: list[Encoding]) -> np.ndarray:
            return self.class_logits(self.model(**self.collate(batch)).logits).softmax(1).cpu().numpy()

        rows = self.encode(texts)
        return np.array(map_batches(forward, rows, [len(row["input_ids"]) for row in rows], self.runtime.batch_tokens))


def inference_model(ref: ModelRef, runtime: Runtime) -> TransformerClassifier | None:
    """Return the model as an NLI classifier with lower-case labels, or None if it has no `entailment` output."""
    names = () if ref.is_black_box else TransformerClassifier.find_outputs(ref).names
    labels = tuple(name.casefold() for name in names)
    return TransformerClassifier(ref, runtime, labels) if "entailment" in labels else None
