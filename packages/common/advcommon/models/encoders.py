"""Texts to vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from advcommon.execution.shards import chunks
from advcommon.models.batching import map_batches, pad
from advcommon.models.device import Runtime
from advcommon.models.loading import load_model, load_tokenizer, max_tokens
from advcommon.models.references import ModelRef


@dataclass(frozen=True)
class Encoder:
    ref: ModelRef
    runtime: Runtime
    layer: int = -1

    def tokens(self, texts: Sequence[str]) -> list[np.ndarray]:
        """(tokens, width) per text. A text over the model's length is read whole, in windows."""
        return [np.concatenate(windows) for windows in self._windows(texts, pool=False)]

    def means(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, width): the mean over each text's tokens."""
        return np.stack([np.mean(windows, axis=0) for windows in self._windows(texts, pool=True)])

    def units(self, texts: Sequence[str]) -> np.ndarray:
        """Means of length one, whose products are cosines."""
        means = self.means(texts)
        return means / np.linalg.norm(means, axis=1, keepdims=True)

    @torch.inference_mode()
    def _windows(self, texts: Sequence[str], pool: bool) -> list[list[np.ndarray]]:
        tokenizer, model = load_tokenizer(self.ref), load_model(self.ref, "Model", self.runtime)
        size = max_tokens(self.ref) - 2
        encoded = tokenizer(list(texts), add_special_tokens=False)["input_ids"]
        parts = [chunks(ids, -(-len(ids) // -(-len(ids) // size))) if ids else [[]] for ids in encoded]
        windows = [[tokenizer.cls_token_id, *window, tokenizer.sep_token_id] for part in parts for window in part]

        def encode(batch: list[list[int]]) -> list[np.ndarray]:
            ids, mask = pad(batch, tokenizer.pad_token_id, self.runtime.device)
            output = model(input_ids=ids, attention_mask=mask, output_hidden_states=self.layer != -1)
            hidden = (output.last_hidden_state if self.layer == -1 else output.hidden_states[self.layer]).float().cpu()
            states = [state[: len(window)] for state, window in zip(hidden.numpy(), batch, strict=True)]
            return [state.mean(0) if pool else state.astype(np.float16) for state in states]

        outputs = iter(map_batches(encode, windows, [*map(len, windows)], self.runtime.batch_tokens))
        return [[next(outputs) for _ in part] for part in parts]
