"""Swap a model's layers for faster ones with the same results."""

import torch

from advcommon.acceleration.deberta import trim_distances
from advcommon.acceleration.linear import pack_linear_layers
from advcommon.models.runtime import Runtime


def attention_kernel(runtime: Runtime) -> str | None:
    """Return the attention to load, or None for the usual one. The fused CPU kernel is slow on short texts."""
    return "eager" if runtime.accelerated and runtime.device == "cpu" else None


def accelerate(model: torch.nn.Module, runtime: Runtime) -> None:
    """Apply the patches that also suit a model in training."""
    if not runtime.accelerated:
        return
    for module in model.modules():  # GPT-2 spells out the tanh GELU in eight operations; torch has it in one
        for name, child in module.named_children():
            if type(child).__name__ == "NewGELUActivation":
                setattr(module, name, torch.nn.GELU("tanh"))
    trim_distances(model)


def accelerate_frozen(model: torch.nn.Module, runtime: Runtime) -> None:
    """Apply the further patches for a model whose weights will not change."""
    if runtime.accelerated:
        pack_linear_layers(model, runtime)
