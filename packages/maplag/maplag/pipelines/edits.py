"""A rewrite's edits, shown in its essay."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from advcommon.report.blocks import Piece

if TYPE_CHECKING:
    from maplag.rewriting.selection import Rewrite


def marked_edits(new: "Rewrite") -> list[Piece]:
    """Return the essay with only the words that differ marked, not the whole window around them."""
    pieces, position = list[Piece](), 0
    for edit in new.edits:
        pieces += [Piece(new.source.text[position : edit["start"]]), *_marked(edit["before"], edit["after"])]
        position = edit["end"]
    return [*pieces, Piece(new.source.text[position:])]


def _marked(before: str, after: str) -> Iterator[Piece]:
    old, new = before.split(" "), after.split(" ")
    for number, (kind, a, b, c, d) in enumerate(SequenceMatcher(None, old, new, autojunk=False).get_opcodes()):
        space, removed, added = " " * bool(number), " ".join(old[a:b]), " ".join(new[c:d])
        if kind == "equal":
            yield Piece(space + removed)
        else:
            yield from (Piece(space + text, mark) for text, mark in [(removed, "del"), (added, "ins")] if text)
