"""The parts of a report. They hold plain values; the template escapes and draws them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from advcommon.records import Row

MATRIX_LABELS, CONFUSIONS_SHOWN = 15, 30


@dataclass(frozen=True)
class Block:
    title: str
    caption: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class Grid(Block):
    """A table. With `shade`, counts are shaded by size, as in a confusion matrix."""

    rows: Sequence[Row]
    shade: bool = False


@dataclass(frozen=True)
class Bars(Block):
    """Horizontal bars: for each series, a value per category."""

    series: Mapping[str, Mapping[str, float]]

    @property
    def categories(self) -> list[str]:
        return list(dict.fromkeys(category for values in self.series.values() for category in values))

    @property
    def largest(self) -> float:
        return max((abs(value) for values in self.series.values() for value in values.values()), default=0) or 1


@dataclass(frozen=True)
class Lines(Block):
    """A line chart: for each series, a value per share from 0 to 1. `across` and `up` name the axes."""

    series: Mapping[str, Mapping[float, float]]
    across: str
    up: str


@dataclass(frozen=True)
class Link:
    """A cell of a table that leads to the group of passages with this name."""

    text: str
    group: str


@dataclass(frozen=True)
class NextStep:
    """What the reader should do next, and the command that does it."""

    why: str
    command: str


@dataclass(frozen=True)
class Piece:
    """A run of text: plain, `del` (removed), `ins` (added), or `weight` (shaded by a weight from -1 to 1)."""

    text: str
    kind: str = "plain"
    weight: float = 0


@dataclass(frozen=True)
class Passage:
    heading: str
    pieces: Sequence[Piece]


@dataclass(frozen=True)
class Passages(Block):
    """Searchable texts in named groups. With `hidden`, each text stays closed until it is clicked."""

    groups: Mapping[str, Sequence[Passage]]
    hidden: bool = False


def confusion(title: str, gold: Sequence[str], predicted: Sequence[str], labels: Sequence[str]) -> Grid:
    """Return the whole matrix, or with many labels its commonest mistakes."""
    counts = Counter(zip(gold, predicted, strict=True))
    labels = list(dict.fromkeys([*labels, *predicted]))
    if len(labels) > MATRIX_LABELS:
        wrong = [{"true": a, "predicted": b, "rows": count} for (a, b), count in counts.most_common() if a != b]
        return Grid(title, wrong[:CONFUSIONS_SHOWN], caption="The commonest mistakes.")
    rows = [{"true ↓  predicted →": truth} | {label: counts[truth, label] for label in labels} for truth in labels]
    return Grid(title, rows, shade=True)


def with_interval(value: float | None, low: float | None, high: float | None, style: str = ".3f") -> str:
    """Return a figure and its interval as a reader sees them, such as `0.712 (0.680 to 0.741)`.

    An interval of no width is left out: it comes from rows that never differed, and would read as certainty.
    """
    if value is None or math.isnan(value):
        return "–"
    style = style.replace(".", "z.")  # no negative zero
    bounds = "" if low is None or high is None or not low < high else f" ({low:{style}} to {high:{style}})"
    return f"{value:{style}}{bounds}"


def interval_of(row: Row, name: str, style: str = ".3f") -> str:
    """Return `with_interval` of a row's cells `name`, `name_low` and `name_high`."""
    return with_interval(row.get(name), row.get(f"{name}_low"), row.get(f"{name}_high"), style)
