"""Texts to vectors."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from advcommon.errors import InputError
from advcommon.execution.shards import chunks
from advcommon.models.batching import map_batches, pad
from advcommon.models.loading import layer_stack, load_model, load_tokenizer, max_tokens
from advcommon.models.references import ModelRef, model_file
from advcommon.models.runtime import Runtime

Pool = Callable[[np.ndarray], np.ndarray]
POOLS: dict[str, Pool] = {
    "mean": lambda states: states.mean(0),
    "cls": lambda states: states[0],
    "max": lambda states: states.max(0),
    "lasttoken": lambda states: states[-1],
    "mean_sqrt_len": lambda states: states.sum(0) / len(states) ** 0.5,
    "weightedmean": lambda states: np.average(states, 0, np.arange(1, len(states) + 1, dtype=states.dtype)),
}
"""From (tokens, width) to (width,), under the names that sentence-transformers gives them."""


@dataclass(frozen=True)
class Encoder:
    """Without a `pooling`, a sentence encoder pools as it was trained to, and any other model takes the mean."""

    ref: ModelRef
    runtime: Runtime
    layer: int = -1
    pooling: str | None = None

    def tokens(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return (tokens, width) per text. A text over the model's length is read whole, in windows."""
        return [np.concatenate(windows) for windows in self._windows(texts, lambda states: states.astype(np.float16))]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Return (texts, width)."""
        pools = [POOLS[name] for name in (self.pooling or own_pooling(self.ref)).split("+")]
        pooled = self._windows(texts, lambda states: np.concatenate([pool(states) for pool in pools]))
        return np.stack([np.mean(windows, axis=0) for windows in pooled])

    def units(self, texts: Sequence[str]) -> np.ndarray:
        """Return vectors of length one, whose products are cosines."""
        vectors = self.embed(texts)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    @torch.inference_mode()
    def _windows(self, texts: Sequence[str], reduce: Pool) -> list[list[np.ndarray]]:
        tokenizer, model = load_tokenizer(self.ref), load_model(self.ref, "Model", self.runtime)
        size = max_tokens(self.ref) - 2
        encoded = tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]
        parts = [chunks(ids, -(-len(ids) // -(-len(ids) // size))) if ids else [[]] for ids in encoded]
        marks = tokenizer("")["input_ids"] or [tokenizer.eos_token_id]  # [CLS] and [SEP], or only an end token
        windows = [[*marks[:-1], *window, marks[-1]] for part in parts for window in part]

        def encode(batch: list[list[int]]) -> list[np.ndarray]:
            ids, mask = pad(batch, tokenizer.pad_token_id or 0, self.runtime.device)
            hidden = _states(model, self.layer, input_ids=ids, attention_mask=mask).float().cpu()
            return [reduce(states[: len(window)]) for states, window in zip(hidden.numpy(), batch, strict=True)]

        outputs = iter(map_batches(encode, windows, [*map(len, windows)], self.runtime.batch_tokens))
        return [[next(outputs) for _ in part] for part in parts]


class _ReachedError(Exception):
    """Carries a layer's states out of a forward pass, which spares the layers above it."""


def _states(model: Any, layer: int, **inputs: torch.Tensor) -> torch.Tensor:
    """Return the states after this many layers, or counted back from the last, which is -1."""
    if layer == -1:
        return model(**inputs).last_hidden_state
    if layer <= 0:
        return model(**inputs, output_hidden_states=True).hidden_states[layer]
    stack = layer_stack(model)
    if layer > len(stack):
        raise InputError(f"Layer {layer} was asked of an encoder that has {len(stack)}. Name a lower one.")

    def stop(_module: Any, _inputs: Any, output: Any) -> None:
        raise _ReachedError(output[0] if isinstance(output, tuple) else output)

    with stack[layer - 1].register_forward_hook(stop):
        try:
            return model(**inputs).last_hidden_state
        except _ReachedError as reached:
            return reached.args[0]


@lru_cache(maxsize=16)
def own_pooling(ref: ModelRef) -> str:
    """Return the pooling that the model's sentence-transformers configuration names, joined by + if several."""
    if (file := model_file(ref, "1_Pooling/config.json")) is None:
        return "mean"
    settings = json.loads(file.read_bytes())
    flagged = [
        key.removeprefix("pooling_mode_") for key, on in settings.items() if key.startswith("pooling_mode_") and on
    ]
    named = settings.get("pooling_mode") or flagged or "mean"
    names = [
        name.removesuffix("_tokens").removesuffix("_token") for name in ([named] if isinstance(named, str) else named)
    ]
    if unknown := set(names) - POOLS.keys():
        raise InputError(f"Model '{ref.name}' pools by '{min(unknown)}', which is not supported. Name another encoder.")
    return "+".join(names)
