"""The raters' and machines' scores, and the subgroups, that an audit reports on."""

from dataclasses import dataclass

from advcommon.errors import InputError
from advcommon.records import Table
from advcommon.tables import columns
from maplag.config import Config
from maplag.data.essays import EssaySet

Place = tuple[str, int]
USUAL_RATERS = [
    ("rater1domain1", "rater2domain1"),
    ("rater1", "rater2"),
    ("rater1score", "rater2score"),
    ("sc1", "sc2"),
]


@dataclass(frozen=True)
class Annotations:
    """By each essay's place: both raters' scores, if there are any, each group column, and each machine's score."""

    raters: dict[Place, tuple[float | None, float | None]]
    groups: dict[str, dict[Place, str]]
    machines: list[dict[Place, float | None]]


def read_annotations(given: EssaySet, config: Config) -> Annotations:
    if len(config.rater_columns) not in (0, 2):
        raise InputError("--rater-columns takes the names of two columns.")
    raters: dict[Place, tuple[float | None, float | None]] = {}
    groups: dict[str, dict[Place, str]] = {name: {} for name in config.group_column}
    machines = [dict[Place, float | None]() for _ in config.machine_column]
    for table in given.tables:
        places = [(table.digest, index) for index in range(len(table.rows))]
        if names := [columns.named(table, name, "--rater-columns") for name in config.rater_columns or _usual(table)]:
            first, second = (columns.numbers(table, name) for name in names)
            raters |= zip(places, zip(first, second, strict=True), strict=True)
        for name, scores in zip(config.machine_column, machines, strict=True):
            if (column := columns.named(table, name, "--machine-column")) == table.roles["score"]:
                raise InputError(f"'{column}' cannot be both the machine's and the human score. Pass --score-column.")
            scores |= zip(places, columns.numbers(table, column), strict=True)
        for name, values in groups.items():
            values |= zip(places, columns.names(table, columns.named(table, name, "--group-column")), strict=True)
    for name, values in groups.items():
        usual = columns.one_spelling(values.values())
        groups[name] = {place: usual[value] or "(none)" for place, value in values.items()}
    return Annotations(
        {essay.place: raters.get(essay.place, (None, None)) for essay in given.essays if raters}, groups, machines
    )


def _usual(table: Table) -> tuple[str, ...]:
    present = {columns.fold(column) for column in table.columns}
    return next((pair for pair in USUAL_RATERS if set(pair) <= present), ())
