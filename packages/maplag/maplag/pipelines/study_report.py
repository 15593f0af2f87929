"""The table, figures and page of `maplag study`."""

from collections.abc import Iterator, Sequence

from advcommon.records import Row
from advcommon.report.blocks import Grid
from advcommon.runs import Run

KEY = ("prompt", "model", "ratio", "size")
VIEWS = {
    "The paper's three columns, and the control that it lacks": {
        "clean_on_clean": "no attack",
        "clean_on_attacked": "with attack",
        "augmented_on_attacked": "with augmentation",
        "copies_on_copies": "copies only",
        "length_only": "length only",
    },
    "All four cells": ["clean_on_clean", "clean_on_attacked", "augmented_on_clean", "augmented_on_attacked"],
    "Augmented minus copies-only, on clean essays": [
        f"{m}_over_copies{end}" for m in ("qwk", "rare_error") for end in ("", "_low", "_high")
    ],
    "Augmented minus clean, on clean essays": [
        f"{m}_over_clean{end}" for m in ("qwk", "rare_error") for end in ("", "_low", "_high")
    ],
    "Error over score levels": [
        f"{name}_{m}_error" for m in ("macro", "rare") for name in ("clean", "augmented", "copies")
    ],
    "Shift under rewrites, as a share of the scale": [f"{name}_shift" for name in ("clean", "augmented", "copies")],
    "Shift on the essays that were attacked afresh": [
        f"{name}_{kind}_shift" for kind in ("untargeted", "targeted") for name in ("clean", "augmented", "copies")
    ],
}


def report_study(run: Run, rows: Sequence[Row]) -> None:
    run.table("cells", rows)
    run.counts["cells"] = len(rows)
    run.metrics |= run.table_means(
        "cells", [name for name in rows[0] if name not in KEY and not name.endswith(("_low", "_high"))]
    )
    finding = f"Trained and tested on clean essays, mean QWK is {run.metrics['clean_on_clean']:.3f}."
    if "qwk_over_copies" in run.metrics:
        wins, losses = (
            sum(sign * row[f"qwk_over_copies_{end}"] > 0 for row in rows) for sign, end in [(1, "low"), (-1, "high")]
        )
        finding = (
            f"Rewrites change QWK on clean essays by {run.metrics['qwk_over_copies']:+.3f} against exact copies: "
            f"clearly better in {wins} of {len(rows)} cells, and clearly worse in {losses}."
        )
    run.report(finding, list(_grids(rows)))


def _grids(rows: Sequence[Row]) -> Iterator[Grid]:
    for title, shown in VIEWS.items():
        headings = {name: shown[name] if isinstance(shown, dict) else name for name in shown if name in rows[0]}
        if headings:
            yield Grid(
                title,
                [
                    {k: row[k] for k in KEY} | {heading: row.get(name) for name, heading in headings.items()}
                    for row in rows
                ],
            )
