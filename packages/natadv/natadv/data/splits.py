"""Seeded orders, and the split into training, calibration and seed rows."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from natadv.data.examples import Example, word_count

CARVED = {"dev": 0.2, "test": 0.15}
Item = TypeVar("Item")


@dataclass(frozen=True)
class Parts:
    """Each part is in seeded order, so its first rows are a random sample."""

    train: list[Example]
    dev: list[Example]
    test: list[Example]


def shuffled(items: Sequence[Item], seed: int) -> list[Item]:
    return [items[index] for index in np.random.default_rng(seed).permutation(len(items))]


def short_first(examples: Sequence[Example], limit: int | None) -> list[Example]:
    """Rows within the word limit, in their own order, then the longer ones from the shortest up."""
    return sorted(examples, key=lambda example: max(limit, word_count(example.text)) if limit else 0)


def partition(examples: Sequence[Example], seed: int, needs: Sequence[str] = ("dev", "test")) -> Parts:
    """The data's own splits. A needed one that it lacks is carved out of train, keeping equal texts together."""
    absent = [part for part in needs if all(example.split != part for example in examples)]
    parts: dict[str, list[Example]] = {"train": [], "dev": [], "test": []}
    for example in shuffled(examples, seed):
        part = example.split or "train"
        if part == "train":
            lead = example.text if isinstance(example.text, str) else example.text[0]
            draw = zlib.crc32(f"{seed} {lead.casefold().strip()}".encode()) / 2**32
            bounds = zip(absent, np.cumsum([CARVED[name] for name in absent]), strict=True)
            part = next((name for name, bound in bounds if draw < bound), "train")
        parts[part].append(example)
    return Parts(**parts)
