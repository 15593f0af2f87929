"""The raters' scores and the subgroups that an audit reports on."""

from dataclasses import dataclass

from advcommon.errors import InputError
from advcommon.records import Table
from advcommon.tables import columns
from maplag.config import Config
from maplag.essays import EssaySet

USUAL_RATERS = [
    ("rater1domain1", "rater2domain1"),
    ("rater1", "rater2"),
    ("rater1score", "rater2score"),
    ("sc1", "sc2"),
]


@dataclass(frozen=True)
class Annotations:
    """In the order of the essays: both raters' scores, if there are any, and the values of each group column."""

    raters: list[tuple[float | None, float | None]] | None
    groups: dict[str, list[str]]


def read_annotations(given: EssaySet, config: Config) -> Annotations:
    if len(config.rater_columns) not in (0, 2):
        raise InputError("--rater-columns takes the names of two columns.")
    raters: dict[tuple[str, int], tuple[float | None, float | None]] = {}
    groups: dict[str, dict[tuple[str, int], str]] = {name: {} for name in config.group_column}
    for table in given.tables:
        places = [(table.digest, at) for at in range(len(table.rows))]
        if names := [columns.named(table, name, "--rater-columns") for name in config.rater_columns or _usual(table)]:
            first, second = (columns.numbers(table, name) for name in names)
            raters |= zip(places, zip(first, second, strict=True), strict=True)
        for name, values in groups.items():
            values |= zip(places, columns.names(table, columns.named(table, name, "--group-column")), strict=True)
    spellings = {name: columns.one_spelling(values.values()) for name, values in groups.items()}
    return Annotations(
        [raters.get(essay.place, (None, None)) for essay in given.essays] if raters else None,
        {
            name: [spellings[name][values[essay.place]] or "(none)" for essay in given.essays]
            for name, values in groups.items()
        },
    )


def _usual(table: Table) -> tuple[str, ...]:
    present = {columns.fold(column) for column in table.columns}
    return next((pair for pair in USUAL_RATERS if set(pair) <= present), ())
