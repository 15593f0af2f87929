"""Accuracy overall, by label and by group."""

from collections import Counter
from collections.abc import Sequence

from scipy.stats import binomtest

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


def changes(before: Sequence[bool], after: Sequence[bool]) -> Row:
    """Return the rows fixed and broken, and the chance of so many broken if neither model were better (McNemar)."""
    counts = Counter(zip(before, after, strict=True))
    fixed, broken = counts[False, True], counts[True, False]
    chance = binomtest(broken, fixed + broken, alternative="greater").pvalue if fixed + broken else 1
    return {"fixed": fixed, "broken": broken, "change": (fixed - broken) / len(after), "p_worse": float(chance)}


def changes_by(groups: Sequence[str], before: Sequence[bool], after: Sequence[bool]) -> list[Row]:
    """Return `accuracy_by`'s rows for the later model, each with its group's changes."""
    members: dict[str, list[tuple[bool, bool]]] = {}
    for group, old, new in zip(groups, before, after, strict=True):
        members.setdefault(group, []).append((old, new))
    return [row | changes(*zip(*members[row["group"]], strict=True)) for row in accuracy_by(groups, after)]
