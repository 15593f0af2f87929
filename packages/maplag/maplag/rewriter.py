"""Everything that is fitted on one prompt's training essays in order to rewrite them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from advcommon.errors import InputError
from advcommon.models.device import Runtime, choose_runtime
from advcommon.models.encoders import Encoder
from advcommon.models.loading import briefly, load_config
from advcommon.models.references import ModelRef
from advcommon.models.transformer import TransformerClassifier, inference_model
from advcommon.runs import Run
from maplag.bands import BandFilter, fit_filter
from maplag.config import Config, Guards
from maplag.essays import Essay
from maplag.guards import ModelGuards, floors, score_fault
from maplag.infill import Infiller
from maplag.lexicon import Thesaurus, fit_lexicon
from maplag.proposals import Fill, Proposer
from maplag.sentences import SUMMARISER_LAYER


@dataclass(frozen=True)
class Rewriter:
    """`delta` is None where the likelihood ratio only ranks fills."""

    proposer: Proposer
    filter: BandFilter
    guards: Guards
    delta: float | None

    def rejection(self, fill: Fill) -> str | None:
        fault = fill.fault or score_fault(fill.scores, self.guards)
        if not fault and self.delta and fill.scores.get("log_ratio", math.inf) < math.log(self.delta):
            return "likelihood ratio"
        return fault


def fit_rewriter(
    training: Sequence[Essay], everything: Sequence[Essay], models: Mapping[str, ModelRef], config: Config, run: Run
) -> Rewriter:
    runtime, texts = choose_runtime(config, int8=True), [essay.text for essay in training]
    if load_config(models["infill"]).model_type != "bart":
        raise InputError(f"Setting 'infill.model': {models['infill'].name} is not a BART model. Name one that is.")
    guards, judges = None, tuple[TransformerClassifier, ...]()
    if config.guards.enabled:
        judges = tuple(_inference(role, models, runtime) for role in ("entailment", "synonym"))
        guards = ModelGuards(
            Encoder(models["similarity"], runtime), judges[0], models["fluency"], floors(config.guards)
        )
    with run.stage("lexicon"), briefly():
        encoder = guards.encoder if guards else Encoder(models["sentences"], runtime)
        thesaurus = Thesaurus(models["infill"], encoder, judges, config.phrases.nearness)
        present = [essay.text for essay in everything]
        lexicon = fit_lexicon(texts, present, encoder.ref, thesaurus if config.phrases.anchored else None)
    with run.stage("filter"):
        bands = fit_filter(texts, [essay.scored for essay in training], models["filter"], runtime, config)
    rejects = config.filter.reject == "always" or (config.filter.reject == "skilled" and bands.skilled)
    proposer = Proposer(
        Encoder(models["sentences"], runtime, SUMMARISER_LAYER),
        lexicon,
        Infiller(models["infill"], runtime, config.infill),
        guards,
        bands.model,
        rejects,
        config.sentences,
        config.phrases,
        config.ratio,
        config.seed,
    )
    return Rewriter(proposer, bands, config.guards, config.filter.delta if rejects else None)


def _inference(role: str, models: Mapping[str, ModelRef], runtime: Runtime) -> TransformerClassifier:
    if (model := inference_model(models[role], runtime)) is None:
        raise InputError(f"Setting 'guards.{role}_model' must name a model with an 'entailment' output.")
    return model
