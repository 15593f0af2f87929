"""Accuracy overall, by label and by group."""

from collections import Counter
from collections.abc import Sequence

from advcommon.metrics import macro_f1, wilson
from advcommon.records import Row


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
