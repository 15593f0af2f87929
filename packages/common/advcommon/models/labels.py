"""Match the data's labels to a model's outputs by name. Where names leave it open, stop and ask."""

import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np

from advcommon.errors import InputError, listing, suggest
from advcommon.models.classifier import Classifier, classifier_type
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from advcommon.records import Text

PROBE_ROWS = 200


def fold_label(label: str) -> str:
    """Case and word separators do not count, but signs do: `Not hate` is `not_hate`, and `-1` is not `1`."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", label.strip().casefold())


def is_index(label: str) -> bool:
    return bool(re.fullmatch(r"(label)?-?\d+", fold_label(label)))


def match_labels(
    ref: ModelRef,
    runtime: Runtime,
    texts: Sequence[Text],
    labels: Sequence[str | None],
    label_map: Mapping[str, str],
    flag: str = "--label-map ",
) -> tuple[Classifier, dict[str, str]]:
    """A classifier that answers in the data's own labels, and the class that each data label belongs to.

    A class keeps the model's name for it when the data has only a number for it, or several labels.
    """
    kind = classifier_type(ref)
    found = kind.find_outputs(ref, texts)
    seen = sorted({label for label in labels if label is not None})
    given = {fold_label(label): output for label, output in label_map.items()}
    outputs = found.names + (_unanswered(found.names, seen, given) if found.seen else ())
    positive = _positive(ref, outputs, seen, given, flag) if found.sigmoid else None
    options = outputs if positive is None else (outputs[positive], f"not_{outputs[positive]}")
    by_name = {fold_label(option): index for index, option in enumerate(options)}
    chosen = {}
    for label in seen:
        if (wish := given.get(fold_label(label))) is not None:
            if fold_label(wish) not in by_name:
                raise InputError(f"{flag}{label}={wish}: {ref.name} has no label '{wish}'. {suggest(wish, options)}")
            chosen[label] = by_name[fold_label(wish)]
        elif fold_label(label) in by_name and (ref.is_function or not label.lstrip("-").isdigit()):
            chosen[label] = by_name[fold_label(label)]
    unmatched = [label for label in seen if label not in chosen]
    if positive is not None:
        named = 0 in chosen.values() or any(by_name.get(fold_label(wish)) == 0 for wish in given.values())
        if len(unmatched) == 1 and named and 1 not in chosen.values():
            chosen[unmatched.pop()] = 1
    elif (rest := _complement(options)) is not None:
        chosen |= {label: rest for label in unmatched if fold_label(label) in ("neutral", "contradiction")}
        unmatched = [label for label in unmatched if label not in chosen]
    if unmatched:
        raw = kind(ref, runtime.exact, options, positive, outputs)
        unseen = f"\nIf it has such a label but never gave it, pass {flag}LABEL=LABEL." * found.seen
        raise InputError(_ask_for_map(raw, texts, labels, chosen, unmatched, flag) + unseen)
    names = list(options)
    for index in range(len(names)):
        ours = [label for label in seen if chosen[label] == index]
        ours = ours or [label for label, wish in label_map.items() if by_name.get(fold_label(wish)) == index][:1]
        if len(ours) == 1 and (not is_index(ours[0]) or is_index(names[index])):
            names[index] = ours[0]
    names = names if len(set(names)) == len(names) else list(options)
    return kind(ref, runtime, tuple(names), positive, outputs), {label: names[index] for label, index in chosen.items()}


def _unanswered(answered: Sequence[str], labels: Sequence[str], given: Mapping[str, str]) -> tuple[str, ...]:
    """Return the labels that a model which shows only its choices must have too, though it never chose them.

    They are those that the user maps to, and the data's own where the two clearly use the same names.
    """
    known = {*map(fold_label, answered)}
    wanted = {fold_label(name): name for label in labels for name in [given.get(fold_label(label), label)]}
    shared = known & wanted.keys()
    same_names = shared == known or len(shared) > max(2, len(wanted) / 2)
    return tuple(name for key, name in wanted.items() if key not in known and (same_names or name in given.values()))


def _complement(options: Sequence[str]) -> int | None:
    """Which output is `not_entailment`."""
    return next(
        (index for index, name in enumerate(options) if fold_label(name) in ("notentailment", "nonentailment")), None
    )


def _positive(ref: ModelRef, outputs: Sequence[str], seen: list[str], given: Mapping[str, str], flag: str) -> int:
    """The one sigmoid output that the labels or the map name."""
    wishes = {fold_label(given.get(fold_label(label), label)) for label in seen} or {*map(fold_label, given.values())}
    named = [
        index for index, output in enumerate(outputs) if {fold_label(output), fold_label(f"not_{output}")} & wishes
    ]
    named = named or [
        index for index, output in enumerate(outputs) if fold_label(output) in map(fold_label, given.values())
    ]
    if len(named) == 1 or len(outputs) == 1:
        return (named or [0])[0]
    if unknown := [wish for wish in given.values() if fold_label(wish) not in map(fold_label, outputs)]:
        raise InputError(f"{flag.strip()}: {ref.name} has no output '{unknown[0]}'. {suggest(unknown[0], outputs)}")
    raise InputError(
        f"{ref.name} has independent sigmoid outputs ({listing(outputs)}). Map one of the data's labels "
        f"({listing(seen)}) to one of them, as in {flag}LABEL={outputs[0]}; the other label is its complement."
    )


def _ask_for_map(
    model: Classifier,
    texts: Sequence[Text],
    labels: Sequence[str | None],
    chosen: Mapping[str, int],
    unmatched: list[str],
    flag: str,
) -> str:
    """The possible maps, each with the model's accuracy under it."""
    message = f"The labels {listing(unmatched)} match none of {model.ref.name}'s by name ({listing(model.labels)})."
    free = [index for index in range(len(model.labels)) if index not in chosen.values()]
    if len(unmatched) > len(free) or len(free) > 6:
        return f"{message} Correct them, or map each with {flag}DATA_LABEL=MODEL_LABEL; several may share one."
    labelled = [index for index, label in enumerate(labels) if label is not None]
    rows = np.random.default_rng(0).permutation(labelled)[:PROBE_ROWS]
    predicted = model.cached_probabilities([texts[index] for index in rows]).argmax(1)
    lines = []
    for order in permutations(free, len(unmatched)):
        trial = dict(zip(unmatched, order, strict=True))
        accuracy = np.mean(predicted == [{**chosen, **trial}[str(labels[index])] for index in rows])
        flags = " ".join(flag + shlex.quote(f"{label}={model.labels[index]}") for label, index in trial.items())
        lines.append((accuracy, f"  {flags}  (accuracy {accuracy:.2f} on {len(rows)} rows)"))
    return "\n".join([f"{message} Pass the map that is true:", *(line for _, line in sorted(lines, reverse=True)[:6])])
