"""Choose the device and the precision."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch

from advcommon.config import Shared
from advcommon.errors import InputError
from advcommon.models.runtime import Runtime


def choose_runtime(config: Shared, int8: bool = False) -> Runtime:
    """`int8` is allowed for work that proposes or screens text, never for a model under test."""
    usable, automatic = _usable_devices(), config.device == "auto"
    device = usable[0] if automatic else config.device
    if device not in usable:
        raise InputError(f"--device {device} is not available here. Choose from: {', '.join(sorted(usable))}.")
    runtime = Runtime(device, accelerated=config.accelerate, automatic=automatic)
    if config.precision != "auto":
        return replace(runtime, precision=config.precision)
    if _native_bf16(device):  # faster than int8 once its scaling is counted, and more exact
        return replace(runtime, precision="bf16")
    return replace(runtime, int8=int8 and config.accelerate and has_kernels(device))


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


def on_best_device(runtime: Runtime) -> Runtime:
    """Return another machine's runtime, moved to this machine's best device."""
    if (own := _usable_devices()[0]) == runtime.device:
        return runtime
    return replace(runtime if _native_bf16(own) else runtime.exact, device=own, int8=False)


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
