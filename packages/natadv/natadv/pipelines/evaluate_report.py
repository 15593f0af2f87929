"""The tables, figures and page of `natadv evaluate`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from advcommon.metrics import wilson
from advcommon.records import Row
from advcommon.report.blocks import Block, Grid, Link, NextStep, Passage, Passages, confusion, with_interval
from advcommon.runs import Run
from advcommon.tables.columns import as_text
from natadv.data.examples import Example, text_cells
from natadv.evaluation.accuracy import accuracy_by, changes, changes_by, figures
from natadv.pipelines.failures_report import HIDDEN, SHOWN, text_passage

SIGNIFICANCE, SLICES_SHOWN, FEWEST_IN_SLICE = 0.05, 200, 5


@dataclass(frozen=True)
class Evaluation:
    """`baseline` has an earlier model's labels, if one was named."""

    examples: Sequence[Example]
    labels: Sequence[str]
    predicted: list[str]
    confidences: list[float]
    baseline: list[str] | None
    abusive: bool

    @property
    def gold(self) -> list[str]:
        return [str(example.label) for example in self.examples]

    def right(self, predicted: Sequence[str]) -> list[bool]:
        return [truth == label for truth, label in zip(self.gold, predicted, strict=True)]

    def by(self, groups: Sequence[str]) -> list[Row]:
        right = self.right(self.predicted)
        return changes_by(groups, self.right(self.baseline), right) if self.baseline else accuracy_by(groups, right)


def report_evaluation(
    run: Run, found: Evaluation, groups: Sequence[str], fail_under: float | None, fail_if_worse: bool
) -> None:
    run.table("predictions", list(_predictions(found)))
    right = found.right(found.predicted)
    run.counts |= {"rows": len(right), "wrong": right.count(False)}
    run.metrics |= figures(found.gold, found.predicted)
    accuracy = with_interval(run.metrics["accuracy"], *wilson(sum(right), len(right)), ".1%")
    finding = f"Accuracy is {accuracy} on {len(right):,} rows, and macro-F1 {run.metrics['macro_f1']:.3f}."
    slices = {column: _values(found, column) for column in groups}
    tables = {column: found.by(values) for column, values in slices.items()}
    for column, rows in tables.items():
        _write_slices(run, column, rows)
    slices, tables = slices | {"label": found.gold}, tables | {"label": found.by(found.gold)}
    sizeable = [
        (row["high"], column, row) for column in tables for row in tables[column] if row["rows"] >= FEWEST_IN_SLICE
    ]
    if sizeable and not all(right):
        _, column, row = min(sizeable, key=lambda each: each[0])
        finding += f" The weakest slice is {column} {row['group']}, at {row['accuracy']:.0%} of {row['rows']:,} rows."
    gates = []
    if fail_under is not None:
        gates.append(run.metrics["accuracy"] >= fail_under)
        finding += f" That {'meets' if gates[-1] else 'is under'} the gate of {fail_under:.1%}."
    if found.baseline:
        change = changes(found.right(found.baseline), right)
        run.counts |= {name: change[name] for name in ("fixed", "broken")}
        run.metrics |= {name: change[name] for name in ("change", "p_worse")}
        worse = change["p_worse"] < SIGNIFICANCE
        gates += [not worse] * fail_if_worse
        finding += f" Against the baseline it fixes {change['fixed']:,} rows and breaks {change['broken']:,}, so it is "
        finding += f"{'' if worse else 'not shown to be '}worse (p = {change['p_worse']:.3f})."
    run.counts |= {"passed": all(gates)} if gates else {}
    blocks = [_slice_grid(column, rows, column == next(iter(tables))) for column, rows in tables.items()]
    blocks += [confusion("What is taken for what", found.gold, found.predicted, found.labels)]
    search = run.command_line("generate", data=..., target=..., label_map=...)
    step = NextStep("Search for new failures, starting from these rows.", search)
    run.report(finding, [*blocks, *_mistakes(found, slices, next(iter(tables.values())))], step)


def _predictions(found: Evaluation) -> Iterator[Row]:
    for index, example in enumerate(found.examples):
        row = {"id": example.id, "label": example.label, "predicted": found.predicted[index]}
        baseline = {"baseline": found.baseline[index]} if found.baseline else {}
        yield row | {"confidence": round(found.confidences[index], 4)} | baseline | text_cells(example.text)


def _values(found: Evaluation, column: str) -> list[str]:
    return [as_text((example.row or {}).get(column)).strip() or "(none)" for example in found.examples]


def _write_slices(run: Run, column: str, rows: Sequence[Row]) -> None:
    name = f"by_{''.join(c if c.isalnum() else '_' for c in column[:80])}"
    while name.casefold() in map(str.casefold, run.tables):  # some file systems ignore case
        name += "_"
    run.table(name, rows)


def _slice_grid(column: str, rows: Sequence[Row], linked: bool) -> Grid:
    shown = [
        {
            column: Link(row["group"], f"{column} {row['group']}") if linked and row["accuracy"] < 1 else row["group"],
            "Rows": row["rows"],
            "Accuracy (95% interval)": with_interval(row["accuracy"], row["low"], row["high"], ".0%"),
        }
        | {name.title(): row[name] for name in ("fixed", "broken") if name in row}
        for row in rows[:SLICES_SHOWN]
    ]
    return Grid(f"By {column}, worst first", shown)


def _mistakes(found: Evaluation, slices: Mapping[str, list[str]], first_slices: Sequence[Row]) -> Iterator[Block]:
    """Yield the mistakes under the first kind of slice, worst first. Each says all its slices, for the search."""
    right, column = found.right(found.predicted), next(iter(slices))
    wrong = [index for index, hit in enumerate(right) if not hit]

    def passage(index: int) -> Passage:
        example, own = found.examples[index], ", ".join(f"{name} {values[index]}" for name, values in slices.items())
        return text_passage(f"{example.id}: {own}; taken for {found.predicted[index]}", example.text)

    if found.baseline:
        broken = [index for index in wrong if found.baseline[index] == found.examples[index].label]
        yield Passages("Rows that broke", {"": [*map(passage, broken[: SHOWN // 4])]}, hidden=found.abusive)
    groups = {f"{column} {row['group']}": list[Passage]() for row in first_slices[:SLICES_SHOWN]}
    most = len(wrong) if len(wrong) <= SHOWN else SHOWN // len(groups)
    for index in wrong:
        if len(own := groups.get(f"{column} {slices[column][index]}", [])) < most:
            own.append(passage(index))
    cut = f" Up to {most} a slice; the predictions table has all." * (most < len(wrong))
    yield Passages("Mistakes", groups, hidden=found.abusive, caption=HIDDEN * found.abusive + cut)
