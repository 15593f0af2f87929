"""What the generator learns from its own candidates. The paper's generator never sees a verdict."""

from collections import Counter
from collections.abc import Sequence

from natadv.candidates import Candidate
from natadv.patterns import patterns

LARGEST_PATTERN, MOST_REPEATS = 0.2, 3


def models_to_follow(made: Sequence[Candidate]) -> list[Candidate]:
    """The failures, evened out over labels and patterns, or the commonest kind would soon be the only one."""
    failures = [candidate for candidate in made if candidate.confirmed]
    names = patterns([f.text for f in failures], [f.label for f in failures], [None] * len(failures))
    by_label: dict[str | None, list[tuple[Candidate, str]]] = {}
    for failure, name in zip(failures, names, strict=True):
        by_label.setdefault(failure.label, []).append((failure, name))
    size = max(map(len, by_label.values()), default=0)
    models, uses = [], Counter[str]()
    for failure, name in (entry for own in by_label.values() for entry in (own * MOST_REPEATS)[:size]):
        uses[name] += 1
        if name.endswith(": other") or uses[name] <= max(2, LARGEST_PATTERN * len(failures)):
            models.append(failure)
    return models
