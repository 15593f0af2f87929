"""`natadv harden`: fine-tune the target on its failures (4.2.2), and compare before and after on held-out rows."""

import shutil
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from advcommon.errors import InputError
from advcommon.execution import cache
from advcommon.models.classifier import Classifier
from advcommon.models.loading import new_model
from advcommon.models.references import ModelRef, folder_ref
from advcommon.models.transformer import TransformerClassifier
from advcommon.runs import Run
from natadv.config import Config
from natadv.data.examples import Dataset, Example
from natadv.data.splits import partition, shuffled
from natadv.data.task import harmless_label, open_target
from natadv.pipelines.harden_report import report_hardening
from natadv.repair.held_out import source_keys, unseen_rows
from natadv.repair.mentions import harmless_mentions
from natadv.repair.tuning import tune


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
    harmless = None if given.pairs else harmless_label(target.labels, config.harmless_label)
    taught = harmless_mentions(harmless, ["harden", "teach"], config.seed) if harmless else []
    mentions = list(islice(cycle(taught), round(settings.mentions * len(failures))))
    replayed = replayed[: round(settings.replay * len(failures))]
    training = [Example("", example.text, example.label) for example in [*failures, *replayed, *mentions]]
    held_out = unseen_rows(run, held_out[: settings.test_rows], training, failures, source_keys(given))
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
        report_hardening(
            run, {"before": target, "after": replace(target, ref=folder_ref(tuned))}, held_out, harmless, config.seed
        )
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
