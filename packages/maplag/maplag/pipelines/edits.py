"""A rewrite's edits, shown in its essay."""

from typing import TYPE_CHECKING

from advcommon.report.blocks import Piece

if TYPE_CHECKING:
    from maplag.rewriting.selection import Rewrite


def marked_edits(new: "Rewrite") -> list[Piece]:
    pieces, position = [], 0
    for edit in new.edits:
        pieces += [
            Piece(new.source.text[position : edit["start"]]),
            Piece(edit["before"], "del"),
            Piece(edit["after"], "ins"),
        ]
        position = edit["end"]
    return [*pieces, Piece(new.source.text[position:])]
