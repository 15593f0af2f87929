"""The table, figures and page of `maplag train`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from advcommon.records import Row
from advcommon.report.blocks import Grid, Lines, NextStep, interval_of, with_interval
from advcommon.runs import Run
from maplag.data.essays import of_prompt
from maplag.scorers.manifest import Entry

ENOUGH_ESSAYS = 200
Curves = Mapping[str, Mapping[Any, float]]


def note_weaknesses(run: Run, entry: Entry, prompt: str) -> None:
    if entry.waived:
        looks = " or ".join(entry.waived)
        run.note(f"Many essays that raters credited{of_prompt(prompt)} look {looks}, so this scorer never flags that.")
    note_few_essays(run, entry, prompt)


def note_few_essays(run: Run, entry: Entry, prompt: str) -> None:
    if len(entry.seen) < ENOUGH_ESSAYS:
        run.note(
            f"The scorer learnt from only {len(entry.seen)} essays{of_prompt(prompt)}. With under {ENOUGH_ESSAYS}, "
            "its scores and its own figures are too uncertain to decide anything about a student."
        )


def review_chart(curves: Curves, where: str = "") -> Lines:
    series = {name: {float(share): value for share, value in curve.items()} for name, curve in curves.items()}
    caption = "Agreement if a person's score replaces the machine's on a share of essays that it had not learnt from."
    return Lines(f"What review buys{where}", series, "Share of essays reviewed", "QWK", caption=caption)


def report_training(run: Run, rows: Sequence[Row], splits: Sequence[Row], curves: Mapping[str, Curves]) -> None:
    """`rows` has one for each prompt and trait. The figures are of the first trait."""
    run.table("results", rows)
    run.table("splits", splits)
    firsts = [row for row in rows if row["trait"] == rows[0]["trait"]] if len(rows) > len(curves) else rows
    run.counts |= {"prompts": len(firsts)} | {
        part: sum(row.get(part, 0) for row in firsts) for part in ("train", "test")
    }
    for name in ("validation_qwk", "new_prompt_qwk", "test_qwk", "test_exact", "test_macro_error", "test_coverage"):
        if values := [row[name] for row in firsts if row.get(name) is not None]:
            run.metrics[name] = float(np.mean(values))
    if "test_qwk" not in run.metrics:
        finding = f"QWK is {run.metrics['validation_qwk']:.3f} in validation; there is no test figure."
    else:
        figure = _test_qwk(firsts[0]) if len(firsts) == 1 else f"{run.metrics['test_qwk']:.3f} on average"
        finding = f"On {run.counts['test']:,} held-out essays, the scorer agrees with people at a QWK of {figure}."
    if "new_prompt_qwk" in run.metrics:
        finding += (
            f" In validation it is {run.metrics['validation_qwk']:.3f}, and {run.metrics['new_prompt_qwk']:.3f} with "
            "whole prompts left out."
        )
    shown = [
        {
            "Score": row["trait"] + of_prompt(row["prompt"]) * (len(firsts) > 1),
            "Test QWK (95% interval)": _test_qwk(row),
        }
        | {"Exactly right": with_interval(row.get("test_exact"), None, None, ".0%")}
        | {"Within the score's 90% interval": with_interval(row.get("test_coverage"), None, None, ".0%")}
        | {"Validation QWK": row["validation_qwk"], "On a new prompt": row.get("new_prompt_qwk")}
        for row in rows
    ]
    caption = (
        "Test essays took no part in training. Validation essays were each scored by a model that had not seen them."
    )
    audit = run.command_line("audit", run.output(), data=...)
    run.report(
        finding,
        [
            Grid("Agreement with people", shown, caption=caption),
            *(review_chart(c, where) for where, c in curves.items()),
        ],
        NextStep("Check its fairness, and whether it can be gamed. Add --group-column for each subgroup.", audit),
    )


def _test_qwk(row: Row) -> str:
    return interval_of(row, "test_qwk")
