"""BART as a filler: anchored on near-synonyms, or free as in the paper."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from advcommon.models.encoders import Encoder
from advcommon.models.references import ModelRef, find_model
from advcommon.models.runtime import Runtime
from maplag.config import Config, Infill
from maplag.rewriting.fillers.infill import Infiller, require_bart
from maplag.rewriting.fillers.protocol import Filler
from maplag.rewriting.fillers.synonyms import Synonyms, Thesaurus, find_synonyms
from maplag.rewriting.guards import entailment_model
from maplag.rewriting.lexicon import Lexicon
from maplag.rewriting.phrases import Gap


@dataclass(frozen=True)
class SynonymFiller(Filler):
    """`judges` are the NLI models that check each synonym. With no `nearness`, fills are free."""

    bart: ModelRef
    encoder: ModelRef
    judges: tuple[ModelRef, ...]
    settings: Infill
    nearness: float | None
    synonyms: Synonyms | None = None
    uses: ClassVar = ("infill", "phrases", "guards")
    phrasal: ClassVar = False

    @classmethod
    def from_config(cls, config: Config) -> Self:
        guards = config.guards
        encoder = find_model(guards.similarity_model if guards.enabled else config.sentences.model)
        judges = (find_model(guards.entailment_model), find_model(guards.synonym_model)) if guards.enabled else ()
        nearness = config.phrases.nearness if config.phrases.anchored else None
        return cls(find_model(config.infill.model), encoder, judges, config.infill, nearness)

    def fit(self, essays: Sequence[str], lexicon: Lexicon, runtime: Runtime) -> Self:
        require_bart(self.bart)
        if self.nearness is None:
            return self
        judges = tuple(entailment_model(ref, runtime) for ref in self.judges)
        thesaurus = Thesaurus(self.bart, Encoder(self.encoder, runtime), judges, self.nearness)
        return replace(self, synonyms=find_synonyms(lexicon, essays, thesaurus))

    def can_rewrite(self, keyword: str) -> bool:
        return self.synonyms is None or keyword in self.synonyms

    def fills(self, gaps: Sequence[Gap], runtime: Runtime, seed: int) -> list[list[str]]:
        return Infiller(self.bart, runtime, self.settings).fills(gaps, self.synonyms, seed)
