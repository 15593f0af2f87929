"""Read and replace a classifier's token embeddings, in the same way for every family of model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from advcommon.models.loading import load_tokenizer, padding_id
from advcommon.models.transformer import TransformerClassifier

FAINT = 0.1
"""Share of the median norm under which an embedding counts as untrained. Padding is often exactly zero."""


def token_tables(model: Any) -> list[torch.nn.Module]:
    """Return the modules that look up token vectors: one, or an encoder's and a decoder's."""
    sides = [model.get_encoder(), model.get_decoder()] if model.config.is_encoder_decoder else []
    return [side.embed_tokens for side in sides] or [model.get_input_embeddings()]


def embedding_layers(model: Any) -> list[Any]:
    """Return the modules whose outputs enter the first layers, with positions and normalisation where they have any."""
    if model.config.is_encoder_decoder:
        sides = [model.get_encoder(), model.get_decoder()]
        return [getattr(side, "layernorm_embedding", None) or side.embed_tokens for side in sides]
    return [getattr(model.base_model, "embeddings", None) or model.get_input_embeddings()]


@contextmanager
def tapped(
    model: Any, layers: Sequence[torch.nn.Module], change: Callable[[torch.Tensor], torch.Tensor]
) -> Iterator[None]:
    """Pass each output of `layers` through `change`, as (rows, tokens, width), in the order that they run."""
    rows_axis = int(model.config.model_type == "xlnet")

    def hook(_module: Any, _inputs: Any, output: torch.Tensor) -> torch.Tensor:
        return change(output.movedim(rows_axis, 0)).to(output.dtype).movedim(0, rows_axis)

    with ExitStack() as hooks:
        for layer in set(layers):
            hooks.enter_context(layer.register_forward_hook(hook))
        yield


def per_token(values: Sequence[torch.Tensor], mask: torch.Tensor) -> list[np.ndarray]:
    """Return each row's values without padding, from one (rows, tokens, ...) tensor per tapped layer.

    A decoder reads the same tokens one place later, so its values are added to theirs.
    """
    total = values[0].detach().float().clone()
    for later in values[1:]:
        total[:, :-1] += later.detach()[:, 1:]
    return [row[kept].cpu().numpy() for row, kept in zip(total, mask.bool(), strict=True)]


def baseline_token(classifier: TransformerClassifier) -> int:
    """Return the token that stands for an absent word: padding, unless its vector enters the model near zero.

    Normalisation makes a model jump at zero, and no number of integration steps would follow that.
    """
    table, tokenizer = classifier.model.get_input_embeddings(), load_tokenizer(classifier.ref)
    if not isinstance(embedding_layers(classifier.model)[0], torch.nn.Embedding):
        return padding_id(classifier.ref)
    least = FAINT * table.weight[:: max(1, len(table.weight) // 1000)].float().norm(dim=1).median()
    choices = [padding_id(classifier.ref), tokenizer.unk_token_id, tokenizer.eos_token_id]
    return next((token for token in choices if token is not None and table.weight[token].norm() > least), choices[0])
