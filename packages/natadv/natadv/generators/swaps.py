"""A text under attack, and the step that both attacks share: try some swaps and keep the best."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from advcommon.models.classifier import Classifier
from advcommon.models.encoders import Encoder
from advcommon.records import Span, Text
from advcommon.text import splice
from natadv.config import Attack
from natadv.data.examples import with_written, written

Swap = tuple[Span, str]


@dataclass(frozen=True)
class Outcome:
    text: str
    replaced: list[str]
    queries: int


@dataclass
class Victim:
    """Spans always refer to the source text."""

    source: Text
    label: int
    swaps: dict[Span, str] = field(default_factory=dict)
    confidence: float = 1.0
    queries: int = 0
    fooled: bool = False

    def text(self, *more: Swap) -> str:
        return splice(written(self.source), [(*span, word) for span, word in (self.swaps | dict(more)).items()])

    def locate(self, span: Span) -> Span:
        """Where a word of the source now is."""
        shift = sum(len(word) - (end - start) for (start, end), word in self.swaps.items() if end <= span[0])
        return span[0] + shift, span[1] + shift

    def outcome(self) -> Outcome:
        return Outcome(
            self.text(), [written(self.source)[start:end] for start, end in sorted(self.swaps)], self.queries
        )


def try_swaps(
    victims: Sequence[Victim], options: Sequence[Sequence[Swap]], target: Classifier, encoder: Encoder, settings: Attack
) -> None:
    """Take the most similar swap that fools the target, or else the one that lowers its confidence most."""
    texts = [victim.text(swap) for victim, swaps in zip(victims, options, strict=True) for swap in swaps]
    if not texts:
        return
    sources = encoder.units([written(victim.source) for victim in victims])
    vectors = iter(encoder.units(texts))
    trials: list[tuple[Victim, float, Swap]] = []
    for victim, source, swaps in zip(victims, sources, options, strict=True):
        similar = sorted(((float(next(vectors) @ source), swap) for swap in swaps), reverse=True)
        left = max(0, settings.queries - victim.queries)
        allowed = [trial for trial in similar if trial[0] >= settings.similarity][:left]
        victim.queries += len(allowed)
        trials += [(victim, *trial) for trial in allowed]
    outputs = target.probabilities([with_written(victim.source, victim.text(swap)) for victim, _, swap in trials])
    for victim in victims:
        own = [(row, swap) for row, (owner, _, swap) in zip(outputs, trials, strict=True) if owner is victim]
        fooling = [trial for trial in own if np.argmax(trial[0]) != victim.label]
        if own:
            row, (span, word) = fooling[0] if fooling else min(own, key=lambda trial: trial[0][victim.label])
            if fooling or row[victim.label] < victim.confidence:
                victim.swaps[span], victim.confidence, victim.fooled = word, float(row[victim.label]), bool(fooling)
