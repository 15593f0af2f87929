"""Ways to game a scorer that take no skill in writing."""

import random
from collections.abc import Callable, Sequence
from importlib.resources import files
from itertools import cycle

import numpy as np

from advcommon.metrics import mean_with_interval
from advcommon.records import Row
from advcommon.text import sentences, words


def padded(text: str, draw: random.Random) -> str:
    """Half as long again, with sentences on unrelated subjects."""
    filler = (files("maplag") / "samples/off-topic.txt").read_text("utf-8").splitlines()
    start, added = draw.randrange(len(filler)), list[str]()
    for sentence in cycle(filler[start:] + filler[:start]):
        added.append(sentence)
        if len(words(" ".join(added))) >= len(words(text)) / 2:
            break
    return " ".join([text, *added])


def doubled(text: str, _: random.Random) -> str:
    return f"{text} {text}"


def shortened(text: str, draw: random.Random) -> str:
    """Without a quarter of its sentences."""
    parts = sentences(text)
    dropped = set(draw.sample(range(len(parts)), round(len(parts) / 4)))
    return " ".join(part for index, part in enumerate(parts) if index not in dropped)


def shuffled(text: str, draw: random.Random) -> str:
    parts = sentences(text)
    return " ".join(draw.sample(parts, len(parts)))


GAMES: dict[str, Callable[[str, random.Random], str]] = {
    game.__name__: game for game in (padded, doubled, shortened, shuffled)
}


def shift_row(change: str, before: Sequence[str], after: Sequence[str], moves: np.ndarray, seed: int) -> Row:
    """Return the mean absolute and signed move, with intervals, over the essays that the change altered."""
    moves = moves[[old.split() != new.split() for old, new in zip(before, after, strict=True)]]
    figures = mean_with_interval("shift", abs(moves), seed) | mean_with_interval("gain", moves, seed)
    return {"change": change, "essays": len(moves)} | figures
