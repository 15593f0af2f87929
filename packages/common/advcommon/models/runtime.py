"""Where and how a model runs. It imports torch only when a model needs it, so plain functions start quickly."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Runtime:
    """`int8` makes the products of frozen linear layers in integers. An `automatic` device is the best one present.

    Unless `accelerated`, torch and transformers run exactly as they come.
    """

    device: str = "cpu"
    precision: str = "fp32"
    int8: bool = False
    accelerated: bool = True
    automatic: bool = field(default=False, compare=False)

    def __reduce__(self) -> tuple[Callable[..., "Runtime"], tuple[Any, ...]]:
        return _received, (vars(self),)

    @property
    def dtype(self) -> Any:
        import torch

        return torch.float32 if self.precision == "fp32" else torch.bfloat16

    @property
    def exact(self) -> "Runtime":
        """Full precision, for the verdicts of a model under test."""
        return replace(self, precision="fp32", int8=False)

    @property
    def batch_tokens(self) -> int:
        """Padded tokens per forward pass: what stays in a CPU's cache, or in proportion to a GPU's memory."""
        import torch

        if self.device.startswith("cuda"):
            return min(65_536, 1024 * max(2, torch.cuda.get_device_properties(self.device).total_memory >> 30))
        return 4096 if self.device == "mps" else 1024

    def autocast(self) -> AbstractContextManager[object]:
        """Return a context of mixed precision, for training."""
        import torch

        return torch.autocast(torch.device(self.device).type, torch.bfloat16, enabled=self.precision != "fp32")


def _received(fields: dict[str, Any]) -> Runtime:
    """Return the runtime that a worker gets. Unless the user named a device, the worker takes its own best."""
    if not (runtime := Runtime(**fields)).automatic:
        return runtime
    from advcommon.models.device import on_best_device

    return on_best_device(runtime)
