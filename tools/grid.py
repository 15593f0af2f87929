"""Run a grid from `experiments/`, for either package, as nested MLflow runs. Finished work is reused from the cache."""

from importlib import import_module
from itertools import product
from pathlib import Path
from string import Template
from typing import Any

import click
from pydantic import ValidationError

from advcommon.config import Settings, read_yaml
from advcommon.errors import GateFailed, InputError
from advcommon.records import Row
from advcommon.tables.write import write_table
from advcommon.tracking import tracked


class Step(Settings):
    """`command` is as typed ("natadv generate"), and `options` are its Python arguments.

    Text in them may use `$data`, any name that the grid varies, and the name of an earlier step for its folder.
    `table` names an output table whose rows are the results; otherwise they are the run's figures.
    `rows` is `table.column`: later steps get that output table, labelled by that column, as `$STEP_rows`.
    """

    command: str
    options: dict[str, Any] = {}  # noqa: RUF012
    table: str | None = None
    rows: str | None = None


class Grid(Settings):
    vary: dict[str, list[Any]] = {}  # noqa: RUF012
    steps: dict[str, Step]


def fill(value: Any, names: dict[str, Any]) -> Any:
    """Put values in for `$name`. A value that is only `$name` keeps its type."""
    if isinstance(value, dict):
        return {key: fill(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, names) for item in value]
    if not isinstance(value, str):
        return value
    return names[value[1:]] if value.startswith("$") and value[1:] in names else Template(value).substitute(names)


def run_grid(path: Path, data: Path, out: Path) -> list[Row]:
    """Every step for every combination. A varied mapping sets several names at once."""
    grid, rows = Grid.model_validate(read_yaml(path)), []
    with tracked(next(iter(grid.steps.values())).command.split()[0], f"grid {path.stem}"):
        for values in product(*grid.vary.values()):
            names, shown = dict[str, Any](data=str(data)), {}
            for name, value in zip(grid.vary, values, strict=True):
                names |= value if isinstance(value, dict) else {name: value}
                shown[name] = names[name]
            for name, step in grid.steps.items():
                package, _, verb = step.command.partition(" ")
                if package not in ("maplag", "natadv"):
                    raise InputError(f"{path}: step '{name}' must run a maplag or natadv command.")
                try:
                    result = getattr(import_module(package), verb.replace(" ", "_"))(**fill(step.options, names))
                except GateFailed as missed:
                    result = missed.result
                names[name] = str(result.folder)
                if step.rows:
                    table, column = fill(step.rows, names).split(".")
                    names[f"{name}_rows"] = result.tables[table].assign(label=result.tables[table][column])
                found = (
                    result.tables[step.table].to_dict("records")
                    if step.table
                    else [result.metrics | {f"count.{k}": n for k, n in result.counts.items()}]
                )
                rows += [shown | {"step": name} | {k: _rounded(v) for k, v in row.items()} for row in found]
                write_table(out, rows)
    return rows


def _rounded(value: Any) -> Any:
    return (None if value != value else round(value, 4)) if isinstance(value, float) else value


@click.command()
@click.argument("grid", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--data",
    type=click.Path(resolve_path=True, path_type=Path),
    default="data",
    help="The folder that `$data` stands for.",
)
def main(grid: Path, data: Path) -> None:
    """Run GRID, and write its results to `results/` beside it."""
    (out := grid.parent / "results" / f"{grid.stem}.csv").parent.mkdir(exist_ok=True)
    try:
        click.echo(f"Wrote {len(run_grid(grid, data, out))} rows to {out}")
    except (InputError, ValidationError) as error:
        raise click.UsageError(str(error)) from error


if __name__ == "__main__":
    main()
