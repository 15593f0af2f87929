"""The `natadv` command: each subcommand hands its options to the Python function of the same name."""

from typing import Any

import click

import natadv
from advcommon.cli import column_option, example, group_option, program, shared_options, stack
from natadv.generators import GENERATORS
from natadv.verification.judges import JUDGES

main = program(
    "natadv", "Find natural text that a classifier gets wrong, confirm it, and fix the model.", "natadv generate"
)

table_options = stack(shared_options, column_option("pair", "hypotheses"), column_option("label", "labels"))
task_options = stack(
    click.option(
        "--target",
        metavar="MODEL",
        help="The model under test: hub name, folder, python:module:function or chat:MODEL@URL.",
    ),
    click.option(
        "--label-map", multiple=True, metavar="DATA=MODEL", help="Match a data label to a model's; repeatable."
    ),
    table_options,
)
judge_option = click.option(
    "--judge", multiple=True, metavar="MODEL", help=f"A model, or {', '.join(JUDGES)}; repeatable. [the best]"
)
attribution_option = click.option("--attribution", type=click.Choice(["ig", "lime"]), help="[ig; lime for a function]")


def files_option(name: str, purpose: str) -> Any:
    return click.option(name, multiple=True, type=click.Path(), metavar="FILE", help=f"{purpose}; repeatable.")


@main.command(epilog=example("natadv explain --data reviews.csv --target ./my-model"))
@attribution_option
@task_options
def explain(**options: Any) -> None:
    """Find the words that the target leans on in each text."""
    natadv.explain(**options)


@main.command(epilog=example("natadv generate --count 600 --data reviews.csv --target ./my-model"))
@click.option("--count", type=int, help="Candidates to make. [300]")
@click.option(
    "--method", metavar="|".join(["natadv", *GENERATORS]), help="natadv is whichever --generator picks. [natadv]"
)
@click.option(
    "--generator", metavar="auto|tuned|prompted|MODEL", help="The paper's tuned one, or a prompted one. [auto]"
)
@attribution_option
@judge_option
@task_options
def generate(**options: Any) -> None:
    """Write texts that the target may get wrong, and confirm those that it does."""
    natadv.generate(**options)


@main.command(epilog=example("natadv verify --data logs.csv --target ./my-model"))
@files_option("--calibration", "Optional labelled rows that fit and measure the judges")
@judge_option
@task_options
def verify(**options: Any) -> None:
    """Find the failures among texts from any source, with or without labels."""
    natadv.verify(**options)


@main.command(epilog=example("natadv evaluate --data failures.jsonl --target ./new-model --fail-under 0.8"))
@click.option("--fail-under", type=float, metavar="0..1", help="Exit with status 1 if accuracy is lower.")
@click.option("--baseline", metavar="MODEL", help="An earlier model: count the rows that were fixed and broken.")
@click.option("--fail-if-worse", is_flag=True, default=None, help="Exit with status 1 if clearly worse than that.")
@group_option()
@task_options
def evaluate(**options: Any) -> None:
    """Run a model on saved failures or a test suite."""
    natadv.evaluate(**options)


@main.command(epilog=example("natadv harden --data failures.jsonl --replay train.csv --target ./my-model --out fixed"))
@files_option("--replay", "Original training rows to mix in")
@files_option("--test", "Held-out rows for the comparison")
@task_options
def harden(**options: Any) -> None:
    """Fine-tune the target on failures, and compare before and after."""
    natadv.harden(**options)


@main.group(epilog=example("natadv review export --data candidates.jsonl"))
def review() -> None:
    """Have people label candidates, blind."""


@review.command("export", epilog=example("natadv review export --data candidates.jsonl --out review"))
@table_options
def review_export(**options: Any) -> None:
    """Write a shuffled workbook that hides every model's opinion."""
    natadv.review_export(**options)


@review.command("import", epilog=example("natadv review import first.xlsx second.xlsx --data candidates.jsonl"))
@click.argument("workbooks", nargs=-1, type=click.Path())
@table_options
def review_import(**options: Any) -> None:
    """Merge reviewers' workbooks into the candidates. People's labels override the judge's."""
    natadv.review_import(**options)
