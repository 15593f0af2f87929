"""Keywords and the phrases around them (3.2, equations 1 and 2).

Departures: a keyword is never a tag, a number or a misspelling, and the filler must be able to rewrite its phrase.
Nor, by default, is a phrase taken from inside a quotation, which a rewrite would turn into a misquotation.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest

from advcommon.records import Span
from advcommon.text import folded_words, word_spans
from maplag.config import Phrases
from maplag.rewriting.lexicon import Lexicon

# No fill could bring back a tag, a quotation mark, a bracket or a line break.
IRREPLACEABLE = re.compile(r"[^\w ,'’-]| ['’]|['’] ")
# A mark that follows a word or a stop can only close, so one stray mark does not turn the rest inside out.
QUOTATION = re.compile(r'(?:(?<![\w.!?])"|"(?=\w))[^"\n]{1,500}"|“[^“”\n]{1,500}[”"]')


@dataclass(frozen=True)
class Gap:
    """A phrase to rewrite. `start`, `end` and `sentence` are offsets into `essay`."""

    essay: str
    sentence: Span
    start: int
    end: int
    keyword: str

    @property
    def phrase(self) -> str:
        return self.essay[self.start : self.end]

    def context(self, reach: int | None) -> tuple[str, str]:
        """The sentence's text before and after the phrase, up to `reach` words of each."""
        left, right = self.essay[self.sentence[0] : self.start], self.essay[self.end : self.sentence[1]]
        before, after = word_spans(left), word_spans(right)
        if reach and len(before) > reach:
            left = left[before[-reach][0] :]
        if reach and len(after) > reach:
            right = right[: after[reach - 1][1]]
        return left, right


def window(centre: int, size: int, length: int) -> Span:
    """Equation 2: `size` words around word `centre`, shifted to stay inside a sentence of `length` words."""
    size = min(size, length)
    start = min(max(0, centre - size // 2), length - size)
    return start, start + size


def find_gaps(
    essay: str,
    sentences: list[Span],
    lexicon: Lexicon,
    ratio: float,
    settings: Phrases,
    is_keyword: Callable[[str], bool],
    reach: Callable[[Gap], int | None] = lambda _: None,
) -> list[Gap]:
    """An essay's phrases, best first: the top keyword of each sentence in turn, then each one's second, and so on.

    Where a filler knows its `reach`, phrases in which it can change more words come first, and none needs to be sound.
    """
    tf_idf = {word: count * lexicon.idf(word) for word, count in Counter(folded_words(essay)).items()}
    quotations = [match.span() for match in QUOTATION.finditer(essay)] if settings.keep_quotations else []
    reach_of_window = cache(reach)

    def reach_of(gap: Gap) -> int | None:
        return reach_of_window(replace(gap, keyword=""))  # several keywords share a window

    def in_sentence(sentence: Span) -> list[Gap]:
        spans = [(sentence[0] + start, sentence[0] + end) for start, end in word_spans(essay[slice(*sentence)])]
        words = [essay[start:end].casefold().replace("’", "'") for start, end in spans]
        size = max(1, round(ratio * len(words))) if settings.reach is None else 2 * settings.reach + 1
        windows = []
        for index in sorted(range(len(words)), key=lambda index: -tf_idf.get(words[index], 0)):  # equation 1
            first, last = window(index, size, len(words))
            gap = Gap(essay, sentence, spans[first][0], spans[last - 1][1], essay[slice(*spans[index])])
            if not (words[index][0].isalpha() and is_keyword(words[index])):
                continue
            if reach_of(gap) is None:
                mends = settings.keep_spelling and any(word in lexicon.misspelt for word in words[first:last])
                usable = not (mends or IRREPLACEABLE.search(gap.phrase))
            else:
                usable = bool(reach_of(gap))
            if usable and not any(start < gap.end and gap.start < end for start, end in quotations):
                windows.append((gap, index, range(first, last)))
        gaps, covered = [], set[int]()
        for gap, index, own in sorted(windows, key=lambda each: -(reach_of(each[0]) or 0)):
            if covered.isdisjoint(own if reach_of(gap) else [index]):
                gaps.append(gap)
                covered.update(own)
        return gaps

    in_turn = [gap for rank in zip_longest(*map(in_sentence, sentences)) for gap in rank if gap]
    return sorted(in_turn, key=lambda gap: reach_of(gap) == 1)
