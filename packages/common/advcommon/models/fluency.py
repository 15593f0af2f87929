"""How surprised a language model is by a text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from advcommon.models.batching import map_batches, pad
from advcommon.models.loading import load_model, load_tokenizer, max_tokens
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime


def token_losses(model: Any, rows: Sequence[Sequence[int]], starts: Sequence[int]) -> torch.Tensor:
    """The loss of every token from each row's start on, flattened. Only those positions reach the vocabulary."""
    ids, mask = pad(rows, 0, model.device)
    scored = (mask.bool() & (torch.arange(ids.shape[1]) >= torch.tensor(starts)[:, None]).to(ids.device))[:, 1:]
    # Padding is on the right, where causal attention never looks, so no mask is needed.
    hidden = model.base_model(input_ids=ids[:, :-1], use_cache=False).last_hidden_state
    logits = model.get_output_embeddings()(hidden[scored])
    return torch.nn.functional.cross_entropy(logits.float(), ids[:, 1:][scored], reduction="none")


@torch.inference_mode()
def surprisal(texts: Sequence[str], ref: ModelRef, runtime: Runtime, total: bool = False) -> np.ndarray:
    """Each text's loss in nats: the mean per token, or the `total`."""
    if not texts:
        return np.empty(0)
    tokenizer, model = load_tokenizer(ref), load_model(ref, "ModelForCausalLM", runtime)
    encoded = tokenizer(list(texts), add_special_tokens=False, truncation=True, max_length=max_tokens(ref) - 1)
    rows = [[tokenizer.eos_token_id, *(ids or [tokenizer.eos_token_id])] for ids in encoded["input_ids"]]

    def text_losses(batch: list[list[int]]) -> list[float]:
        losses = token_losses(model, batch, [1] * len(batch)).cpu()
        return [(part.sum() if total else part.mean()).item() for part in losses.split([len(row) - 1 for row in batch])]

    return np.array(map_batches(text_losses, rows, [*map(len, rows)], runtime.batch_tokens // 2))
