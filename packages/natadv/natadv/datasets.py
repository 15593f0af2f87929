"""Classification tables to records, and their split into training, calibration and seed rows."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

import numpy as np

from advcommon.attribution.words import sides
from advcommon.errors import InputError, listing
from advcommon.records import Row, Table, Text
from advcommon.tables import columns
from advcommon.tables.read import Source, read_table
from natadv.config import Config

NLI = {"e": "entailment", "n": "neutral", "c": "contradiction"}
CANDIDATE_COLUMNS = (
    *("id", "source_id", "text", "pair", "keys", "requested", "predicted"),
    *("judged", "judge_confidence", "human", "confirmed", "rejection"),
)
CARVED = {"dev": 0.2, "test": 0.15}
Item = TypeVar("Item")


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

    @property
    def pairs(self) -> bool:
        return not isinstance(self.examples[0].text, str)

    @property
    def source(self) -> str:
        return listing([table.source for table in self.tables], 3)


@dataclass(frozen=True)
class Parts:
    """Each part is in seeded order, so its first rows are a random sample."""

    train: list[Example]
    dev: list[Example]
    test: list[Example]


def load_dataset(sources: Sequence[Source], config: Config, labelled: bool = True, sample: str = "reviews") -> Dataset:
    """Read and check the rows. With no sources, a bundled sample. Unless `labelled`, labels are optional."""
    notes = [] if sources else [f"No data given: using the bundled sample of {sample} (model-written, model-labelled)."]
    wanted = [config.id_column, config.text_column, config.pair_column, config.label_column]
    found = [
        file
        for source in sources or [str(files("natadv") / f"samples/{sample}.csv")]
        for file in _expand(source, config)
    ]
    tables = [_with_roles(read_table(source, wanted), config, labelled) for source in found]
    notes += [note for table in tables for note in table.notes]
    examples: list[Example] = []
    for number, (table, split) in enumerate(zip(tables, _splits_by_name(tables), strict=True), 1):
        read = _examples(table, config, f"{number}-" if len(tables) > 1 else "", split)
        if labelled and (rows := [table.numbers[at] for at, example in enumerate(read) if example.label is None]):
            notes.append(
                f"{table.source}: {len(rows)} of {len(read)} rows lack a label or a text and are left out "
                f"(rows {listing(rows)})."
            )
        if examples and type(read[0].text) is not type(examples[0].text):
            raise InputError(
                f"One of {tables[0].source} and {table.source} holds pairs and the other does not. Pass one kind."
            )
        examples += read
    usual = columns.one_spelling(example.label for example in examples if example.label)
    examples = [e if not e.label or usual[e.label] == e.label else replace(e, label=usual[e.label]) for e in examples]
    dataset = Dataset(examples, tables, notes)
    if labelled and not dataset.labelled:
        raise InputError(f"{dataset.source} has no labels. Fill them in, or pass --label-column.")
    return dataset


def _expand(source: Source, config: Config) -> list[Source]:
    if not isinstance(source, str | Path) or not config.files or not Path(source).is_dir():
        return [source]
    if not (found := sorted(Path(source).glob(config.files))):
        raise InputError(f"{source} holds no files that match '{config.files}'. Name the files with --data.")
    return list(found)


def _splits_by_name(tables: Sequence[Table]) -> list[str | None]:
    """Among several files, a name may say `test` or `dev`. Dev files are unsplit where no other could train."""
    words = [re.split(r"[\W_]", Path(table.source).name.casefold()) for table in tables]
    said = [set(map(columns.SPLITS.get, name)) for name in words]
    named = ["test" if "test" in splits else "dev" if "dev" in splits else None for splits in said]
    return [None if len(tables) == 1 or (split == "dev" and None not in named) else split for split in named]


def _with_roles(table: Table, config: Config, labelled: bool) -> Table:
    """Column flags describe the user's own files. In ours they count only if they name one of our columns."""
    given = {role: getattr(config, f"{role}_column") for role in ("id", "text", "pair", "label", "split")}
    if set(CANDIDATE_COLUMNS) <= set(table.columns):
        own = {role: role if role in table.columns else None for role in given}
        given = {role: name if name in CANDIDATE_COLUMNS else own[role] for role, name in given.items()}
    if any(columns.texts(table, columns.find(table, "pair", given["pair"]))):
        given["text"] = columns.require(table, "premise", given["text"])
    else:
        del given["pair"]
    return replace(table, roles=columns.find_roles(table, given | {"round": None}, ("text", *["label"] * labelled)))


