"""Checks on a candidate's text, which need neither the target nor a judge."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction import FeatureHasher

from advcommon.execution.shards import map_rows
from advcommon.models.device import Runtime
from advcommon.models.fluency import surprisal
from advcommon.models.references import ModelRef
from advcommon.records import Text
from advcommon.text import NEGATION, folded_words
from natadv.datasets import written

CONTROL = re.compile(r"\[(attr|text|label\d*|predicted\d+)\]|<\|endoftext\|>|\ufffd")
NEIGHBOURS = 100
VARIANT_OVERLAP = 0.4
"""What is left of a four-word text when an inner word changes. In a shorter one, each word carries the label."""


def form_fault(text: str) -> str | None:
    words = folded_words(text)
    if not words:
        return "empty"
    if CONTROL.search(text):
        return "control token"
    pairs = Counter(pairwise(words))
    stutters = any(a == b and a not in {"very", "so", "really", "had", "that"} for a, b in pairs)
    return "repetition" if stutters or pairs.total() - len(pairs) > max(0, len(words) // 8 - 1) else None


def copies(texts: Sequence[Text], originals: Sequence[Text], overlap: float) -> list[bool]:
    """Whether each text shares `overlap` of its words and word pairs with some original (of the same premise)."""
    return [bool(matches) for matches in _matches(texts, originals, overlap)]


def near_duplicates(texts: Sequence[Text], overlap: float) -> list[bool]:
    """Whether each text is nearly the same as an earlier one that is kept."""
    dropped: list[bool] = []
    for at, matches in enumerate(_matches(texts, texts, overlap)):
        dropped.append(any(other < at and not dropped[other] for other in matches))
    return dropped


def one_word_variants(texts: Sequence[Text], originals: Sequence[Text]) -> list[list[int]]:
    """Return, for each text, the originals from which it differs by at most one word, and that no negation."""

    def close(ours: list[str], theirs: list[str]) -> bool:
        edits = [op for op in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes() if op[0] != "equal"]
        changed = [(ours[a:b], theirs[c:d]) for _, a, b, c, d in edits]
        return len(changed) <= 1 and all(
            max(len(old), len(new)) == 1 and not NEGATION.search(" ".join(old + new)) for old, new in changed
        )

    return [
        [row for row in rows if close(folded_words(written(text)), folded_words(written(originals[row])))]
        for text, rows in zip(texts, _matches(texts, originals, VARIANT_OVERLAP), strict=True)
    ]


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


def _matches(texts: Sequence[Text], others: Sequence[Text], overlap: float) -> Iterator[list[int]]:
    """For each text, the others whose Jaccard overlap with it reaches `overlap`."""
    ours, theirs = _term_sets(texts), _term_sets(others)
    by_term, sizes = theirs.T.tocsr(), theirs.getnnz(1)
    for at in range(len(texts)):
        shared = ours[at] @ by_term
        yield shared.indices[shared.data >= overlap * (ours[at].nnz + sizes[shared.indices] - shared.data)].tolist()


def _term_sets(texts: Sequence[Text]) -> csr_matrix:
    def terms(text: Text) -> set[str]:
        premise, words = "" if isinstance(text, str) else text[0], folded_words(written(text))
        return {term + premise for term in [*words, *map(" ".join, pairwise(words))]}

    hasher = FeatureHasher(2**22, input_type="string", alternate_sign=False)
    return hasher.transform([set(), *map(terms, texts)])[1:]  # it refuses an empty list
