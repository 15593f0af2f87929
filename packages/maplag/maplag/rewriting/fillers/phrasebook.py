"""A book of wordings that mean the same, and the places in a sentence where one may stand for another.

A line lists wordings between `|`. Those after `>` may replace the others, but are too ambiguous to be replaced. `~`
inflects a verb, `%` is an object pronoun and `$` a possessive. A condition after `;` limits the neighbouring words.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise, product

from advcommon.records import Span
from advcommon.text import word_spans
from maplag.rewriting.fillers.inflection import verb_forms

CLASSES = {
    "DET": "a an the this that these those my your his her its our their",
    "SUBJ": "i you he she it we they",
    "OBJ": "me you him her it us them",
    "BE": "am is are was were be been being it's that's i'm they're you're",
}
SLOTS = {"%": "me you him her us them", "$": "my your his her our their"}
BEFORE_NOUNS = frozenset(["a", "an", "the", "my", "your", "his", "its", "our", "their", "no", "any", "every"])
PARTICLES = frozenset(["up", "out", "down", "off", "away", "across", "together"])
LONGEST = 8


@dataclass(frozen=True)
class Condition:
    """The word on one side, where a mark or the sentence's edge is START or END, must be among `words`, or not be."""

    side: str
    words: frozenset[str]
    wanted: bool

    def holds(self, previous: str, following: str) -> bool:
        word = following if self.side == "before" else previous
        participle = "ING" in self.words and word.endswith("ing") and not word.endswith("thing")
        return (word in self.words or participle) == self.wanted


@dataclass(frozen=True)
class Swap:
    """A wording that may replace the characters from `start` to `end`."""

    start: int
    end: int
    text: str


def swaps(essay: str, sentence: Span) -> list[Swap]:
    """Return every replacement that the book allows in this sentence, as offsets into the essay."""
    text, book, found = essay[slice(*sentence)], _book(), dict[Swap, None]()
    spans = word_spans(text)
    words = [text[start:end].casefold().replace("’", "'") for start, end in spans]
    joined = [not text[first[1] : second[0]].strip() for first, second in pairwise(spans)] + [False]
    for first in range(len(words)):
        previous = words[first - 1] if first and joined[first - 1] else "START"
        for last in range(first, min(first + LONGEST, len(words))):
            old, following = text[spans[first][0] : spans[last][1]], words[last + 1] if joined[last] else "END"
            is_name = re.search(r"[A-Z]", re.sub(r"\bI\b", "", old[1:] if first == 0 else old))
            for new, conditions in () if is_name else book.get(" ".join(words[first : last + 1]), ()):
                if all(condition.holds(previous, following) for condition in conditions):
                    cased = new[0].upper() + new[1:] if first == 0 and old[0].isupper() else new
                    cased = re.sub(r"\bI\b", "i", cased) if re.search(r"\bi\b", old) else cased  # the slip stays
                    found[Swap(sentence[0] + spans[first][0], sentence[0] + spans[last][1], cased)] = None
            if not joined[last]:
                break
    return list(found)


def book_text() -> str:
    return (files("maplag") / "samples/phrasebook.txt").read_text("utf-8")


@cache
def _book() -> dict[str, list[tuple[str, tuple[Condition, ...]]]]:
    book = defaultdict(list)
    for line in book_text().splitlines():
        if line and not line.startswith("#"):
            for old, new, conditions in _entries(line):
                book[old.casefold()].append((new, conditions))
    return book


def _entries(line: str) -> Iterator[tuple[str, str, tuple[Condition, ...]]]:
    wordings, *limits = line.split(";")
    mutual, one_way = ([each.strip() for each in part.split("|") if each] for part in wordings.partition(">")[::2])
    stated = tuple(map(_condition, limits))
    forms = range(5) if "~" in wordings else range(1)
    pronouns, possessives = (words.split() if slot in wordings else [""] for slot, words in SLOTS.items())
    for old, new in product(mutual, mutual + one_way):
        if old != new and all(slot in old for slot in SLOTS if slot in new):
            conditions = (*stated, *_implied(old, new))
            for choice in product(forms, pronouns, possessives):
                yield _spelt(old, *choice), _spelt(new, *choice), conditions


def _spelt(wording: str, form: int, pronoun: str, possessive: str) -> str:
    inflected = re.sub(r"(\w+)~", lambda verb: verb_forms(verb[1])[form], wording)
    return inflected.replace("%", pronoun).replace("$", possessive)


def _condition(text: str) -> Condition:
    side, *names = text.replace("not ", "", text.strip().startswith("not ")).split()
    words = (CLASSES.get(name, name if name.isupper() and name != "I" else name.lower()).split() for name in names)
    return Condition(side, frozenset(word for each in words for word in each), not text.strip().startswith("not "))


def _implied(old: str, new: str) -> Iterator[Condition]:
    """Yield what holds for every verb: after `the` it is a noun, and `figure out it` is not English."""
    if "~" in old:
        yield Condition("after", BEFORE_NOUNS, False)
    if "~" in new and new.split()[-1] in PARTICLES:
        yield Condition("before", frozenset(CLASSES["OBJ"].split()), False)
