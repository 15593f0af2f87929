"""The target, matched to the data's labels."""

import re
from dataclasses import replace

from advcommon.errors import InputError, suggest
from advcommon.models.classifier import Classifier
from advcommon.models.device import choose_runtime
from advcommon.models.labels import fold_label, match_labels
from advcommon.models.references import ModelRef
from advcommon.runs import Run
from natadv.config import Config
from natadv.datasets import Dataset, Example

REVERSED_NLI = {"contradiction": "entailment", "entailment": "contradiction", "neutral": "contradiction"}


def open_target(run: Run, ref: ModelRef, dataset: Dataset, config: Config) -> tuple[Classifier, list[Example]]:
    """The target, and the labelled examples with their labels in its terms."""
    labels = [example.label for example in dataset.examples]
    target, classes = match_labels(ref, choose_runtime(config), dataset.texts, labels, config.label_map)
    note_truncation(run, target, dataset)
    return target, [replace(example, label=classes[str(example.label)]) for example in dataset.labelled]


def note_truncation(run: Run, target: Classifier, dataset: Dataset) -> None:
    if cut := target.truncated(dataset.texts):
        run.note(
            f"{dataset.source}: {cut} texts are longer than {target.ref.name} can read, so it sees only their start."
        )
    run.counts["truncated"] = run.counts.get("truncated", 0) + cut


def reversed_labels(label: str, labels: tuple[str, ...], opposites: bool) -> list[str]:
    """The labels to ask for in place of `label`: each of the others, or with `opposites` its opposite in NLI (3.2)."""
    by_name = {fold_label(name): name for name in labels}
    if opposites and set(by_name) == set(REVERSED_NLI):
        return [by_name[REVERSED_NLI[fold_label(label)]]]
    return [other for other in labels if other != label]


def harmless_label(labels: tuple[str, ...], config: Config) -> str | None:
    """For a classifier of abuse, the label of harmless text."""
    if config.harmless_label is not None:
        if config.harmless_label not in labels:
            raise InputError(f"Setting 'harmless_label' is not a label. {suggest(config.harmless_label, labels)}")
        return config.harmless_label
    harmless = [
        label for label in labels if not re.match("hate|toxic|abus|offens|harmful|racis|sexis", fold_label(label))
    ]
    return harmless[0] if len(harmless) == 1 else None
