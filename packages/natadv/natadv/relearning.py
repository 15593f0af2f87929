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
    by_label, uses = dict[str | None, list[Candidate]](), Counter[str]()
    for failure, name in zip(failures, names, strict=True):
        uses[name] += 1
        if name.endswith(": other") or uses[name] <= max(2, LARGEST_PATTERN * len(failures)):
            by_label.setdefault(failure.label, []).append(failure)
    size = max(map(len, by_label.values()), default=0)
    return [failure for own in by_label.values() for failure in (own * MOST_REPEATS)[:size]]
