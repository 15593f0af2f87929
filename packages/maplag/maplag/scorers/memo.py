"""Encoder vectors, kept in memory by text, so that a rewrite or another fold costs only what is new in it."""

from collections.abc import Sequence

import numpy as np
from cachetools import LRUCache

from advcommon.execution.shards import map_rows
from advcommon.models.encoders import Encoder

_memo: LRUCache[tuple[Encoder, bool, str], np.ndarray] = LRUCache(
    2**31, getsizeof=lambda vectors: vectors.nbytes + 2048
)


def vectors(texts: Sequence[str], encoder: Encoder, pooled: bool) -> list[np.ndarray]:
    """One vector per text if `pooled`, or else one per token."""
    found = {text: _memo.get((encoder, pooled, text)) for text in texts}
    missing = [text for text, known in found.items() if known is None]
    computed = dict(
        zip(missing, map_rows("vectors/1", _encode, missing, encoder, pooled, size=1024 if pooled else 32), strict=True)
    )
    _memo.update({(encoder, pooled, text): new for text, new in computed.items()})
    return [computed[text] if (known := found[text]) is None else known for text in texts]


def _encode(texts: list[str], encoder: Encoder, pooled: bool) -> list[np.ndarray]:
    return list(encoder.means(texts).astype(np.float16)) if pooled else encoder.tokens(texts)
