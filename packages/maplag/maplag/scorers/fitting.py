"""Fit one prompt's scorer of any kind, with its cut points and the limits of its flags."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from advcommon.errors import InputError
from advcommon.execution import cache
from advcommon.metrics import qwk
from advcommon.models.encoders import Encoder, own_pooling
from advcommon.models.references import ModelRef, find_model
from advcommon.models.runtime import Runtime
from advcommon.text import words
from maplag.config import Config
from maplag.data.essays import Essay
from maplag.data.scale import fit_stretch, nearest_level, on_scale
from maplag.scorers import SCORERS
from maplag.scorers.examples import Examples, examples_of
from maplag.scorers.flags import BLANK, SHORT_SHARE
from maplag.scorers.manifest import Entry, text_hash
from maplag.scorers.protocol import Scorer
from maplag.scorers.reading import read_sentences
from maplag.scorers.store import build_scorer, save_scorer
from maplag.scorers.subjects import fit_subjects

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

    @classmethod
    def from_config(cls, name: str, config: Config) -> Self:
        topics = find_model(config.best.encoders[0]) if config.best.screen else None
        return cls(name, SCORERS[name].from_config(config), topics)

    @property
    def uses(self) -> tuple[str, ...]:
        return (*self.scorer.uses, "best")

    def fit(self, train: Sequence[Essay], dev: Sequence[Essay], runtime: Runtime) -> Path:
        """Return a cached model folder. `train` may hold rewrites; those in `dev` are never used."""
        dev, needs_dev = [essay for essay in dev if not essay.source_id], self.scorer.needs_dev
        examples, validation = examples_of(train if needs_dev else [*train, *dev]), examples_of(dev)
        if examples.originals < FEWEST_ESSAYS or len(set(examples.scores)) < 2 or (needs_dev and not dev):
            where = f"Prompt '{train[0].prompt}'" if train and train[0].prompt else "The data"
            raise InputError(
                f"{where} is too small to train on. It needs about {2 * FEWEST_ESSAYS} essays and two different scores."
            )
        arguments = (examples, validation, sorted({text_hash(essay.text) for essay in [*train, *dev]}), runtime)
        return cache.folder("scorer", cache.digest(5, self, *arguments), partial(self._fit, *arguments))

    def _fit(
        self, train: Examples, dev: Examples, seen: list[str], runtime: Runtime, folder: Path, checkpoint: Path
    ) -> None:
        fitted, levels = self.scorer.fit(train, dev, runtime, checkpoint), sorted({*train.scores, *dev.scores})
        human, tensors, originals = np.array(fitted.human), fitted.tensors, train.texts[: train.originals]
        stretch = fit_stretch(fitted.held_out, human)
        validation_qwk = qwk(human, nearest_level(on_scale(fitted.held_out, stretch, levels), levels))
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
            levels=levels,
            stretch=stretch,
            details=fitted.details | {"validation_qwk": validation_qwk},
            seen=seen,
            fewest_words=min(SHORT_SHARE * np.median(lengths), np.quantile(lengths[credited], SHORTEST_CREDITED)),
            topic_encoder=topic_encoder,
        )
        flags = build_scorer(entry, tensors, runtime).flags(originals)
        raised = Counter(flag for own, counts in zip(flags, credited, strict=True) if counts for flag in own)
        most = max(2, MOST_FLAGGED * credited.sum())
        entry.waived = sorted(flag for flag, count in raised.items() if count > most and flag != BLANK)
        save_scorer(entry, tensors, folder)
