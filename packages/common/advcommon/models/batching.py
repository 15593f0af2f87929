"""Batches of similar length, bounded by tokens, that shrink when memory runs out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import torch

from advcommon.models.device import repeatable

Item = TypeVar("Item")
Output = TypeVar("Output")


def by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices in batches, longest first, with at most `budget` tokens each once padded (or one row)."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        longest = max(1, lengths[order[start]])
        batch = order[start : start + max(1, budget // longest)]
        # Stop early rather than pad a quarter of a row, once the batch is large enough to run efficiently.
        batch = [
            i for position, i in enumerate(batch) if position * longest < budget // 4 or lengths[i] >= 0.75 * longest
        ]
        yield batch
        start += len(batch)


@repeatable()
def map_batches(
    work: Callable[[list[Item]], Iterable[Output]], items: Sequence[Item], lengths: Sequence[int], budget: int
) -> list[Output]:
    """`work` over batches of `items`, with the outputs in the items' order."""
    outputs: dict[int, Output] = {}
    for batch in by_length(lengths, budget):
        outputs.update(zip(batch, _halving(work, [items[index] for index in batch]), strict=True))
    return [outputs[index] for index in range(len(items))]


def out_of_memory(error: RuntimeError) -> bool:
    phrases = ("out of memory", "allocate memory", "not enough memory")  # on GPUs, on Linux and macOS, on Windows
    return isinstance(error, torch.OutOfMemoryError) or any(phrase in str(error) for phrase in phrases)


def _halving(work: Callable[[list[Item]], Iterable[Output]], items: list[Item]) -> list[Output]:
    try:
        return list(work(items))
    except RuntimeError as error:
        if len(items) == 1 or not out_of_memory(error):
            raise
    half = len(items) // 2  # outside the handler, whose traceback would keep the failed batch in memory
    return _halving(work, items[:half]) + _halving(work, items[half:])


def pad(
    rows: Sequence[Sequence[int]], value: int, device: str, left: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    """Padded ids and their attention mask, each (rows, longest)."""
    longest = max(map(len, rows))

    def filled(row: Sequence[int], filler: int) -> list[int]:
        gap = [filler] * (longest - len(row))
        return [*gap, *row] if left else [*row, *gap]

    ids = torch.tensor([filled(row, value) for row in rows], device=device)
    return ids, torch.tensor([filled([1] * len(row), 0) for row in rows], device=device)
