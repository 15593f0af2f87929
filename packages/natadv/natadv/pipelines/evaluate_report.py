"""The tables, figures and page of `natadv evaluate`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from advcommon.records import Row
from advcommon.report.blocks import Block, Grid, confusion
from advcommon.runs import Run
from advcommon.tables.columns import as_text
from natadv.data.examples import Example, text_cells
from natadv.evaluation.accuracy import accuracy_by, changes, changes_by, figures
from natadv.evaluation.patterns import patterns
from natadv.pipelines.candidates_report import failure_passages

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Evaluation:
    """`baseline` has an earlier model's labels, if one was named."""

    examples: Sequence[Example]
    labels: Sequence[str]
    predicted: list[str]
    confidences: list[float]
    baseline: list[str] | None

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
    finding = f"Accuracy is {run.metrics['accuracy']:.1%} on {len(right):,} rows, "
    finding += f"and macro-F1 {run.metrics['macro_f1']:.3f}."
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
    blocks = [
        confusion("Confusion matrix", found.gold, found.predicted, found.labels),
        Grid("By label", found.by(found.gold)),
    ]
    run.report(finding, [*blocks, *_groups(run, found, groups), *_mistakes(found)])


def _predictions(found: Evaluation) -> Iterator[Row]:
    for index, example in enumerate(found.examples):
        row = {"id": example.id, "label": example.label, "predicted": found.predicted[index]}
        baseline = {"baseline": found.baseline[index]} if found.baseline else {}
        yield row | {"confidence": round(found.confidences[index], 4)} | baseline | text_cells(example.text)


def _groups(run: Run, found: Evaluation, columns: Sequence[str]) -> Iterator[Block]:
    for column in columns:
        rows = found.by([as_text((example.row or {}).get(column)).strip() or "(none)" for example in found.examples])
        name = f"by_{''.join(c if c.isalnum() else '_' for c in column[:80])}"
        while name.casefold() in map(str.casefold, run.tables):  # some file systems ignore case
            name += "_"
        run.table(name, rows)
        yield Grid(f"By {column}, worst first", rows)


def _mistakes(found: Evaluation) -> Iterator[Block]:
    wrong = {"Mistakes, by pattern": [index for index, hit in enumerate(found.right(found.predicted)) if not hit]}
    if found.baseline:
        was_right = found.right(found.baseline)
        wrong = {"Rows that broke": [index for index in wrong["Mistakes, by pattern"] if was_right[index]]} | wrong
    for title, rows in wrong.items():
        examples = [found.examples[index] for index in rows]
        texts = [example.text for example in examples]
        names = patterns(texts, [example.label for example in examples], [found.predicted[index] for index in rows])
        yield failure_passages(title, [example.id for example in examples], texts, names)
