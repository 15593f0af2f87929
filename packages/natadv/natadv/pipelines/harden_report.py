"""The table, figures and page of `natadv harden`."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from advcommon.metrics import bootstrap, macro_f1
from advcommon.models.classifier import Classifier
from advcommon.records import Row
from advcommon.report.blocks import Bars, Block, Grid, NextStep, Passages, confusion
from advcommon.runs import Run
from natadv.data.examples import Example, text_cells
from natadv.data.task import is_about_abuse
from natadv.evaluation.accuracy import changes, figures
from natadv.pipelines.failures_report import HIDDEN, SHOWN, text_passage
from natadv.repair.mentions import harmless_mentions

FEWEST_CHANGES = 6
MODELS = {"before": "Before", "after": "After", "control": "Tuned without the failures"}
MEASURES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "failures_passed": "Share of the failures passed",
    "unused_failures_passed": "Share of the failures not tuned on passed",
    "harmless_mentions_passed": "Share of harmless mentions of groups passed",
}


def report_training_rows(run: Run, rows: Sequence[Row]) -> None:
    run.table("training", rows, suffix="jsonl")
    finding = f"training.jsonl holds {len(rows):,} rows to add to your own and refit on: this target has no weights."
    compare = run.command_line(
        "evaluate", data="HELD_OUT_ROWS", target="NEW_MODEL", baseline=run.config.model_dump()["target"]
    )
    step = NextStep("Refit your model with these rows added, then compare it with this one.", compare)
    run.report(finding, [Bars("Rows by origin", {"": Counter(row["origin"] for row in rows)})], step)


def report_hardening(
    run: Run,
    models: Mapping[str, Classifier],
    held_out: list[Example],
    failures: list[Example],
    unused: list[Example],
    harmless: str | None,
    seed: int,
) -> None:
    """`models` has the target `before` and `after`, and perhaps a `control` that was tuned without the failures.

    `unused` are failures that no model was tuned on.
    """
    gold = [str(example.label) for example in held_out]
    predicted = {when: model.predict([example.text for example in held_out]) for when, model in models.items()}
    found = {when: figures(gold, labels) for when, labels in predicted.items()}
    mentions = harmless_mentions(harmless, ["check"], seed) if harmless else []
    checks = {"failures_passed": failures, "unused_failures_passed": unused, "harmless_mentions_passed": mentions}
    for name, rows in checks.items():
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
    passed = {when: round(each["failures_passed"] * len(failures)) for when, each in found.items()}
    finding = (
        f"The tuned model passes {passed['after']:,} of the {len(failures):,} failures that it was tuned on "
        f"({passed['before']:,} before). On {len(gold):,} held-out rows it fixes {change['fixed']:,} and breaks "
        f"{change['broken']:,}, and macro-F1 goes from {found['before']['macro_f1']:.3f} to "
        f"{found['after']['macro_f1']:.3f} ({_gain(run, 'gain', gold, predicted['before'], predicted['after'], seed)})."
    )
    if "control" in models:
        finding += (
            f" With ordinary rows in the failures' place it reaches {found['control']['macro_f1']:.3f} "
            f"({_gain(run, 'gain_over_control', gold, predicted['control'], predicted['after'], seed)})."
        )
    if unused:
        finding += f" It passes {found['after']['unused_failures_passed']:.0%} of {len(unused):,} other failures."
    measures = [
        {"Measure": MEASURES.get(name) or f"Accuracy on {name.partition('.')[2]}"}
        | {MODELS[when]: values[name] for when, values in found.items()}
        for name in found["before"]
    ]
    caption = "The failures were tuned on, so passing them proves little. The other figures are on held-out rows."
    blocks: list[Block] = [Grid("Before and after", measures, caption=caption)]
    abusive = is_about_abuse(models["before"].labels, harmless)
    for title, right, wrong in [("Rows that broke", "before", "after"), ("Rows that were fixed", "after", "before")]:
        passages = [
            text_passage(
                f"{row['id']}: labelled {row['label']}; {row['before']} before, {row['after']} after", example.text
            )
            for row, example in zip(table, held_out, strict=True)
            if row[right] == row["label"] != row[wrong]
        ]
        blocks += [Passages(title, {"": passages[: SHOWN // 2]}, hidden=abusive, caption=HIDDEN * abusive)]
    blocks += [confusion("After tuning", gold, predicted["after"], models["after"].labels)]
    compare = run.command_line(
        "evaluate", data="HELD_OUT_ROWS", target=run.output(), baseline=models["before"].ref.name, label_map=...
    )
    run.report(finding, blocks, NextStep("Compare the two models on more rows that neither has seen.", compare))


def _gain(run: Run, name: str, gold: Sequence[str], before: Sequence[str], after: Sequence[str], seed: int) -> str:
    """Record the change in macro-F1 and its interval under `name`, and return them in words."""
    truth, old, new = np.unique([gold, before, after], return_inverse=True)[1].reshape(3, -1)

    def gain(rows: np.ndarray) -> float:
        return macro_f1(truth[rows], new[rows]) - macro_f1(truth[rows], old[rows])

    low, high = bootstrap(gain, len(gold), seed)
    run.metrics |= {name: gain(np.arange(len(gold))), f"{name}_low": low, f"{name}_high": high}
    if (changed := int((old != new).sum())) < FEWEST_CHANGES:  # a bootstrap of a few changes looks far too certain
        return f"{changed} prediction{'s differ' if changed != 1 else ' differs'}, too few to tell the two apart"
    return f"a gain of {run.metrics[name]:+.3f}, with a 95% interval of {low:+.3f} to {high:+.3f}"
