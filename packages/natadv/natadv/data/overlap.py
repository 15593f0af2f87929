"""Texts that share their words: copies, near-duplicates and one-word variants."""

from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from scipy.sparse import csr_matrix
from sklearn.feature_extraction import FeatureHasher

from advcommon.records import Text
from advcommon.text import NEGATION, folded_words
from natadv.data.examples import written

VARIANT_OVERLAP = 0.4
"""What is left of a four-word text when an inner word changes. In a shorter one, each word carries the label."""


def hashed_ngrams(texts: Sequence[Text], sections: Callable[[Text], list[tuple[str, str]]], bits: int) -> csr_matrix:
    """Return which words and word pairs each text has. `sections` gives its parts, each after its own mark."""

    def terms(text: Text) -> set[str]:
        marked = ((mark, folded_words(part)) for mark, part in sections(text))
        return {f"{mark} {term}" for mark, words in marked for term in [*words, *map(" ".join, pairwise(words))]}

    hasher = FeatureHasher(2**bits, input_type="string", alternate_sign=False)
    return hasher.transform([set(), *map(terms, texts)])[1:]  # it refuses an empty list


def copies(texts: Sequence[Text], originals: Sequence[Text], overlap: float) -> list[bool]:
    """Whether each text shares `overlap` of its words and word pairs with some original (of the same premise)."""
    return [bool(matches) for matches in _matches(texts, originals, overlap)]


def near_duplicates(texts: Sequence[Text], overlap: float) -> list[bool]:
    """Whether each text is nearly the same as an earlier one that is kept."""
    dropped: list[bool] = []
    for index, matches in enumerate(_matches(texts, texts, overlap)):
        dropped.append(any(other < index and not dropped[other] for other in matches))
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


def _matches(texts: Sequence[Text], others: Sequence[Text], overlap: float) -> Iterator[list[int]]:
    """For each text, the others whose Jaccard overlap with it reaches `overlap`."""
    ours, theirs = (hashed_ngrams(each, _under_premise, 22) for each in (texts, others))
    by_term, sizes = theirs.T.tocsr(), theirs.getnnz(1)
    for index in range(len(texts)):
        shared = ours[index] @ by_term
        yield shared.indices[shared.data >= overlap * (ours[index].nnz + sizes[shared.indices] - shared.data)].tolist()


def _under_premise(text: Text) -> list[tuple[str, str]]:
    return [("" if isinstance(text, str) else text[0], written(text))]
