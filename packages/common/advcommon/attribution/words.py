"""Word-level attributions: subword merging, and the choice of keys."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from advcommon.records import Span, Text
from advcommon.text import word_spans

Place = tuple[int, Span]
"""A word's side (0, or 1 for a hypothesis) and its characters there."""


@dataclass(frozen=True)
class Explanation:
    """One weight per word, for the predicted class. `queries` counts the model's passes over this text."""

    words: list[str]
    weights: list[float]
    queries: int

    def keys(self, share: float) -> list[str]:
        """The top `share` of the distinct words, in the order of the text."""
        return [self.words[index] for index in sorted(top_words(self.words, self.weights, share)[0])]


def sides(text: Text) -> tuple[str, ...]:
    return (text,) if isinstance(text, str) else text


def places(text: Text, both_texts: bool) -> list[Place]:
    """The words to attribute: for a pair, those of the hypothesis unless `both_texts`."""
    parts = list(enumerate(sides(text)))
    return [(side, span) for side, part in (parts if both_texts else parts[-1:]) for span in word_spans(part)]


def words_at(text: Text, found: Sequence[Place]) -> list[str]:
    return [sides(text)[side][start:end] for side, (start, end) in found]


def merge_subwords(
    weights: np.ndarray, offsets: Sequence[Span], token_sides: Sequence[int | None], found: Sequence[Place]
) -> list[float]:
    """Each word's weight is the sum over the tokens that overlap it. Special tokens belong to no word."""
    starts, ends = np.array(offsets).T
    on = np.array([-1 if side is None else side for side in token_sides])
    return [float(weights[(on == side) & (starts < end) & (ends > start)].sum()) for side, (start, end) in found]


def top_words(words: Sequence[str], weights: Sequence[float], share: float) -> tuple[list[int], float]:
    """Positions of the top words, and the margin by which the last of them leads the next."""
    best: dict[str, int] = {}
    for index in sorted(range(len(words)), key=lambda index: -weights[index]):
        best.setdefault(words[index].casefold(), index)
    ranked, count = list(best.values()), max(1, round(share * len(best)))
    margin = weights[ranked[count - 1]] - weights[ranked[count]] if count < len(ranked) else math.inf
    return ranked[:count], margin
