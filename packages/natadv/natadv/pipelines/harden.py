"""`natadv harden`: fine-tune the target on its failures (4.2.2), and compare before and after on held-out rows."""

import shutil
from dataclasses import replace
from pathlib import Path

from advcommon.errors import InputError
from advcommon.execution import cache
from advcommon.models.classifier import Classifier
from advcommon.models.loading import new_model
from advcommon.models.references import ModelRef, folder_ref
from advcommon.models.transformer import TransformerClassifier
from advcommon.runs import Run
from natadv.config import Config, Hardening
from natadv.data.examples import Dataset, Example
from natadv.data.splits import partition, shuffled
from natadv.data.task import harmless_label, open_target
from natadv.pipelines.harden_report import report_hardening, report_training_rows
from natadv.repair.held_out import source_keys, unseen_rows
from natadv.repair.mix import Mix, training_mix
from natadv.repair.tuning import tune


def harden(
    run: Run, given: Dataset, replay: Dataset | None, test: Dataset | None, ref: ModelRef, config: Config
) -> None:
    target, failures = open_target(run, ref, given, config)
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
    harmless = None if given.pairs else harmless_label(target.labels, config.harmless_label)
    mix = training_mix(failures, replayed, harmless, settings, config.seed)
    run.counts |= {"failures": len(mix.failures), "replayed": len(mix.replayed), "mentions": len(mix.mentions)}
    if not isinstance(target, TransformerClassifier):
        report_training_rows(run, mix.rows())
        return
    mixes = {"after": mix} | ({"control": mix.control} if settings.control and mix.spare else {})
    seen = [example for each in mixes.values() for example in each.examples]
    held_out = unseen_rows(run, held_out[: settings.test_rows], seen, mix.failures, source_keys(given))
    if not mix.failures or not held_out:
        raise InputError(f"{given.source} leaves no rows to tune on, or none to test on. Pass more, or pass --test.")
    tuned_on = {example.text for example in seen}
    unused = [example for example in failures if example.text not in tuned_on][: settings.test_rows]
    run.counts |= {"test_rows": len(held_out), "unused_failures": len(unused)}
    with run.stage("train"):
        tuned = {name: _tuned(run, name, target, each, settings, config.seed) for name, each in mixes.items()}
        shutil.copytree(tuned["after"].ref.name, run.scratch, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    with run.stage("test"):
        report_hardening(run, {"before": target, **tuned}, held_out, mix.failures, unused, harmless, config.seed)
    run.table("training", mix.rows(), suffix="jsonl")
    if run.metrics["gain_high"] < 0 and not settings.keep_worse:
        raise InputError(
            f"The tuned model is clearly worse, so it was not saved. {run.finding} Raise `hardening.replay` or lower "
            "`hardening.training.learning_rate`; `--set hardening.keep_worse=true` saves it as it is."
        )


def _tuned(run: Run, name: str, target: TransformerClassifier, mix: Mix, settings: Hardening, seed: int) -> Classifier:
    rows, weights = mix.examples, mix.weights if name == "after" else []

    def fit(folder: Path, checkpoint: Path) -> None:
        model = new_model(target.ref, "ModelForSequenceClassification", target.runtime.exact)
        history = tune(model, target, rows, settings.layers, settings.training, seed, folder, checkpoint, weights)
        run.curves["loss" if name == "after" else f"{name}.loss"] = history["loss"]

    key = cache.digest(1, rows, target, settings.layers, settings.training, seed, *weights)
    return replace(target, ref=folder_ref(cache.folder("hardened", key, fit)))


def _in_terms_of(run: Run, target: Classifier, dataset: Dataset | None, config: Config) -> list[Example]:
    """Another file may spell its labels differently; they meet at the target's outputs."""
    if dataset is None:
        return []
    own, examples = open_target(run, target.ref, dataset, config)
    if own.sigmoid != target.sigmoid:
        raise InputError(f"{dataset.source} maps to another output of the target than --data does. Check --label-map.")
    return [replace(example, label=target.labels[own.labels.index(str(example.label))]) for example in examples]
