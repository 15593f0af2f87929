"""The `maplag` command: each subcommand hands its options to the Python function of the same name."""

from typing import Any

import click

import maplag
from advcommon.cli import column_option, example, group_option, program, shared_options, stack
from maplag.rewriting.fillers import FILLERS
from maplag.scorers import SCORERS

main = program("maplag", "Rewrite scored essays, and train, attack and audit essay scorers.", "maplag augment")

essay_options = stack(
    shared_options,
    click.option(
        "--score-column", multiple=True, metavar="NAME", help="Column of scores; for train, repeat it for traits."
    ),
    column_option("prompt", "prompts"),
    click.option("--prompt", multiple=True, metavar="NAME", help="Use only this prompt's essays; repeatable."),
)
rewriter_option = click.option(
    "--rewriter", metavar="|".join([*FILLERS, "MODEL"]), help="What writes new wordings. [phrase]"
)
pool_option = click.option("--pool/--no-pool", default=None, help="All prompts as one. [if small, on one scale]")
scale_option = click.option("--scale", nargs=3, type=float, metavar="MIN MAX STEP", help="[taken from the data]")
source_option = click.option(
    "--source-text", multiple=True, type=click.Path(), metavar="FILE", help="The prompt or its reading, to flag copies."
)
model_argument = click.argument("model", required=False, metavar="MODEL", type=click.Path())


@main.command(epilog=example("maplag augment --ratio 0.3 --size 0.5 --data essays.xlsx"))
@click.option("--ratio", type=float, help="Share of a sentence's words in the phrase that is rewritten. [0.3]")
@click.option("--size", type=float, help="New essays per original, rare scores first. [0.5]")
@rewriter_option
@pool_option
@essay_options
def augment(**options: Any) -> None:
    """Add label-preserving rewrites to an essay set."""
    maplag.augment(**options)


@main.command(epilog=example("maplag train --data essays.xlsx --out model"))
@click.option("--model", metavar="|".join(SCORERS), help="[best]")
@pool_option
@scale_option
@essay_options
def train(**options: Any) -> None:
    """Train a scorer, for each prompt or for all as one."""
    maplag.train(**options)


@main.command(epilog=example("maplag score model --data new-essays.csv --format xlsx"))
@model_argument
@click.option("--review-share", type=float, metavar="0..1", help="Share of essays to mark for a person. [0.2]")
@source_option
@essay_options
def score(**options: Any) -> None:
    """Score essays with MODEL: a folder from `train`, or python:module:function."""
    maplag.score(**options)


@main.command(epilog=example("maplag explain model --data new-essays.csv"))
@model_argument
@essay_options
def explain(**options: Any) -> None:
    """Show which sentences and plain features raised or lowered the scores that MODEL gives."""
    maplag.explain(**options)


@main.command(
    epilog=example("maplag audit model --data essays.xlsx --rater-columns first second --group-column school")
)
@model_argument
@click.option(
    "--machine-column", multiple=True, metavar="NAME", help="Scores in the file, in place of a MODEL or baseline."
)
@click.option("--baseline", metavar="MODEL", help="Another scorer to compare with.")
@pool_option
@scale_option
@source_option
@click.option("--rater-columns", nargs=2, metavar="A B", help="Two raters' columns, if their names are unusual.")
@group_option()
@rewriter_option
@essay_options
def audit(**options: Any) -> None:
    """Check the agreement, fairness and robustness of MODEL: a folder from `train`, or python:module:function."""
    maplag.audit(**options)


@main.command(epilog=example("maplag study --data essays.xlsx --set 'study.seeds=[0, 1, 2]'"))
@rewriter_option
@essay_options
def study(**options: Any) -> None:
    """Find out what augmentation does for a scorer, with controls."""
    maplag.study(**options)
