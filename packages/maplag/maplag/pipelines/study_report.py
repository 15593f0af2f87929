"""The table, figures and page of `maplag study`."""

from collections.abc import Iterator, Sequence

from advcommon.records import Row
from advcommon.report.blocks import Grid, NextStep, interval_of
from advcommon.runs import Run

KEY = ("prompt", "model", "ratio", "size")
TRAINED_ON = {
    "clean": "the originals alone",
    "augmented": "rewrites too",
    "copies": "exact copies too",
    "weighted": "copies as weighted rows",
}


def report_study(run: Run, rows: Sequence[Row]) -> None:
    run.table("cells", rows)
    run.counts["cells"] = len(rows)
    run.metrics |= run.table_means(
        "cells", [name for name in rows[0] if name not in KEY and not name.endswith(("_low", "_high"))]
    )
    train = run.command_line("train", data=..., prompt=..., score_column=...)
    step = NextStep(
        "Train the scorer that you will use. If rewrites helped, pass it the output of maplag augment.", train
    )
    run.report(_finding(run, rows), list(_grids(rows)), step)


def _finding(run: Run, rows: Sequence[Row]) -> str:
    if "qwk_over_copies" not in run.metrics:
        return f"Trained and tested on the original essays, mean QWK is {run.metrics['clean_on_clean']:.3f}."
    wins, losses = (
        sum(sign * row[f"qwk_over_copies_{end}"] > 0 for row in rows) for sign, end in [(1, "low"), (-1, "high")]
    )
    if len(rows) == 1:
        verdict = "beat" if wins else "lost to" if losses else "did not clearly beat"
        change = interval_of(rows[0], "qwk_over_copies", "+.3f").replace("(", "(95% interval ")
        finding = f"Rewrites {verdict} exact copies: QWK on unchanged essays differs by {change}."
    else:
        finding = (
            f"Against exact copies, rewrites change QWK on unchanged essays by {run.metrics['qwk_over_copies']:+.3f} "
            f"on average. Of {len(rows)} comparisons, they clearly win {wins} and clearly lose {losses}."
        )
    if "augmented_shift" in run.metrics:
        shifts = [run.metrics[f"{name}_shift"] for name in ("augmented", "copies")]
        finding += f" Rewording an essay then moves its score by {shifts[0]:.2%} of the scale, against {shifts[1]:.2%}."
    return finding


def _grids(rows: Sequence[Row]) -> Iterator[Grid]:
    sets = {name: words for name, words in TRAINED_ON.items() if f"{name}_on_clean" in rows[0]}
    cells = [
        (f"prompt {r['prompt']}, {r['model']}" + f", ratio {r['ratio']}, size {r['size']}" * bool(r["ratio"]), r)
        for r in rows
    ]
    if len(sets) > 1:
        gains = [
            {"Case": case, "Against": words, "Gain in QWK (95% interval)": interval_of(row, f"qwk_over_{name}", "+.3f")}
            | {"Change in the miss on rare scores": interval_of(row, f"rare_error_over_{name}", "+.3f")}
            for case, row in cells
            for name, words in sets.items()
            if name != "augmented"
        ]
        caption = "Every model is tested on the same unchanged essays. Copies control for adding rows of rare scores."
        yield Grid("What training with rewrites gains", gains, caption=caption)
    shifts = {
        "shift": "Moved by rewording",
        "untargeted_shift": "By a fresh attack",
        "targeted_shift": "By a targeted one",
    }
    models = [
        {"Case": case, "Trained on": words, "QWK": row[f"{name}_on_clean"]}
        | {"Miss on rare scores": row[f"{name}_rare_error"]}
        | {
            heading: interval_of(row, f"{name}_{kind}", ".2%")
            for kind, heading in shifts.items()
            if f"{name}_{kind}" in rows[0]
        }
        | {"QWK of length alone": row["length_only"]}
        for case, row in cells
        for name, words in sets.items()
    ]
    yield Grid("Each model", models, caption="Misses are in points, and moves are shares of the scale.")
    if len(sets) > 1:
        paper = {
            "No attack": "clean_on_clean",
            "With attack": "clean_on_attacked",
            "With augmentation": "augmented_on_attacked",
            "Copies only": "copies_on_copies",
        }
        caption = (
            "QWK. All but the first are tested on sets with added essays of rare scores, so compare them with care."
        )
        table = [{"Case": case} | {heading: row[name] for heading, name in paper.items()} for case, row in cells]
        yield Grid("The MA-PLAG paper's own columns", table, caption=caption)
