"""Device and precision."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from advcommon.config import Shared
from advcommon.errors import InputError


@dataclass(frozen=True)
class Runtime:
    """`int8` makes the products of frozen linear layers in integers. An `automatic` device is the best one present."""

    device: str = "cpu"
    precision: str = "fp32"
    int8: bool = False
    automatic: bool = field(default=False, compare=False)

    def __reduce__(self) -> tuple[Callable[..., "Runtime"], tuple[Any, ...]]:
        return _on_this_machine, (self.device, self.precision, self.int8, self.automatic)

    @property
    def dtype(self) -> torch.dtype:
        return torch.float32 if self.precision == "fp32" else torch.bfloat16

    @property
    def exact(self) -> "Runtime":
        """Full precision, for the verdicts of a model under test."""
        return replace(self, precision="fp32", int8=False)

    @property
    def batch_tokens(self) -> int:
        """Padded tokens per forward pass: what stays in a CPU's cache, or in proportion to a GPU's memory."""
        if self.device.startswith("cuda"):
            return min(65_536, 1024 * max(2, torch.cuda.get_device_properties(self.device).total_memory >> 30))
        return 4096 if self.device == "mps" else 1024

    def autocast(self) -> AbstractContextManager[object]:
        """Mixed precision, for training."""
        return torch.autocast(torch.device(self.device).type, torch.bfloat16, enabled=self.precision != "fp32")


def choose_runtime(config: Shared, int8: bool = False) -> Runtime:
    """`int8` is allowed for work that proposes or screens text, never for a model under test."""
    usable, automatic = _usable_devices(), config.device == "auto"
    device = usable[0] if automatic else config.device
    if device not in usable:
        raise InputError(f"--device {device} is not available here. Choose from: {', '.join(sorted(usable))}.")
    if config.precision != "auto":
        return Runtime(device, config.precision, automatic=automatic)
    if _native_bf16(device):  # faster than int8 once its scaling is counted, and more exact
        return Runtime(device, "bf16", automatic=automatic)
    return Runtime(device, "fp32", int8 and has_kernels(device), automatic)


def has_kernels(device: str, flag: str = "avx2") -> bool:
    """Whether oneDNN can use this instruction set here."""
    return device == "cpu" and torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get(flag))


@contextmanager
def repeatable() -> Iterator[None]:
    """On CUDA, use deterministic kernels, and not cuDNN's attention, which plans afresh for each shape of batch."""
    if not torch.cuda.is_available() or torch.are_deterministic_algorithms_enabled():
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    cudnn_attention = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
        torch.backends.cuda.enable_cudnn_sdp(cudnn_attention)


def _on_this_machine(device: str, precision: str, int8: bool, automatic: bool) -> Runtime:
    """Return the runtime that a worker receives. Unless the user named a device, the worker takes its own best."""
    if automatic and (own := _usable_devices()[0]) != device:
        return Runtime(own, precision if _native_bf16(own) else "fp32", False, True)
    return Runtime(device, precision, int8, automatic)


def _usable_devices() -> list[str]:
    """Return the devices that this build of torch can compute on, the best first."""
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count()) if _is_built_for(index)]
    return ["cuda"] * ("cuda:0" in cards) + cards + ["mps"] * torch.backends.mps.is_available() + ["cpu"]


def _is_built_for(index: int) -> bool:
    """A binary kernel serves later cards of its own generation, and PTX serves any later card."""
    if not torch.cuda.is_available():
        return False
    major, minor = torch.cuda.get_device_capability(index)
    built = [(kind, int(number)) for kind, number in re.findall(r"(sm|compute)_(\d+)", str(torch.cuda.get_arch_list()))]
    fits = (number <= 10 * major + minor and (kind == "compute" or number // 10 == major) for kind, number in built)
    return not built or any(fits)  # ROCm builds name their cards otherwise


def _native_bf16(device: str) -> bool:
    """Emulated bf16 is slower than fp32."""
    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device == "mps":
        return not re.search(r"\bM[12]\b", torch.backends.mps.get_name())
    return any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16"))
