"""`natadv harden`: fine-tune the target on its failures (4.2.2), and compare before and after on held-out rows."""

import re
import shutil
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from advcommon.attribution.words import sides
from advcommon.errors import InputError
from advcommon.execution import cache
from advcommon.metrics import bootstrap, macro_f1
from advcommon.models.classifier import Classifier
from advcommon.models.loading import new_model
from advcommon.models.references import ModelRef, folder_ref
from advcommon.models.transformer import TransformerClassifier
from advcommon.report.blocks import Bars, Block, confusion
from advcommon.runs import Run
from advcommon.tables.columns import as_text
from advcommon.text import folded_words
from natadv import checks
from natadv.candidates import read_candidates
from natadv.config import Config
from natadv.datasets import Dataset, Example, partition, shuffled
from natadv.mentions import harmless_mentions
from natadv.pipelines.evaluate import figures
from natadv.task import harmless_label, open_target
from natadv.tuning import tune


def harden(
    run: Run, given: Dataset, replay: Dataset | None, test: Dataset | None, ref: ModelRef, config: Config
) -> None:
    target, failures = open_target(run, ref, given, config)
    assert isinstance(target, TransformerClassifier)
    settings, replayed = config.hardening, _in_terms_of(run, target, replay, config)
    if test:
        held_out = _in_terms_of(run, target, test, config)
        held_out = shuffled([e for e in held_out if e.split == "test"] or held_out, 0)  # the same rows for every seed
        replayed = partition(replayed, config.seed, needs=[]).train
    elif replay:
        parts = partition(replayed, config.seed, needs=["test"])
        replayed, held_out = parts.train, parts.test
    else:
        parts = partition([replace(example, split=None) for example in failures], config.seed, needs=["dev"])
        failures, held_out = parts.train, parts.dev
        run.note(
            "With no --test or --replay, the figures are for held-out --data rows, and cannot show harm elsewhere."
        )
    failures = shuffled(failures, config.seed)[: settings.examples]
    harmless = None if given.pairs else harmless_label(target.labels, config)
    taught = harmless_mentions(harmless, ["harden", "teach"], config.seed) if harmless else []
    mentions = list(islice(cycle(taught), round(settings.mentions * len(failures))))
    replayed = replayed[: round(settings.replay * len(failures))]
    training = [Example("", example.text, example.label) for example in [*failures, *replayed, *mentions]]
    held_out = _unseen(run, held_out[: settings.test_rows], training, failures, _source_keys(given))
    if not failures or not held_out:
        raise InputError(f"{given.source} leaves no rows to tune on, or none to test on. Pass more, or pass --test.")
    run.counts |= {
        "failures": len(failures),
        "replayed": len(replayed),
        "mentions": len(mentions),
        "test_rows": len(held_out),
    }

    def fit(folder: Path, checkpoint: Path) -> None:
        model = new_model(ref, "ModelForSequenceClassification", target.runtime.exact)
        history = tune(model, target, training, settings.layers, settings.training, config.seed, folder, checkpoint)
        run.curves["loss"] = history["loss"]

    with run.stage("train"):
        tuned = cache.folder(
            "hardened", cache.digest(1, training, target, settings.layers, settings.training, config.seed), fit
        )
        shutil.copytree(tuned, run.scratch, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    with run.stage("test"):
        _compare(run, {"before": target, "after": replace(target, ref=folder_ref(tuned))}, held_out, harmless, config)
    if run.metrics["gain_high"] < 0 and not settings.keep_worse:
        raise InputError(
            f"The tuned model is clearly worse, so it was not saved. {run.finding} Raise `hardening.replay` or lower "
            "`hardening.training.learning_rate`; `--set hardening.keep_worse=true` saves it as it is."
        )


def _in_terms_of(run: Run, target: Classifier, dataset: Dataset | None, config: Config) -> list[Example]:
    """Another file may spell its labels differently; they meet at the target's outputs."""
    if dataset is None:
        return []
    own, examples = open_target(run, target.ref, dataset, config)
    if own.sigmoid != target.sigmoid:
        raise InputError(f"{dataset.source} maps to another output of the target than --data does. Check --label-map.")
    return [replace(example, label=target.labels[own.labels.index(str(example.label))]) for example in examples]


def _source_keys(failures: Dataset) -> dict[str, list[set[str]]]:
    """Return, for the id of each row that failures were made from, each failure's keys. Those are words of that row."""
    sources: dict[str, list[set[str]]] = {}
    for failure in read_candidates(failures):
        if failure.source_id:
            keys = set(folded_words(" ".join(map(as_text, failure.keys))))
            sources.setdefault(_own_id(failure.source_id), []).append(keys)
    return sources


def _own_id(name: str) -> str:
    """Return an id without the file number that a row's position gets when several files are read."""
    return re.sub(r"^\d+-(?=\d+$)", "", name)


def _unseen(
    run: Run,
    held_out: list[Example],
    training: list[Example],
    failures: list[Example],
    sources: dict[str, list[set[str]]],
) -> list[Example]:
    """Return the rows that tuning has seen in no form: as a row, as a failure's premise, or as a failure's source."""
    premises = {failure.text[0] for failure in failures if not isinstance(failure.text, str)}
    repeats = checks.copies([example.text for example in held_out], [example.text for example in training], 1)

    def is_source(row: Example) -> bool:  # another file may use the same id, so the keys must be there too
        return any(keys <= set(folded_words(" ".join(sides(row.text)))) for keys in sources.get(_own_id(row.id), []))

    unseen = [
        row
        for row, repeat in zip(held_out, repeats, strict=True)
        if not (repeat or sides(row.text)[0] in premises or is_source(row))
    ]
    if lost := len(held_out) - len(unseen):
        run.note(f"{lost} test rows repeat a tuned row or were a failure's source, and are left out of the figures.")
    return unseen


def _compare(
    run: Run, models: dict[str, Classifier], held_out: list[Example], harmless: str | None, config: Config
) -> None:
    gold = [str(example.label) for example in held_out]
    predicted = {when: model.predict([example.text for example in held_out]) for when, model in models.items()}
    found = {when: figures(gold, labels) for when, labels in predicted.items()}
    if harmless:
        mentions = [example.text for example in harmless_mentions(harmless, ["check"], config.seed)]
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
        lambda at: macro_f1(truth[at], new[at]) - macro_f1(truth[at], old[at]), len(gold), config.seed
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
