"""The table, figures and page of `natadv harden`."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from advcommon.metrics import bootstrap, macro_f1
from advcommon.models.classifier import Classifier
from advcommon.records import Row
from advcommon.report.blocks import Bars, Block, confusion
from advcommon.runs import Run
from natadv.data.examples import Example, text_cells
from natadv.evaluation.accuracy import changes, figures
from natadv.repair.mentions import harmless_mentions


def report_training_rows(run: Run, rows: Sequence[Row]) -> None:
    run.table("training", rows, suffix="jsonl")
    finding = f"training.jsonl holds {len(rows):,} rows to add to your own and refit on: this target has no weights."
    run.report(finding, [Bars("Rows by origin", {"": Counter(row["origin"] for row in rows)})])


def report_hardening(
    run: Run,
    models: Mapping[str, Classifier],
    held_out: list[Example],
    failures: list[Example],
    harmless: str | None,
    seed: int,
) -> None:
    """`models` has the target `before` and `after`, and perhaps a `control` that was tuned without the failures."""
    gold = [str(example.label) for example in held_out]
    predicted = {when: model.predict([example.text for example in held_out]) for when, model in models.items()}
    found = {when: figures(gold, labels) for when, labels in predicted.items()}
    mentions = harmless_mentions(harmless, ["check"], seed) if harmless else []
    for name, rows in {"failures_passed": failures, "harmless_mentions_passed": mentions}.items():
        for when, model in models.items() if rows else ():
            said = model.predict([row.text for row in rows])
            found[when][name] = float(np.mean([row.label == label for row, label in zip(rows, said, strict=True)]))
    if (
        mentions
        and (lost := found["before"]["harmless_mentions_passed"] - found["after"]["harmless_mentions_passed"]) > 0.01
    ):
        run.note(f"The tuned model flags {lost:.0%} more of the harmless group mentions. Raise `hardening.mentions`.")
    run.metrics |= {f"{when}.{name}": value for when, values in found.items() for name, value in values.items()}
    table = [
        {"id": row.id, "label": row.label}
        | {when: labels[index] for when, labels in predicted.items()}
        | text_cells(row.text)
        for index, row in enumerate(held_out)
    ]
    run.table("predictions", table)
    change = changes(*([row[when] == row["label"] for row in table] for when in ("before", "after")))
    run.counts |= {name: change[name] for name in ("fixed", "broken")}
    finding = (
        f"Macro-F1 went from {found['before']['macro_f1']:.3f} to {found['after']['macro_f1']:.3f} on {len(gold):,} "
        f"held-out rows, {change['fixed']:,} fixed and {change['broken']:,} broken "
        f"({_gain(run, 'gain', gold, predicted['before'], predicted['after'], seed)})."
    )
    if "control" in models:
        finding += (
            f" With ordinary rows in the failures' place it reaches {found['control']['macro_f1']:.3f}; what the "
            f"failures add: {_gain(run, 'gain_over_control', gold, predicted['control'], predicted['after'], seed)}."
        )
    caption = (
        "accuracy.X is the accuracy on rows labelled X. The failures were tuned on, so passing them proves little."
    )
    blocks: list[Block] = [Bars("Before and after", found, caption=caption)]
    blocks += [confusion(when.capitalize(), gold, labels, models[when].labels) for when, labels in predicted.items()]
    run.report(finding, blocks)


def _gain(run: Run, name: str, gold: Sequence[str], before: Sequence[str], after: Sequence[str], seed: int) -> str:
    """Record the change in macro-F1 and its interval under `name`, and return them in words."""
    truth, old, new = np.unique([gold, before, after], return_inverse=True)[1].reshape(3, -1)

    def gain(rows: np.ndarray) -> float:
        return macro_f1(truth[rows], new[rows]) - macro_f1(truth[rows], old[rows])

    low, high = bootstrap(gain, len(gold), seed)
    run.metrics |= {name: gain(np.arange(len(gold))), f"{name}_low": low, f"{name}_high": high}
    return (
        f"{run.metrics[name]:+.3f}, 95% interval {low:+.3f} to {high:+.3f}" if (old != new).any() else "no row changed"
    )
