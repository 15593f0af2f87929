"""The tables, figures and page of `natadv evaluate`."""

from collections.abc import Sequence

from advcommon.report.blocks import Block, Grid, confusion
from advcommon.runs import Run
from advcommon.tables.columns import as_text
from natadv.data.examples import Example
from natadv.evaluation.accuracy import accuracy_by, figures
from natadv.evaluation.patterns import patterns
from natadv.pipelines.candidates_report import failure_passages


def report_evaluation(
    run: Run,
    examples: Sequence[Example],
    predicted: Sequence[str],
    labels: Sequence[str],
    groups: Sequence[str],
    fail_under: float | None,
) -> None:
    gold = [str(example.label) for example in examples]
    right = [truth == label for truth, label in zip(gold, predicted, strict=True)]
    run.table(
        "predictions",
        [{"id": e.id, "label": e.label, "predicted": p} for e, p in zip(examples, predicted, strict=True)],
    )
    run.counts |= {"rows": len(examples), "wrong": right.count(False)}
    run.metrics |= figures(gold, predicted)
    blocks: list[Block] = [
        confusion("Confusion matrix", gold, predicted, labels),
        Grid("By label", accuracy_by(gold, right)),
    ]
    for column in groups:
        rows = accuracy_by(
            [as_text((example.row or {}).get(column)).strip() or "(none)" for example in examples], right
        )
        name = f"by_{''.join(c if c.isalnum() else '_' for c in column[:80])}"
        while name.casefold() in map(str.casefold, run.tables):  # some file systems ignore case
            name += "_"
        run.table(name, rows)
        blocks.append(Grid(f"By {column}, worst first", rows))
    wrong = [index for index, hit in enumerate(right) if not hit]
    texts = [examples[index].text for index in wrong]
    names = patterns(texts, [gold[index] for index in wrong], [predicted[index] for index in wrong])
    blocks.append(failure_passages("Mistakes, by pattern", [examples[index].id for index in wrong], texts, names))
    finding = f"Accuracy is {run.metrics['accuracy']:.1%} on {len(examples):,} rows, "
    finding += f"and macro-F1 {run.metrics['macro_f1']:.3f}."
    if fail_under is not None:
        run.counts["passed"] = run.metrics["accuracy"] >= fail_under
        finding += f" That {'meets' if run.counts['passed'] else 'is under'} the gate of {fail_under:.1%}."
    run.report(finding, blocks)
