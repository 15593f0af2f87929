"""Which words differ between two wordings."""

from difflib import SequenceMatcher
from functools import lru_cache

from advcommon.text import folded_words

ARTICLES = ("a", "an", "the")


def differences(old: str, new: str) -> list[tuple[list[str], list[str]]]:
    """Return each run of words that was removed, with the run that took its place. Articles do not count."""
    before, after = ([word for word in folded_words(text) if word not in ARTICLES] for text in (old, new))
    steps = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return [(before[a:b], after[c:d]) for kind, a, b, c, d in steps if kind != "equal"]


@lru_cache(maxsize=4096)
def words_changed(old: str, new: str) -> int:
    """Return how many words were replaced, added or dropped."""
    return sum(max(map(len, pair)) for pair in differences(old, new))
