"""The table, figures and page of `maplag train`."""

from collections.abc import Sequence

import numpy as np

from advcommon.records import Row
from advcommon.report.blocks import Grid
from advcommon.runs import Run


def report_training(run: Run, rows: Sequence[Row], splits: Sequence[Row], model: str) -> None:
    run.table("results", rows)
    run.table("splits", splits)
    run.counts |= {
        "prompts": len(rows),
        "train": sum(row["train"] for row in rows),
        "test": sum(row.get("test", 0) for row in rows),
    }
    for name in ("validation_qwk", "test_qwk", "test_exact", "test_macro_error"):
        if values := [row[name] for row in rows if row.get(name) is not None]:
            run.metrics[name] = float(np.mean(values))
    kind = "test" if "test_qwk" in run.metrics else "validation"
    figure = f"{'mean ' * (len(rows) > 1)}{kind} QWK {run.metrics.get(f'{kind}_qwk', np.nan):.3f}"
    run.report(f"Trained `{model}` on {run.counts['train']:,} essays: {figure}.", [Grid("By prompt", rows)])
