"""Choices that depend on hardware which a test machine may lack, made against stand-ins for torch's answers."""

import pickle

import pytest
import torch

from advcommon.acceleration import linear
from advcommon.config import Shared
from advcommon.models.batching import map_batches, out_of_memory
from advcommon.models.device import choose_runtime
from advcommon.models.runtime import Runtime


@pytest.fixture
def cuda(monkeypatch):
    answers = {"is_available": True, "device_count": 1, "get_device_capability": (6, 1), "is_bf16_supported": False}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)


@pytest.mark.parametrize(
    ("built", "device"), [(["sm_75", "compute_90"], "cpu"), (["sm_60"], "cuda"), (["compute_50"], "cuda")]
)
def test_auto_skips_a_card_that_the_build_has_no_kernels_for(cuda, monkeypatch, built, device):
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built)
    assert choose_runtime(Shared()).device == device


def test_cuda_work_is_deterministic_and_leaves_the_callers_settings_alone(cuda, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")

    def settings(_=None):
        return [(torch.are_deterministic_algorithms_enabled(), torch.backends.cuda.cudnn_sdp_enabled())]

    assert map_batches(settings, [0], [1], 1) == [(True, False)] and settings() == [(False, True)]


@pytest.mark.parametrize(("chip", "precision"), [("Apple M1 Pro", "fp32"), ("Apple M2", "fp32"), ("Apple M3", "bf16")])
def test_only_later_apple_chips_use_bf16(monkeypatch, chip, precision):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "get_name", lambda: chip)
    assert choose_runtime(Shared(device="mps")).precision == precision


def test_a_worker_takes_its_own_device_unless_the_user_named_one():
    automatic, named = (pickle.loads(pickle.dumps(Runtime("cuda:7", automatic=each))) for each in (True, False))
    assert (automatic.device, named.device) == (choose_runtime(Shared()).device, "cuda:7")


def test_windows_message_for_no_memory():
    assert out_of_memory(RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes."))


@pytest.mark.parametrize("int8", [False, True])
def test_stock_torch_runs_where_a_private_operation_is_missing(monkeypatch, int8):
    model = torch.nn.Sequential(torch.nn.Linear(32, 32))
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.setattr(torch.ops, "onednn", object())
    monkeypatch.setattr(linear, "_works", linear._works.__wrapped__)
    linear.pack_linear_layers(model, Runtime(int8=int8))
    assert type(model[0]) is torch.nn.Linear
