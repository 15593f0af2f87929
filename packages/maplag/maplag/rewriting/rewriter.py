"""Everything that is fitted on one prompt's training essays in order to rewrite them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from advcommon.models.device import choose_runtime
from advcommon.models.encoders import Encoder
from advcommon.models.loading import releasing_models
from advcommon.models.references import ModelRef, find_model
from advcommon.models.runtime import Runtime
from advcommon.runs import Run
from maplag.config import Config, Guards, Infill, Phrases, ScoreFilter, Sentences
from maplag.data.essays import Essay
from maplag.rewriting.fillers import FILLERS
from maplag.rewriting.fillers.prompted import ModelFiller
from maplag.rewriting.fillers.protocol import Filler
from maplag.rewriting.guards import ModelGuards, entailment_model, floors, score_fault
from maplag.rewriting.label_filter import BandFilter, fit_filter
from maplag.rewriting.lexicon import fit_lexicon
from maplag.rewriting.proposals import Fill, Proposer
from maplag.rewriting.sentences import SUMMARISER_LAYER


@dataclass(frozen=True)
class Rewriter:
    """`delta` is None where the likelihood ratio only ranks fills."""

    proposer: Proposer
    filter: BandFilter
    guards: Guards
    delta: float | None
    wants_phrases: bool

    def rejection(self, fill: Fill) -> str | None:
        fault = fill.fault or score_fault(fill.scores, self.guards)
        if not fault and self.delta and fill.scores.get("log_ratio", math.inf) < math.log(self.delta):
            return "likelihood ratio"
        return fault


@dataclass(frozen=True)
class RewritingPlan:
    """The models and settings of a rewriter, before it has seen any essay."""

    filler: Filler
    summariser: ModelRef
    filter_model: ModelRef
    model_guards: ModelGuards | None
    sentences: Sentences
    phrases: Phrases
    limits: Infill
    guards: Guards
    filter: ScoreFilter
    ratio: float
    seed: int
    runtime: Runtime

    @classmethod
    def from_config(cls, config: Config) -> Self:
        is_model = config.rewriter not in FILLERS and ("/" in config.rewriter or Path(config.rewriter).is_dir())
        filler, guards = (ModelFiller if is_model else FILLERS[config.rewriter]).from_config(config), config.guards
        runtime, model_guards = choose_runtime(config, int8=True), None
        if guards.enabled:
            encoder = Encoder(find_model(guards.similarity_model), runtime)
            inference = entailment_model(find_model(guards.entailment_model), runtime)
            model_guards = ModelGuards(encoder, inference, find_model(guards.fluency_model), floors(guards))
        return cls(
            filler,
            find_model(config.sentences.model),
            find_model(config.filter.model),
            model_guards,
            config.sentences,
            config.phrases,
            config.infill,
            guards,
            config.filter,
            config.ratio,
            config.seed,
            runtime,
        )

    @property
    def uses(self) -> tuple[str, ...]:
        return ("rewriter", "ratio", "sentences", "phrases", "infill", "guards", "filter", *self.filler.uses)

    def fit(self, training: Sequence[Essay], everything: Sequence[Essay], run: Run) -> Rewriter:
        texts, scores = [essay.text for essay in training], [essay.scored for essay in training]
        with run.stage("lexicon"), releasing_models():
            speller = self.model_guards.encoder.ref if self.model_guards else self.summariser
            lexicon = fit_lexicon(texts, [essay.text for essay in everything], speller)
            filler = self.filler.fit(texts, lexicon, self.runtime)
        with run.stage("filter"):
            bands = fit_filter(texts, scores, self.filter_model, self.runtime, self.filter, self.ratio, self.seed)
        rejects = self.filter.reject == "always" or (self.filter.reject == "skilled" and bands.skilled)
        proposer = Proposer(
            Encoder(self.summariser, self.runtime, SUMMARISER_LAYER, "mean"),  # as the summariser has it
            lexicon,
            filler,
            self.limits,
            self.runtime,
            self.model_guards,
            bands.model,
            rejects,
            self.sentences,
            self.phrases,
            self.ratio,
            self.seed,
        )
        return Rewriter(proposer, bands, self.guards, self.filter.delta if rejects else None, filler.phrasal)
