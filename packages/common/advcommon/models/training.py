"""The training loop: seeded, mixed precision, best epoch kept, resumable after each epoch."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import safetensors.torch
import torch
from transformers import get_constant_schedule, get_linear_schedule_with_warmup

from advcommon import progress
from advcommon.config import Training
from advcommon.execution import cache, memory
from advcommon.execution.shards import chunks
from advcommon.models.batching import by_length, out_of_memory
from advcommon.models.device import repeatable
from advcommon.models.loading import layer_stack
from advcommon.models.runtime import Runtime

WARM_UP = 0.06
"""The share of steps that RoBERTa's fine-tuning recipe warms up for."""
Example = TypeVar("Example")
Tensors = dict[str, torch.Tensor]
History = dict[str, list[float]]


@repeatable()
def train(
    model: torch.nn.Module,
    examples: Sequence[Example],
    lengths: Sequence[int],
    loss: Callable[[list[Example]], torch.Tensor],
    settings: Training,
    runtime: Runtime,
    seed: int,
    checkpoint: Path,
    validate: Callable[[], float] | None = None,
    step_tokens: int | None = None,
) -> History:
    """Fit the parameters that require gradients, and return the loss and the validation figure per epoch.

    `loss` gives a batch's summed loss. `validate` gives a figure to maximise; without it the last epoch is kept.
    A step is split into passes of at most `step_tokens`, so memory does not grow with the length of the texts.
    """
    weights: Tensors = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    optimizer: torch.optim.Optimizer = (
        torch.optim.AdamW(weights.values(), settings.learning_rate, fused=True)
        if settings.optimizer == "adamw"
        else torch.optim.RMSprop(weights.values(), settings.learning_rate, alpha=0.9, foreach=True)
    )
    history, best = _restore(checkpoint, weights, optimizer)
    steps = math.ceil(len(examples) / settings.batch_size)
    schedule = _learning_rate_schedule(optimizer, settings, steps * settings.epochs)
    budget = step_tokens or 2 * runtime.batch_tokens
    with progress.bar(steps * settings.epochs, steps * len(history["loss"])) as bar:
        while not _finished(history, settings):
            epoch, total = len(history["loss"]), 0.0
            torch.manual_seed(seed * 1000 + epoch)
            model.train()
            for step, batch in enumerate(_batches(lengths, settings.batch_size, [seed, epoch]), epoch * steps):
                optimizer.param_groups[0]["lr"] = settings.learning_rate * schedule(step + 1)
                while True:
                    try:
                        optimizer.zero_grad()
                        total += _backward(
                            [examples[i] for i in batch], [lengths[i] for i in batch], loss, budget, runtime
                        )
                        break
                    except RuntimeError as error:
                        if not out_of_memory(error) or (budget := budget // 2) < 1:
                            raise
                torch.nn.utils.clip_grad_norm_(weights.values(), 1.0, foreach=runtime.device != "mps")
                optimizer.step()
                bar.update()
                memory.give_back_now_and_then()
            model.eval().zero_grad()
            history["loss"].append(total / len(examples))
            if validate:
                with torch.no_grad(), runtime.autocast():
                    history["validation"].append(float(np.nan_to_num(validate(), nan=-1e9)))
                if np.argmax(history["validation"]) == epoch:
                    best = {name: weight.detach().cpu().clone() for name, weight in weights.items()}
            if not _finished(history, settings):
                _save(checkpoint, weights, optimizer, history, best)
    model.eval().load_state_dict(best, strict=False)
    return history


def train_top_layers(model: torch.nn.Module, layers: int | None) -> None:
    """Freeze the embeddings and all but the top `layers` transformer layers. None leaves everything trainable."""
    if layers is None:
        return
    stack = layer_stack(model)
    embeddings = [module for name, module in model.named_modules() if "embed" in name or name.endswith(("wte", "wpe"))]
    for module in [*embeddings, *stack[: max(0, len(stack) - layers)], getattr(model.base_model, "encoder", stack[:0])]:
        module.requires_grad_(False)
    stack[max(0, len(stack) - layers) :].requires_grad_(True)


def without_dropout(model: torch.nn.Module) -> None:
    """Drawing dropout masks takes a CPU a large share of each step, and a short run gains little from them."""
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0


def _backward(
    batch: list[Example],
    lengths: list[int],
    loss: Callable[[list[Example]], torch.Tensor],
    budget: int,
    runtime: Runtime,
) -> float:
    total = 0.0
    for part in by_length(lengths, budget) if max(lengths) * len(batch) > budget else [list(range(len(batch)))]:
        with runtime.autocast():
            value = loss([batch[index] for index in part])
        (value / len(batch)).backward()
        total += value.item()
    return total


def _batches(lengths: Sequence[int], size: int, seed: list[int]) -> list[list[int]]:
    """Random batches, each of rows of similar length."""
    random = np.random.default_rng(seed)
    pools = chunks(random.permutation(len(lengths)).tolist(), 50 * size)
    batches = [batch for pool in pools for batch in chunks(sorted(pool, key=lengths.__getitem__), size)]
    return [batches[index] for index in random.permutation(len(batches))]


def _learning_rate_schedule(optimizer: torch.optim.Optimizer, settings: Training, steps: int) -> Callable[[int], float]:
    """Return the share of the peak rate at each step, counted from 1 so that no step is spent at a rate of zero."""
    if settings.optimizer == "rmsprop":
        return get_constant_schedule(optimizer).lr_lambdas[0]
    return get_linear_schedule_with_warmup(optimizer, max(1, round(WARM_UP * steps)), steps + 1).lr_lambdas[0]


def _finished(history: History, settings: Training) -> bool:
    scores = history["validation"]
    stalled = bool(scores) and len(scores) - 1 - int(np.argmax(scores)) >= settings.patience
    return stalled or len(history["loss"]) >= settings.epochs


def _save(path: Path, weights: Tensors, optimizer: torch.optim.Optimizer, history: History, best: Tensors) -> None:
    tensors = {f"weight/{name}": weight for name, weight in weights.items()}
    tensors |= {f"best/{name}": weight for name, weight in best.items()}
    tensors |= {f"history/{name}": torch.tensor(values, dtype=torch.float64) for name, values in history.items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    cache.save_checkpoint(path, lambda file: safetensors.torch.save_file(on_cpu, file))


def _restore(path: Path, weights: Tensors, optimizer: torch.optim.Optimizer) -> tuple[History, Tensors]:
    if (file := cache.find_checkpoint(path)) is None:
        return {"loss": [], "validation": []}, {}
    groups: dict[str, Tensors] = {}
    for key, tensor in safetensors.torch.load_file(file).items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor.clone()  # Windows cannot delete a file that is still mapped
    for name, weight in weights.items():
        weight.data.copy_(groups["weight"][name])
    state = {int(group): values for group, values in groups.items() if group.isdigit()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return {name: values.tolist() for name, values in groups["history"].items()}, groups.get("best", {})
