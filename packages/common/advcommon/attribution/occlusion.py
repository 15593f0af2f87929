"""Weigh each part of a text by what the output loses without it. With few parts, this is exact and cheap."""

from collections.abc import Callable, Sequence

import numpy as np

from advcommon.records import Span
from advcommon.text import splice


def occlusion(
    texts: Sequence[str], parts: Sequence[Sequence[Span]], predict: Callable[[list[str]], np.ndarray]
) -> list[list[float]]:
    """Return, for each text, its output minus its output without each of its parts."""
    copies = [[text, *(without(text, span) for span in spans)] for text, spans in zip(texts, parts, strict=True)]
    outputs = np.split(predict([copy for own in copies for copy in own]), np.cumsum([*map(len, copies)])[:-1])
    return [(own[0] - own[1:]).tolist() for own in outputs]


def without(text: str, span: Span) -> str:
    return splice(text, [(*span, "")])
