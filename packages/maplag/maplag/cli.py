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
    column_option("score", "scores"),
    column_option("prompt", "prompts"),
    click.option("--prompt", multiple=True, metavar="NAME", help="Use only this prompt's essays; repeatable."),
)
rewriter_option = click.option(
    "--rewriter", metavar="|".join([*FILLERS, "MODEL"]), help="What writes new wordings. [phrase]"
)
model_argument = click.argument("model", required=False, metavar="MODEL", type=click.Path())


@main.command(epilog=example("maplag augment --ratio 0.3 --size 0.5 --data essays.xlsx"))
@click.option("--ratio", type=float, help="Share of a sentence's words in the phrase that is rewritten. [0.3]")
@click.option("--size", type=float, help="New essays per original, rare scores first. [0.5]")
@rewriter_option
@essay_options
def augment(**options: Any) -> None:
    """Add label-preserving rewrites to an essay set."""
    maplag.augment(**options)


@main.command(epilog=example("maplag train --data essays.xlsx --out model"))
@click.option("--model", metavar="|".join(SCORERS), help="[best]")
@essay_options
def train(**options: Any) -> None:
    """Train a scorer for each prompt."""
    maplag.train(**options)


@main.command(epilog=example("maplag score model --data new-essays.csv --format xlsx"))
@model_argument
@essay_options
def score(**options: Any) -> None:
    """Score essays with MODEL: a folder from `train`, or python:module:function."""
    maplag.score(**options)


@main.command(
    epilog=example("maplag audit model --data essays.xlsx --rater-columns first second --group-column school")
)
@model_argument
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
