"""A masked language model's head is as dear as its layers. This spares it every position that is not masked."""

from typing import Any

import torch

from advcommon.models.runtime import Runtime


def logits_at(
    model: Any, inputs: dict[str, torch.Tensor], where: tuple[list[int], list[int]], runtime: Runtime
) -> torch.Tensor:
    """Return (positions, vocabulary) logits at the rows and columns in `where`."""
    if not runtime.accelerated:
        return model(**inputs).logits[where]

    def only_masked(_module: Any, _inputs: Any, output: Any) -> Any:
        output["last_hidden_state"] = output.last_hidden_state[where][None]
        return output

    with model.base_model.register_forward_hook(only_masked):
        return model(**inputs).logits[0]
