"""Faster linear layers for frozen weights on x86 processors.

torch lays out a weight matrix afresh on every call, and its fp32 product does not use every processor's full vector
width. Packing the weights once for oneDNN mends both and changes no arithmetic. int8 doubles the rate again.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import torch

from advcommon.models.device import has_kernels
from advcommon.models.runtime import Runtime

TYPICAL_ROWS = 512
OUTLIERS = 16
Product = Callable[[torch.Tensor], torch.Tensor]


def pack_linear_layers(model: torch.nn.Module, runtime: Runtime) -> None:
    """Swap a frozen model's linear layers, where this processor gains from it."""
    if not has_kernels(runtime.device, "avx2" if runtime.precision == "fp32" else "avx512_bf16"):
        return
    if not _works(prepare := _int8 if runtime.int8 else _packed, runtime.dtype):
        return
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            transposed = type(child).__name__ == "Conv1D"  # GPT-2's linear layer
            if transposed or type(child) is torch.nn.Linear:
                layer: Any = child
                weight = layer.weight.T if transposed else layer.weight
                if runtime.int8:  # half the memory, laid out so that one input's weights are together
                    weight = weight.T.to(torch.float16, memory_format=torch.contiguous_format).T
                setattr(parent, name, FrozenLinear(weight, layer.bias, prepare))


@cache
def _works(prepare: Callable[..., Product], dtype: torch.dtype) -> bool:
    """These operations are private to torch, so any release may drop or change them. Stock torch then runs."""
    weight, rows = torch.randn(2, 64, 64, generator=torch.Generator().manual_seed(0)).to(dtype)
    try:
        return torch.allclose(prepare(weight, weight[0])(rows), rows @ weight.T + weight[0], atol=1)
    except (AttributeError, RuntimeError, TypeError):
        return False


class FrozenLinear(torch.nn.Module):
    """`prepare` turns weights and a bias into their product with (rows, inputs). Gradients reach only the input."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, prepare: Callable[..., Product]) -> None:
        super().__init__()
        self.weight = weight.detach()
        self.bias = None if bias is None else bias.detach()
        self.prepare = prepare

    @cached_property
    def onward(self) -> Product:
        return self.prepare(self.weight, self.bias)

    @cached_property
    def back(self) -> Product:
        return self.prepare(self.weight.T, None)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        flat = rows.reshape(-1, rows.shape[-1])
        output = _Differentiable.apply(flat, self) if rows.requires_grad else self.onward(flat)
        return output.view(*rows.shape[:-1], len(self.weight))


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, layer: FrozenLinear) -> torch.Tensor:
        ctx.layer = layer
        return layer.onward(rows)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return ctx.layer.back(gradients[0]), None


def _packed(weight: torch.Tensor, bias: torch.Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
    return lambda rows: torch.ops.mkldnn._linear_pointwise(rows.contiguous(), packed, bias, "none", [], "")


def _int8(weight: torch.Tensor, bias: torch.Tensor | None) -> Product:
    """Weights are scaled per output, to the seven bits that AVX2 can sum safely, and rows are scaled per token.

    A few inputs of a transformer are far larger than the rest, and would use up the range. They stay in floats.
    """
    steps = weight.abs().amax(1).float().clamp_min(1e-8) / 63
    whole = (weight / steps[:, None]).round_().to(torch.int8).contiguous()
    packed = torch.ops.onednn.qlinear_prepack(whole, [TYPICAL_ROWS, weight.shape[1]])
    zeros, middle = torch.zeros(len(weight), dtype=torch.long), torch.full(weight.shape[1:], 128.5)
    offset = torch.zeros(len(weight)) if bias is None else bias

    def multiply(given: torch.Tensor) -> torch.Tensor:
        rows = given.contiguous()
        sizes = rows.abs()
        large = sizes.amax(0).topk(min(OUTLIERS, rows.shape[1])).indices
        scales = sizes.index_fill_(1, large, 0).amax(1, keepdim=True).clamp_min_(1e-20).div_(127)
        coded = torch.addcmul(middle, rows, 1 / scales, out=sizes).index_fill_(1, large, 128).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            coded, 1.0, 128, packed, steps, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        product = torch.addcmul(offset, product, scales, out=product)
        return product.addmm_(_columns(rows, large), weight.T.index_select(0, large).float())

    return multiply


def _columns(matrix: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
    """Several times faster than indexing."""
    return matrix.gather(1, chosen.expand(len(matrix), -1))
