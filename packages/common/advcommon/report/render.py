"""Blocks to one HTML page that needs no network."""

import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from advcommon.report.blocks import Block, Grid, Lines, Link, NextStep
from advcommon.report.terms import first_uses


def render(
    command: str,
    finding: str,
    about: Mapping[str, str],
    notes: Sequence[str],
    blocks: Sequence[Block],
    next_step: NextStep,
) -> str:
    templates = Environment(
        loader=PackageLoader("advcommon.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"figure": _figure, "prose": _prose, "anchor": _anchor}
    defined = set[str]()
    terms = first_uses(" ".join([finding, *notes]), defined)
    parts = [(type(block).__name__, block, first_uses(_own_words(block), defined)) for block in blocks]
    return templates.get_template("report.html").render(
        command=command, finding=finding, terms=terms, about=about, notes=notes, parts=parts, next_step=next_step
    )


def _own_words(block: Block) -> str:
    cells = [f"{name} {cell}" for row in block.rows for name, cell in row.items()] if isinstance(block, Grid) else []
    return " ".join([block.title, block.caption, *cells, block.up if isinstance(block, Lines) else ""])


def _figure(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, Link):
        return Markup('<a href="#{}">{}</a>').format(_anchor(value.group), value.text)
    if isinstance(value, float):
        return f"{value:z.3f}"
    return f"{value:,}" if type(value) is int else str(value)


def _prose(text: str) -> Markup:
    """Return a message with what it has in backticks, which is something to type, set as code."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else escape(part) for n, part in parts)


def _anchor(group: str) -> str:
    return f"group-{zlib.crc32(group.encode()):x}"
