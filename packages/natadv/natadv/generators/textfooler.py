"""TextFooler (Jin et al. 2020): replace words in order of importance until the label flips.

Departures: no part-of-speech check, MiniLM for sentence similarity, and the texts of a shard advance together.
"""

from dataclasses import dataclass
from itertools import count
from typing import ClassVar, Self

from advcommon.execution.shards import map_rows
from advcommon.models.classifier import Classifier
from advcommon.models.encoders import Encoder
from advcommon.models.references import ModelRef, find_model
from advcommon.models.vectors import find_vectors
from advcommon.records import Span, Text
from natadv.config import Attack, Config
from natadv.data.candidates import Candidate
from natadv.data.examples import with_written, written
from natadv.generators.attack import attack
from natadv.generators.protocol import Job
from natadv.generators.substitutes import Substitutes, editable
from natadv.generators.swaps import Outcome, Victim, try_swaps


@dataclass(frozen=True)
class TextFooler:
    """`substitutes` is a file of word vectors if the settings name one, or else a masked language model."""

    similarity: ModelRef
    substitutes: ModelRef
    settings: Attack
    longest: int | None
    uses: ClassVar = ("attack", "probe")

    @classmethod
    def from_config(cls, config: Config) -> Self:
        settings = config.attack
        substitutes = find_vectors(settings.vectors) if settings.vectors else find_model(settings.masked_model)
        return cls(find_model(settings.similarity_model), substitutes, settings, config.probe.longest)

    def generate(self, job: Job) -> list[Candidate]:
        vectors = self.settings.vectors is not None
        substitutes = Substitutes(self.substitutes, vectors, job.runtime, self.settings.candidates)

        def search(rows: list[tuple[Text, int]], encoder: Encoder) -> list[Outcome]:
            return map_rows("textfooler/1", textfooler, rows, job.target, encoder, self.settings, substitutes, size=32)

        variant = f"textfooler ({'word vectors' if vectors else 'masked-LM substitutes'})"
        return attack(job, search, variant, self.similarity, self.longest)


def textfooler(
    rows: list[tuple[Text, int]], target: Classifier, encoder: Encoder, settings: Attack, substitutes: Substitutes
) -> list[Outcome]:
    victims = [Victim(*row) for row in rows]
    order = _by_importance(victims, target, settings.queries)
    for turn in count():
        going = [(v, spans[turn]) for v, spans in zip(victims, order, strict=True) if turn < len(spans)]
        going = [(victim, span) for victim, span in going if not victim.fooled and victim.queries < settings.queries]
        if not going:
            break
        words = substitutes([(victim.text(), victim.locate(span)) for victim, span in going])
        options = [[(span, word) for word in each] for (_, span), each in zip(going, words, strict=True)]
        try_swaps([victim for victim, _ in going], options, target, encoder, settings)
    return [victim.outcome() for victim in victims]


def _by_importance(victims: list[Victim], target: Classifier, budget: int) -> list[list[Span]]:
    """Each text's words, by how far deleting one lowers the target's confidence. This takes at most half the budget."""
    spans = [editable(written(victim.source))[: (budget - 1) // 2] for victim in victims]
    texts = [
        with_written(victim.source, text)
        for victim, own in zip(victims, spans, strict=True)
        for text in [victim.text(), *(victim.text((span, "")) for span in own)]
    ]
    outputs, order = iter(target.probabilities(texts)), []
    for victim, own in zip(victims, spans, strict=True):
        victim.confidence, victim.queries = float(next(outputs)[victim.label]), 1 + len(own)
        order.append([span for _, span in sorted((next(outputs)[victim.label], span) for span in own)])
    return order
