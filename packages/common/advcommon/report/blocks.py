"""The parts of a report. They hold plain values; the template escapes and draws them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from advcommon.records import Row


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
    counts = Counter(zip(gold, predicted, strict=True))
    labels = list(dict.fromkeys([*labels, *predicted]))
    rows = [{"true ↓  predicted →": truth} | {label: counts[truth, label] for label in labels} for truth in labels]
    return Grid(title, rows, shade=True)
