"""Fit one prompt's scorer of any kind, with its cut points and the limits of its flags."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from advcommon.errors import InputError
from advcommon.execution import cache
from advcommon.metrics import qwk
from advcommon.models.encoders import Encoder, own_pooling
from advcommon.models.references import ModelRef, find_model
from advcommon.models.runtime import Runtime
from advcommon.text import words
from maplag.config import Config
from maplag.data.essays import Essay, trait_names
from maplag.data.scale import Scale, fit_stretch, on_scale, scale_levels
from maplag.scorers import SCORERS
from maplag.scorers.certainty import fit_margin, review_curves, review_order
from maplag.scorers.examples import Examples, examples_of
from maplag.scorers.flags import BLANK, SHORT_SHARE
from maplag.scorers.manifest import Entry, Trait, text_hash
from maplag.scorers.plain_features import fit_plain
from maplag.scorers.protocol import Scorer
from maplag.scorers.reading import encoder_name, read_sentences
from maplag.scorers.store import build_scorer, save_scorer
from maplag.scorers.subjects import fit_subjects
from maplag.scorers.trained import on_trait

FEWEST_ESSAYS = 10
SHORTEST_CREDITED = 0.002
MOST_FLAGGED = 0.03
"""A flag that more than this share of the credited training essays raise does not mean here what it usually does."""


@dataclass(frozen=True)
class Trainer:
    """A kind of scorer, by name. `topic_encoder` tells off-topic essays, unless screening is off."""

    name: str
    scorer: Scorer
    topic_encoder: ModelRef | None
    scale: Scale | None = None

    @classmethod
    def from_config(cls, name: str, config: Config) -> Self:
        topics = find_model(encoder_name(config.best.encoders[0])[0]) if config.best.screen else None
        return cls(name, SCORERS[name].from_config(config), topics, config.scale)

    @property
    def uses(self) -> tuple[str, ...]:
        return (*self.scorer.uses, "best", "scale")

    def fit(self, train: Sequence[Essay], dev: Sequence[Essay], runtime: Runtime) -> Path:
        """Return a cached model folder. `train` may hold rewrites; those in `dev` are never used."""
        dev, needs_dev = [essay for essay in dev if not essay.source_id], self.scorer.needs_dev
        examples, validation = examples_of(train if needs_dev else [*train, *dev]), examples_of(dev)
        if examples.originals < FEWEST_ESSAYS or len(set(examples.scores)) < 2 or (needs_dev and not dev):
            where = f"Prompt '{train[0].prompt}'" if train and train[0].prompt else "The data"
            raise InputError(
                f"{where} is too small to train on. It needs about {2 * FEWEST_ESSAYS} essays and two different scores."
            )
        names = trait_names(train[0])
        if len(names) > 1 and needs_dev:
            raise InputError(f"--model {self.name} scores one trait. Pass one --score-column, or train best.")
        arguments = (
            examples,
            validation,
            names * (len(names) > 1),
            sorted({text_hash(essay.text) for essay in [*train, *dev]}),
            runtime,
        )
        return cache.folder("scorer", cache.digest(7, self, *arguments), partial(self._fit, *arguments))

    def _fit(
        self,
        train: Examples,
        dev: Examples,
        traits: list[str],
        seen: list[str],
        runtime: Runtime,
        folder: Path,
        checkpoint: Path,
    ) -> None:
        fitted, originals = self.scorer.fit(train, dev, runtime, checkpoint), train.texts[: train.originals]
        held_out, tensors = fitted.held_out.reshape(len(fitted.held_out), -1), fitted.tensors
        human, every = (
            np.reshape(fitted.human, held_out.shape),
            np.vstack([e.all_scores for e in (train, dev) if e.texts]),
        )
        scales = [_trait(*columns, self.scale) for columns in zip(held_out.T, human.T, every.T, strict=True)]
        levels, unflagged = scales[0].levels, [list[str]() for _ in human]
        found = [on_trait(own, scale, unflagged, False) for own, scale in zip(held_out.T, scales, strict=True)]
        first, validation = found[0], [qwk(own, each.predictions) for own, each in zip(human.T, found, strict=True)]
        assert first.doubt is not None
        details: dict[str, Any] = {"validation_qwk": validation[0], "validation_qwks": validation}
        details["review"] = review_curves(human[:, 0], first.predictions, review_order(unflagged, first.doubt))
        if fitted.across_prompts is not None:
            details["new_prompt_qwks"] = [
                qwk(own, on_trait(outputs, scale, unflagged, False).predictions)
                for own, outputs, scale in zip(human.T, fitted.across_prompts.T, scales, strict=True)
            ]
        topic_encoder = None
        if ref := self.topic_encoder:
            topic_encoder, encoder = (
                (ref.name, ref.revision, own_pooling(ref)),
                Encoder(ref, runtime, pooling=own_pooling(ref)),
            )
            tensors = tensors | fit_subjects(
                np.array([essay.mean(0) for essay in read_sentences(originals, [encoder], True)])
            )
        credited = np.array(train.scores[: train.originals]) > levels[0]
        lengths = np.array([len(words(text)) for text in originals])
        entry = Entry(
            kind=self.name,
            weights="weights.safetensors",
            **scales[0].model_dump(),
            traits=dict(zip(traits, scales, strict=False)),
            pooled_prompts=sorted({*map(text_hash, train.prompts)}) * train.pooled,
            plain=fit_plain(dev.texts if self.scorer.needs_dev else originals, first.raw),
            details=fitted.details | details,
            seen=seen,
            fewest_words=min(SHORT_SHARE * np.median(lengths), np.quantile(lengths[credited], SHORTEST_CREDITED)),
            topic_encoder=topic_encoder,
        )
        flags = build_scorer(entry, tensors, runtime).flags(originals, train.prompts)
        raised = Counter(flag for own, counts in zip(flags, credited, strict=True) if counts for flag in own)
        most = max(2, MOST_FLAGGED * credited.sum())
        entry.waived = sorted(flag for flag, count in raised.items() if count > most and flag != BLANK)
        save_scorer(entry, tensors, folder)


def _trait(outputs: np.ndarray, human: np.ndarray, scores: np.ndarray, scale: Scale | None) -> Trait:
    """`outputs` are for held-out essays, whose scores are `human`. All the `scores` show the scale."""
    levels, stretch = scale_levels(scale, scores.tolist()), fit_stretch(outputs, human)
    return Trait(levels=levels, stretch=stretch, margin=fit_margin(on_scale(outputs, stretch, levels), human, levels))
