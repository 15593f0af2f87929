"""A labelled row, a set of them, and the parts of a text."""

from dataclasses import dataclass, replace

from advcommon.attribution.words import sides
from advcommon.errors import listing
from advcommon.records import Row, Table, Text


@dataclass(frozen=True)
class Example:
    id: str
    text: Text
    label: str | None
    split: str | None = None
    round: str = ""
    row: Row | None = None


@dataclass(frozen=True)
class Dataset:
    examples: list[Example]
    tables: list[Table]
    notes: list[str]

    @property
    def texts(self) -> list[Text]:
        return [example.text for example in self.examples]

    @property
    def labelled(self) -> list[Example]:
        return [example for example in self.examples if example.label is not None]

    def without_labels(self) -> "Dataset":
        return replace(self, examples=[replace(example, label=None) for example in self.examples])

    @property
    def pairs(self) -> bool:
        return not isinstance(self.examples[0].text, str)

    @property
    def source(self) -> str:
        return listing([table.source for table in self.tables], 3)


def written(text: Text) -> str:
    """The part of an input that is generated or attacked: the text, or the hypothesis."""
    return text if isinstance(text, str) else text[1]


def with_written(text: Text, new: str) -> Text:
    return new if isinstance(text, str) else (text[0], new)


def text_cells(text: Text) -> Row:
    """Return a text as our tables hold it: under `text`, or for a pair under `text` and `pair`."""
    return dict(zip(("text", "pair"), sides(text), strict=False))


def word_count(text: Text) -> int:
    return sum(len(part.split()) for part in sides(text))
