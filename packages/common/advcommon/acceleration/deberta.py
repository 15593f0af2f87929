"""DeBERTa scores every token against all 512 relative distances, though a short text has few. This skips the rest."""

from functools import partial
from typing import Any

import torch


def trim_distances(model: torch.nn.Module) -> None:
    """Changes no result, and nothing in a model of another kind."""
    for module in model.modules():
        if "deberta_v2" in type(module).__module__ and isinstance(span := getattr(module, "pos_ebd_size", None), int):
            module.register_forward_pre_hook(partial(_trim, span), with_kwargs=True)


def _trim(span: int, attention: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    attention.pos_ebd_size = reach = min(span, int(kwargs["relative_pos"].abs().max()) + 1)
    return args, kwargs | {"rel_embeddings": kwargs["rel_embeddings"][span - reach : span + reach]}
