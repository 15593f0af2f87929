"""Blocks to one HTML page that needs no network."""

import math
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from advcommon.report.blocks import Block


def render(command: str, finding: str, notes: Sequence[str], blocks: Sequence[Block]) -> str:
    templates = Environment(
        loader=PackageLoader("advcommon.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters["figure"] = _figure
    parts = [(type(block).__name__, block) for block in blocks]
    return templates.get_template("report.html").render(command=command, finding=finding, notes=notes, parts=parts)


def _figure(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, float):
        return f"{value:z.3f}"
    return f"{value:,}" if type(value) is int else str(value)
