"""`natadv evaluate`: any model on saved failures or a test suite (4.2)."""

from collections import Counter
from collections.abc import Sequence

from advcommon.metrics import macro_f1, wilson
from advcommon.models.references import ModelRef
from advcommon.records import Row
from advcommon.report.blocks import Block, Grid, confusion
from advcommon.runs import Run
from advcommon.tables.columns import as_text
from natadv.config import Config
from natadv.datasets import Dataset
from natadv.findings import failure_passages
from natadv.patterns import patterns
from natadv.task import open_target


def evaluate(run: Run, dataset: Dataset, groups: Sequence[str], ref: ModelRef, config: Config) -> None:
    with run.stage("predict"):
        target, examples = open_target(run, ref, dataset, config)
        gold, predicted = [str(e.label) for e in examples], target.predict([e.text for e in examples])
    right = [truth == label for truth, label in zip(gold, predicted, strict=True)]
    run.table(
        "predictions",
        [{"id": e.id, "label": e.label, "predicted": p} for e, p in zip(examples, predicted, strict=True)],
    )
    run.counts |= {"rows": len(examples), "wrong": right.count(False)}
    run.metrics |= figures(gold, predicted)
    blocks: list[Block] = [
        confusion("Confusion matrix", gold, predicted, target.labels),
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
    wrong = [at for at, hit in enumerate(right) if not hit]
    texts = [examples[at].text for at in wrong]
    names = patterns(texts, [gold[at] for at in wrong], [predicted[at] for at in wrong])
    blocks.append(failure_passages("Mistakes, by pattern", [examples[at].id for at in wrong], texts, names))
    finding = f"Accuracy is {run.metrics['accuracy']:.1%} on {len(examples):,} rows, "
    finding += f"and macro-F1 {run.metrics['macro_f1']:.3f}."
    if config.fail_under is not None:
        run.counts["passed"] = run.metrics["accuracy"] >= config.fail_under
        finding += f" That {'meets' if run.counts['passed'] else 'is under'} the gate of {config.fail_under:.1%}."
    run.report(finding, blocks)


def figures(gold: Sequence[str], predicted: Sequence[str]) -> dict[str, float]:
    right = [truth == label for truth, label in zip(gold, predicted, strict=True)]
    by_label = {f"accuracy.{row['group']}": row["accuracy"] for row in accuracy_by(gold, right)}
    return {"accuracy": sum(right) / len(right), "macro_f1": macro_f1(gold, predicted)} | dict(sorted(by_label.items()))


def accuracy_by(groups: Sequence[str], right: Sequence[bool]) -> list[Row]:
    totals = Counter(groups)
    hits = Counter(group for group, hit in zip(groups, right, strict=True) if hit)
    rows: list[Row] = [
        {"group": group, "rows": total, "accuracy": hits[group] / total}
        | dict(zip(("low", "high"), wilson(hits[group], total), strict=True))
        for group, total in sorted(totals.items())
    ]
    return sorted(rows, key=lambda row: row["accuracy"])
