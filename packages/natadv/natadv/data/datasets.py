"""Classification tables to records."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from advcommon.errors import InputError, listing
from advcommon.records import Table, Text
from advcommon.tables import columns
from advcommon.tables.read import Source, read_table
from natadv.config import Config
from natadv.data.examples import Dataset, Example, written

NLI = {"e": "entailment", "n": "neutral", "c": "contradiction"}
CANDIDATE_COLUMNS = (
    *("id", "source_id", "text", "pair", "keys", "requested", "predicted"),
    *("judged", "judge_confidence", "human", "confirmed", "rejection"),
)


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
        rows = [table.numbers[index] for index, example in enumerate(read) if example.label is None]
        if rows and (labelled or len(rows) < len(read)):
            notes.append(
                f"{table.source}: {len(rows)} of {len(read)} rows lack a label or a text, and count as unlabelled "
                f"(rows {listing(rows)})."
            )
        check_same_kind([(tables[0].source, examples or read), (table.source, read)])
        examples += read
    usual = columns.one_spelling(example.label for example in examples if example.label)
    examples = [e if not e.label or usual[e.label] == e.label else replace(e, label=usual[e.label]) for e in examples]
    dataset = Dataset(examples, tables, notes)
    if labelled and not dataset.labelled:
        raise InputError(f"{dataset.source} has no labels. Fill them in, or pass --label-column.")
    return dataset


def check_same_kind(sources: Iterable[tuple[str, Sequence[Example]]]) -> None:
    """Refuse a mix of pairs and single texts among the rows of these files."""
    kinds = {isinstance(examples[0].text, str): source for source, examples in sources}
    if len(kinds) > 1:
        raise InputError(f"{kinds[False]} holds pairs and {kinds[True]} does not. Pass one kind.")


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