def _examples(table: Table, config: Config, prefix: str, split: str | None) -> list[Example]:
    roles, pair = table.roles, table.roles.get("pair")
    first = columns.texts(table, roles["text"])
    texts: Sequence[Text] = list(zip(first, columns.texts(table, pair), strict=True)) if pair else first
    labels = _labels(columns.labels(table, roles.get("label")), bool(pair), config)
    labels = [label if written(text).strip() else None for label, text in zip(labels, texts, strict=True)]
    splits = [own or split for own in columns.splits(table, roles.get("split"))]
    path = Path(table.source)
    by_folder = path.parent.name[1:] if re.fullmatch(r"R\d", path.parent.name) else ""
    rounds = [name or by_folder for name in columns.names(table, roles.get("round"))]
    ids = columns.ids(table, roles.get("id"), prefix)
    return [Example(*fields) for fields in zip(ids, texts, labels, splits, rounds, table.rows, strict=True)]


def _labels(cells: list[str], pairs: bool, config: Config) -> list[str | None]:
    """`-` marks an unlabelled row. So does `-1` alone, beside named labels or in pairs, unless it is mapped."""
    present, missing = {cell.casefold() for cell in cells}, columns.MISSING - {"none"}
    signed = (
        not pairs and present - missing != {"-1"} and all(re.fullmatch(r"[+-]?\d+", cell) for cell in present - missing)
    )
    signed &= not config.label_map or "0" not in present  # a map of 0 and 1 that leaves -1 out says that it is no label
    missing = (missing if signed else missing | {"-1"}) - {*map(str.casefold, config.label_map)}
    missing |= {label.casefold() for label in config.unlabelled}
    short = NLI if pairs and present - missing <= set(NLI) else {}
    return [None if cell.casefold() in missing else short.get(cell.casefold(), cell) for cell in cells]


def written(text: Text) -> str:
    """The part of an input that is generated or attacked: the text, or the hypothesis."""
    return text if isinstance(text, str) else text[1]


def with_written(text: Text, new: str) -> Text:
    return new if isinstance(text, str) else (text[0], new)


def word_count(text: Text) -> int:
    return sum(len(part.split()) for part in sides(text))


def shuffled(items: Sequence[Item], seed: int) -> list[Item]:
    return [items[at] for at in np.random.default_rng(seed).permutation(len(items))]


def short_first(examples: Sequence[Example], limit: int | None) -> list[Example]:
    """Rows within the word limit, in their own order, then the longer ones from the shortest up."""
    return sorted(examples, key=lambda example: max(limit, word_count(example.text)) if limit else 0)


def partition(examples: Sequence[Example], seed: int, needs: Sequence[str] = ("dev", "test")) -> Parts:
    """The data's own splits. A needed one that it lacks is carved out of train, keeping equal texts together."""
    absent = [part for part in needs if all(example.split != part for example in examples)]
    parts: dict[str, list[Example]] = {"train": [], "dev": [], "test": []}
    for example in shuffled(examples, seed):
        part = example.split or "train"
        if part == "train":
            lead = example.text if isinstance(example.text, str) else example.text[0]
            draw = zlib.crc32(f"{seed} {lead.casefold().strip()}".encode()) / 2**32
            bounds = zip(absent, np.cumsum([CARVED[name] for name in absent]), strict=True)
            part = next((name for name, bound in bounds if draw < bound), "train")
        parts[part].append(example)
    return Parts(**parts)
