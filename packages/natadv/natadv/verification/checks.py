"""Checks on a candidate's text, which need neither the target nor a judge."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from advcommon.execution.shards import map_rows
from advcommon.models.fluency import surprisal
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from advcommon.text import folded_words

CONTROL = re.compile(r"\[(attr|text|label\d*|predicted\d+)\]|<\|endoftext\|>|\ufffd")
NEIGHBOURS = 100


def form_fault(text: str) -> str | None:
    words = folded_words(text)
    if not words:
        return "empty"
    if CONTROL.search(text):
        return "control token"
    pairs = Counter(pairwise(words))
    stutters = any(a == b and a not in {"very", "so", "really", "had", "that"} for a, b in pairs)
    return "repetition" if stutters or pairs.total() - len(pairs) > max(0, len(words) // 8 - 1) else None


def natural(texts: Sequence[str], real: Sequence[str], share: float, ref: ModelRef, runtime: Runtime) -> list[bool]:
    """A proxy: whether each text is as fluent as `share` of the real texts nearest to it in length."""
    ours, theirs = (np.array(map_rows("fluency/2", _surprisal, each, ref, runtime, size=256)) for each in (texts, real))
    lengths = np.array([len(text.split()) for text in real])
    nearest = (np.argsort(abs(lengths - len(text.split())), kind="stable")[:NEIGHBOURS] for text in texts)
    return [
        bool(share == 1 or loss <= np.quantile(theirs[rows], share)) for loss, rows in zip(ours, nearest, strict=True)
    ]


def _surprisal(texts: list[str], ref: ModelRef, runtime: Runtime) -> list[float]:
    """Per word. Per token, a garbled word hides behind its many pieces. An opening costs about two words more."""
    totals = surprisal([text.strip() for text in texts], ref, runtime, total=True)
    return (totals / [len(text.split()) + 2 for text in texts]).tolist()
