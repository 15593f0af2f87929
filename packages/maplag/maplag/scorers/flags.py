"""Responses that cannot be scored, told from their text alone: blank, too short, gibberish, repetitive or not English.

The limits were chosen on ASAP prompts 2, 4, 5, 6 and 8, well clear of their weakest essays.
"""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

from advcommon.text import folded_words, words
from maplag.scorers.repeats import without_repeats

BLANK, TOO_SHORT, GIBBERISH, REPETITIVE = "blank", "too short", "gibberish", "repetitive"
NOT_ENGLISH, OFF_TOPIC = "not English", "off topic"
COPIED = "copies the prompt"
COPIED_RUN, COPIED_SHARE = 5, 0.8
"""A response is a copy if this share of its words are in runs of five that the prompt has. Quoting is not."""
SHORT_SHARE = 0.1
"""A response is too short under this share of a typical one's words."""
FEWEST_LETTERS = 20
PLAINLY_ENGLISH, HARDLY_ENGLISH = 0.85, 0.45
"""Shares of a text's letters that are in English words."""
COMMON, FEWEST_COMMON, LIST_WORDS = 1e-3, 0.1, 25
"""The hundred commonest words make up half of English prose, however badly spelt. A list of random words has few."""
SHORT_WORD = 1e-4
"""Nearly any two letters are some abbreviation, so such a word counts only from this frequency."""


def text_flags(text: str, fewest_words: float) -> list[str]:
    """Return the reasons why this response cannot be scored, if any."""
    found = folded_words(text)
    if not found:
        return [BLANK]
    language = _language_flag([word for word in found if not word.startswith("@")])
    short = bool(len(found) < fewest_words) and language != NOT_ENGLISH  # some scripts leave no spaces between words
    return [*filter(None, [language]), *[TOO_SHORT] * short, *[REPETITIVE] * _is_repetitive(text, found)]


def copies(text: str, sources: tuple[str, ...]) -> bool:
    found, runs = folded_words(text), _runs(sources)
    starts = [start for start in range(len(found)) if tuple(found[start : start + COPIED_RUN]) in runs]
    return bool(starts) and len({start + n for start in starts for n in range(COPIED_RUN)}) >= COPIED_SHARE * len(found)


@lru_cache(maxsize=4)
def _runs(sources: tuple[str, ...]) -> set[tuple[str, ...]]:
    each = map(folded_words, sources)
    return {tuple(own[start : start + COPIED_RUN]) for own in each for start in range(len(own) - COPIED_RUN + 1)}


def _is_repetitive(text: str, found: Sequence[str]) -> bool:
    """Whether it is a few words over and over, or its passages said three times or more."""
    if len(found) >= 6 and len(set(found)) < len(found) ** 0.5:
        return True
    return len(set(found)) < 0.4 * len(found) and len(words(without_repeats(text))) < 0.4 * len(found)


def _language_flag(found: Sequence[str]) -> str | None:
    if sum(map(len, found)) < FEWEST_LETTERS:
        return None
    english = _known_share(found, "en")
    if english < PLAINLY_ENGLISH and _is_foreign(found, english):
        return NOT_ENGLISH
    common = sum(_frequencies("en").get(word, 0) >= COMMON for word in found) / len(found)
    is_list = len(found) >= LIST_WORDS and common < FEWEST_COMMON
    return GIBBERISH if is_list or (english < HARDLY_ENGLISH and common < 2 * FEWEST_COMMON) else None


def _is_foreign(found: Sequence[str], english: float) -> bool:
    """An identifier names some language for any text, so that language's words must bear it out."""
    import py3langid

    text = " ".join(found)
    if (language := py3langid.classify(text)[0]) == "en":
        return False
    other_script = sum(ord(letter) > 0x36F for letter in text) > len(text) / 2
    return other_script or _known_share(found, {"no": "nb", "tl": "fil"}.get(language, language)) > max(english, 0.6)


def _known_share(found: Sequence[str], language: str) -> float:
    frequencies = _frequencies(language)
    known = [word for word in found if frequencies.get(word, 0) > (0 if len(word) > 2 else SHORT_WORD)]
    return sum(map(len, known)) / sum(map(len, found))


@cache
def _frequencies(language: str) -> Mapping[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict(language, "small") if language in wordfreq.available_languages("small") else {}
