"""The target, matched to the data's labels."""

import re
from collections.abc import Sequence
from dataclasses import replace

from advcommon.errors import InputError, suggest
from advcommon.models.chat_classifier import ChatClassifier
from advcommon.models.classifier import Classifier
from advcommon.models.labels import fold_label, match_labels
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from advcommon.runs import Run
from natadv.config import Config
from natadv.data.examples import Dataset, Example

ABUSE = re.compile("hate|toxic|abus|offens|harmful|racis|sexis")
REVERSED_NLI = {"contradiction": "entailment", "entailment": "contradiction", "neutral": "contradiction"}


def open_target(run: Run, ref: ModelRef, dataset: Dataset, config: Config) -> tuple[Classifier, list[Example]]:
    """The target, and the labelled examples with their labels in its terms."""
    labels = [example.label for example in dataset.examples]
    if ref.is_chat:
        target, classes = _chat_target(ref, labels, config)
    else:
        target, classes = match_labels(ref, _runtime(ref, config), dataset.texts, labels, config.label_map)
    note_truncation(run, target, dataset)
    return target, [replace(example, label=classes[str(example.label)]) for example in dataset.labelled]


def _runtime(ref: ModelRef, config: Config) -> Runtime:
    if ref.is_function:
        return Runtime()
    from advcommon.models.device import choose_runtime  # imports torch

    return choose_runtime(config)


def _chat_target(ref: ModelRef, labels: Sequence[str | None], config: Config) -> tuple[Classifier, dict[str, str]]:
    """Return a chat model that chooses among the data's labels, and any others that are mapped to or described."""
    classes = {label: config.label_map.get(label, label) for label in labels if label is not None}
    names = sorted({*classes.values(), *config.label_map.values(), *config.judging.descriptions})
    if len(names) < 2:
        raise InputError(
            f"{ref.name} must be told the labels, and the data has {len(names)}. "
            "Name each, as in --set judging.descriptions.LABEL='what it means'."
        )
    return ChatClassifier(
        ref, Runtime(), tuple(names), settings=config.chat, descriptions=config.judging.descriptions
    ), classes


def require_gradients(target: str | None, needed_by: str) -> None:
    if target and ModelRef(target, "").is_black_box:
        raise InputError(
            f"{needed_by} needs gradients, and {target} has none. "
            "Pass the model's folder as --target; a function works with LIME, TextFooler, verify and evaluate."
        )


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


def is_about_abuse(labels: Sequence[str], harmless: str | None) -> bool:
    """Whether texts may offend, so that a report should hide them. `harmless` is the user's own word on it."""
    return harmless is not None or any(ABUSE.match(fold_label(label)) for label in labels)


def harmless_label(labels: tuple[str, ...], named: str | None) -> str | None:
    """Return the label of harmless text, for a classifier of abuse. `named` is the user's own word on it."""
    if named is not None:
        if named not in labels:
            raise InputError(f"Setting 'harmless_label' is not a label. {suggest(named, labels)}")
        return named
    harmless = [label for label in labels if not ABUSE.match(fold_label(label))]
    return harmless[0] if len(harmless) == 1 else None
