"""What every benchmark shares."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import torch

from advcommon.config import Shared

Output = TypeVar("Output")
RSS_PER_GB = 1e9 if sys.platform == "darwin" else 1e6


def timed(work: Callable[[], Output]) -> tuple[Output, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def command(package: str, verb: str, options: Mapping[str, Any], python: bool = False) -> tuple[float, float]:
    """Seconds and peak GB of one command in a new process, start-up included. `python` calls its function instead."""
    line = [str(Path(sys.executable).with_name(package)), verb, "--quiet"]
    for name, values in options.items():
        line += [f"--{name.replace('_', '-')}={each}" for each in (values if isinstance(values, list) else [values])]
    if python:
        line = [sys.executable, "-c", f"import {package}; {package}.{verb}(quiet=True, **{options})"]
    (_, status, usage), seconds = timed(lambda: os.wait4(subprocess.Popen(line).pid, 0))
    if status:
        raise RuntimeError(f"{line} failed")
    return seconds, usage.ru_maxrss / RSS_PER_GB


@contextmanager
def cache_in(folder: Path) -> Iterator[None]:
    before = os.environ.get("ADVCOMMON_CACHE", "")
    os.environ["ADVCOMMON_CACHE"] = str(folder.absolute())
    try:
        yield
    finally:
        os.environ["ADVCOMMON_CACHE"] = before


@contextmanager
def cold_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, cache_in(Path(folder)):
        yield


class Operations:
    """Counts the multiply-adds of every linear layer that runs forward, or backward to its input or its weights."""

    def __init__(self) -> None:
        self.total = 0.0

    def __enter__(self) -> "Operations":
        self.hook = torch.nn.modules.module.register_module_forward_hook(self._count)
        return self

    def __exit__(self, *_: object) -> None:
        self.hook.remove()

    def _count(self, module: torch.nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        if type(module).__name__.endswith(("Linear", "Conv1D")):
            backward = torch.is_grad_enabled() * (inputs[0].requires_grad + bool(module.weight.requires_grad))
            self.total += 2 * inputs[0].numel() * output.shape[-1] * (1 + backward)

    def rate(self, seconds: float) -> float:
        return self.total / seconds / 1e9


def matrix_rates() -> dict[str, float]:
    """Billions of operations a second in one 1024 x 768 by 768 x 3072 product."""
    from advcommon.acceleration.linear import pack_linear_layers
    from advcommon.models.device import choose_runtime
    from advcommon.models.runtime import Runtime

    rates, usual = {}, choose_runtime(Shared(device="cpu"), int8=True)
    for name, runtime in {
        "stock fp32": Runtime(),
        "fp32": Runtime(),
        "int8" if usual.int8 else usual.precision: usual,
    }.items():
        layer = torch.nn.Sequential(torch.nn.Linear(768, 3072, dtype=runtime.dtype)).requires_grad_(False)
        if name != "stock fp32":
            pack_linear_layers(layer, runtime)
        rows = torch.randn(1024, 768, dtype=runtime.dtype)
        rates[name] = 2 * 1024 * 768 * 3072 / min(timed(lambda: layer(rows))[1] for _ in range(20)) / 1e9  # noqa: B023
    return rates
