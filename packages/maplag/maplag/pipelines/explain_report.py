"""The table and page of `maplag explain`."""

from collections.abc import Iterator, Sequence

import numpy as np

from advcommon.records import Row
from advcommon.report.blocks import Bars, NextStep, Passage, Passages, Piece
from advcommon.runs import Run
from maplag.data.essays import Essay
from maplag.scorers.plain_features import NAMES

SHOWN = 150
MEANINGS = (
    "Length is the number of words, spelling the share spelt as real words, vocabulary the share of less common words, "
    "and sentence variety how many different words begin sentences."
)


def report_explanations(run: Run, essays: Sequence[Essay], rows: Sequence[Row]) -> None:
    run.table("explanations", rows)
    run.counts["essays"] = len(rows)
    weighed = [row["features"] for row in rows if row["features"]]
    sizes = {name: float(np.mean([abs(each[name]) for each in weighed])) for name in NAMES if weighed}
    finding = f"Explained {len(rows):,} scores."
    if sizes:
        most = max(sizes, key=lambda name: sizes[name])
        finding += f" Of the plain features, {most} moves them most: by {sizes[most]:.2f} points on average."
    passages = [
        Passage(_heading(row), list(_shaded(e.text, row))) for e, row in zip(essays[:SHOWN], rows, strict=False)
    ]
    caption = (
        "The score would fall without a blue sentence, and rise without an orange one; deeper colour means more. "
        "This shows what the scorer responds to, which may not be what makes the essay good."
    )
    blocks = [
        Bars("Points that each feature adds or takes, on average", {"": sizes}, caption=MEANINGS),
        Passages("Essays", {"": passages}, caption=caption + f" The first {SHOWN} are shown." * (len(rows) > SHOWN)),
    ]
    audit = run.command_line("audit", run.config.model_dump()["scorer"], data="SCORED_ESSAYS")
    run.report(finding, blocks, NextStep("If it rewards the wrong things, measure how far it can be gamed.", audit))


def _heading(row: Row) -> str:
    heading = f"Essay {row['id']}: score {row['prediction']:.3g}."
    heading += f" Flagged as {' and '.join(row['flags'])}." * bool(row["flags"])
    ranked = sorted(row["features"].items(), key=lambda item: -abs(item[1]))
    features = ", ".join(f"{name} {points:+z.2f}" for name, points in ranked)
    return heading + f" Points against an average essay: {features}." * bool(ranked)


def _shaded(text: str, row: Row) -> Iterator[Piece]:
    position, largest = 0, max((abs(each["weight"]) for each in row["sentences"]), default=0) or 1
    for each in row["sentences"]:
        yield Piece(text[position : each["start"]])
        yield Piece(text[each["start"] : each["end"]], "weight", each["weight"] / largest)
        position = each["end"]
    yield Piece(text[position:])
