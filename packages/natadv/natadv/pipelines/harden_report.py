"""The table, figures and page of `natadv harden`."""

import numpy as np

from advcommon.metrics import bootstrap, macro_f1
from advcommon.models.classifier import Classifier
from advcommon.report.blocks import Bars, Block, confusion
from advcommon.runs import Run
from natadv.data.examples import Example
from natadv.evaluation.accuracy import figures
from natadv.repair.mentions import harmless_mentions


def report_hardening(
    run: Run, models: dict[str, Classifier], held_out: list[Example], harmless: str | None, seed: int
) -> None:
    gold = [str(example.label) for example in held_out]
    predicted = {when: model.predict([example.text for example in held_out]) for when, model in models.items()}
    found = {when: figures(gold, labels) for when, labels in predicted.items()}
    if harmless:
        mentions = [example.text for example in harmless_mentions(harmless, ["check"], seed)]
        for when, model in models.items():
            found[when]["harmless_mentions_passed"] = model.predict(mentions).count(harmless) / len(mentions)
        if (lost := found["before"]["harmless_mentions_passed"] - found["after"]["harmless_mentions_passed"]) > 0.01:
            run.note(
                f"The tuned model flags {lost:.0%} more of the harmless group mentions. Raise `hardening.mentions`."
            )
    run.metrics |= {f"{when}.{name}": value for when, values in found.items() for name, value in values.items()}
    before, after = predicted["before"], predicted["after"]
    run.table(
        "predictions",
        [
            {"id": e.id, "label": e.label, "before": b, "after": a}
            for e, b, a in zip(held_out, before, after, strict=True)
        ],
    )
    truth, old, new = np.array(gold), np.array(before), np.array(after)
    low, high = bootstrap(
        lambda index: macro_f1(truth[index], new[index]) - macro_f1(truth[index], old[index]), len(gold), seed
    )
    run.metrics |= {
        "gain": found["after"]["macro_f1"] - found["before"]["macro_f1"],
        "gain_low": low,
        "gain_high": high,
    }
    blocks: list[Block] = [Bars("Before and after", found, caption="`accuracy.X` is the accuracy on rows labelled X.")]
    blocks += [confusion(when.capitalize(), gold, labels, models[when].labels) for when, labels in predicted.items()]
    finding = (
        f"Macro-F1 went from {found['before']['macro_f1']:.3f} to {found['after']['macro_f1']:.3f} on {len(gold):,} "
        f"held-out rows (95% interval of the change: {low:+.3f} to {high:+.3f})."
    )
    run.report(finding, blocks)
