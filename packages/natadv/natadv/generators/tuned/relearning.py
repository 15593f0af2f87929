"""What the generator learns from its own candidates. The paper's generator never sees a verdict."""

from collections import Counter
from collections.abc import Sequence

from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from natadv.config import Generator
from natadv.data.candidates import Candidate
from natadv.data.splits import shuffled
from natadv.generators.tuned.patterns import patterns
from natadv.generators.tuned.prompts import Prompt
from natadv.generators.tuned.training import fit_generator

LARGEST_PATTERN, MOST_REPEATS = 0.2, 3


def failures_to_relearn(made: Sequence[Candidate]) -> list[Candidate]:
    """The failures, evened out over labels and patterns, or the commonest kind would soon be the only one."""
    failures = [candidate for candidate in made if candidate.confirmed]
    names = patterns([f.text for f in failures], [f.label for f in failures], [None] * len(failures))
    by_label: dict[str | None, list[tuple[Candidate, str]]] = {}
    for failure, name in zip(failures, names, strict=True):
        by_label.setdefault(failure.label, []).append((failure, name))
    size = max(map(len, by_label.values()), default=0)
    chosen, uses = [], Counter[str]()
    for failure, name in (entry for own in by_label.values() for entry in (own * MOST_REPEATS)[:size]):
        uses[name] += 1
        if name.endswith(": other") or uses[name] <= max(2, LARGEST_PATTERN * len(failures)):
            chosen.append(failure)
    return chosen


def relearn(
    model: ModelRef,
    failures: Sequence[tuple[Prompt, str]],
    examples: Sequence[tuple[Prompt, str]],
    labels: Sequence[str],
    settings: Generator,
    runtime: Runtime,
    seed: int,
) -> ModelRef:
    """Return the model after two passes in small steps, with some of its first examples to keep its language."""
    rows, usual = shuffled([*failures, *examples[-1 - len(failures) // 4 :]], seed), settings.training
    gentle = usual.model_copy(update={"epochs": 2, "learning_rate": usual.learning_rate / 2, "batch_size": 8})
    return fit_generator(rows, labels, model, settings.model_copy(update={"training": gentle}), runtime, seed)[0]
