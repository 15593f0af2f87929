"""Device and precision."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import torch

from advcommon.config import Shared
from advcommon.errors import InputError


@dataclass(frozen=True)
class Runtime:
    """`int8` makes the products of frozen linear layers in integers."""

    device: str = "cpu"
    precision: str = "fp32"
    int8: bool = False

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
    present = {f"cuda:{index}" for index in range(torch.cuda.device_count())} | {"cpu"}
    present |= {"cuda"} if torch.cuda.is_available() else set()
    present |= {"mps"} if torch.backends.mps.is_available() else set()
    device = (
        next(name for name in ("cuda", "mps", "cpu") if name in present) if config.device == "auto" else config.device
    )
    if device not in present:
        raise InputError(f"--device {device} is not available here. Choose from: {', '.join(sorted(present))}.")
    if config.precision != "auto":
        return Runtime(device, config.precision)
    if _native_bf16(device):  # faster than int8 once its scaling is counted, and more exact
        return Runtime(device, "bf16")
    return Runtime(device, "fp32", int8 and has_kernels(device))


def has_kernels(device: str, flag: str = "avx2") -> bool:
    """Whether oneDNN can use this instruction set here."""
    return device == "cpu" and torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get(flag))


def _native_bf16(device: str) -> bool:
    """Emulated bf16 is slower than fp32."""
    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "mps" or any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16"))
