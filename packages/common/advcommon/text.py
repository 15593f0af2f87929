"""Words and sentences, as character offsets into the untouched text."""

import re
from itertools import pairwise

from sentencex import get_sentence_boundaries

from advcommon.records import Span

WORD = re.compile(r"(?:[^\W\d_]\.){2,}|\d+(?:[.,:]\d+)+|@?\w+(?:['’-]\w+)*")
NEGATION = re.compile(
    r"\b(?:not?|never|none|nothing|nobody|nowhere|neither|nor|without|cannot|hardly|barely|\w+n['’]t"
    r"|(?:do|does|did|is|was|were|are|ca|wo|could|would|should|has|have|had|ai)nt)\b",
    re.IGNORECASE,
)


def word_spans(text: str) -> list[Span]:
    """`don't`, `U.S.`, `3.5` and `@CAPS1` are one word each."""
    return [match.span() for match in WORD.finditer(text)]


def words(text: str) -> list[str]:
    return WORD.findall(text)


def folded_words(text: str) -> list[str]:
    """Words for comparing texts: case and the shape of the apostrophe do not count."""
    return words(text.casefold().replace("’", "'"))


def sentence_spans(text: str, longest: int = 60) -> list[Span]:
    """Sentences without their outer white space. A run-on of over `longest` words is cut into equal parts."""
    spans: list[Span] = []
    for found in get_sentence_boundaries("en", text):
        sentence = text[found["start_index"] : found["end_index"]]
        if not (inner := word_spans(sentence)):
            continue
        parts = -(-len(inner) // longest)
        cuts = [0, *(inner[len(inner) * part // parts][0] for part in range(1, parts)), len(sentence)]
        for start, end in pairwise(cuts):
            piece, offset = sentence[start:end], found["start_index"] + start
            spans.append((offset + len(piece) - len(piece.lstrip()), offset + len(piece.rstrip())))
    return spans


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def splice(text: str, changes: list[tuple[int, int, str]]) -> str:
    """`text` with each (start, end) replaced. Offsets refer to the original, and must not overlap."""
    for start, end, replacement in sorted(changes, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text
