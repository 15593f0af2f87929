"""A scorer that is ready to use: one of ours, or the user's function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from advcommon.errors import InputError
from advcommon.execution.shards import chunks
from advcommon.models.functions import call_function
from maplag.data.scale import nearest_level, on_scale
from maplag.scorers.certainty import intervals
from maplag.scorers.flags import BLANK, COPIED, GIBBERISH, NOT_ENGLISH, OFF_TOPIC, copies, text_flags
from maplag.scorers.manifest import Entry, Trait, text_hash
from maplag.scorers.protocol import Predict

ESSAYS_AT_ONCE = 2000
FUNCTION_FEWEST_WORDS = 3


@dataclass(frozen=True)
class Scores:
    """`raw` is the model's unrounded output. `unrounded` and `predictions` are the lowest score where flags apply.

    `interval` has the lowest and highest likely human scores. `traits` has every trait's, if there are several.
    """

    raw: np.ndarray
    unrounded: np.ndarray
    predictions: np.ndarray
    flags: list[list[str]]
    interval: tuple[np.ndarray, np.ndarray] | None = None
    doubt: np.ndarray | None = None
    traits: dict[str, "Scores"] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainedScorer:
    """One prompt's scorer. A function has no entry: its outputs are its scores, and flags never change them.

    `trait` is the one that stands for the scorer, and `sources` are texts that a response must not merely copy.
    """

    predict: Predict
    entry: Entry | None = None
    off_topic: Callable[[Sequence[str]], list[bool]] | None = None
    trait: int = 0
    sources: tuple[str, ...] = ()

    @property
    def scales(self) -> list[Trait]:
        return ([*self.entry.traits.values()] or [self.entry]) if self.entry else []

    @property
    def levels(self) -> list[float]:
        return self.scales[self.trait].levels if self.entry else []

    def raw(self, texts: Sequence[str], trimmed: bool = True) -> np.ndarray:
        """Return unrounded scores. Unless `trimmed`, they may run any distance beyond the scale."""
        if not texts:
            return np.empty(0)
        outputs = self._outputs(texts)[:, self.trait]
        if self.entry is None:
            return outputs
        stretch = self.scales[self.trait].stretch
        return on_scale(outputs, stretch, self.levels) if trimmed else stretch[0] * outputs + stretch[1]

    def flags(self, texts: Sequence[str], prompts: Sequence[str] = ()) -> list[list[str]]:
        """Return each text's reasons for being unscorable. A pooled scorer knows the topics of its own prompts only."""
        fewest = self.entry.fewest_words if self.entry else FUNCTION_FEWEST_WORDS
        found = [
            text_flags(text, fewest or 0) + [COPIED] * (bool(self.sources) and copies(text, self.sources))
            for text in texts
        ]
        known = self.entry.pooled_prompts if self.entry else []
        if self.off_topic:
            rows = [row for row in range(len(texts)) if not known or (prompts and text_hash(prompts[row]) in known)]
            for batch in chunks(rows, ESSAYS_AT_ONCE):
                for row, stray in zip(batch, self.off_topic([texts[row] for row in batch]), strict=True):
                    found[row] += [OFF_TOPIC] * (stray and not {BLANK, GIBBERISH, NOT_ENGLISH} & set(found[row]))
        waived = self.entry.waived if self.entry else []
        return [[flag for flag in own if flag not in waived] for own in found]

    def score(self, texts: Sequence[str], lower_flagged: bool = True, prompts: Sequence[str] = ()) -> Scores:
        outputs, flags = self._outputs(texts), self.flags(texts, prompts)
        if self.entry is None:
            return Scores(outputs[:, 0], outputs[:, 0], outputs[:, 0], flags)
        each = [
            on_trait(column, scale, flags, lower_flagged) for column, scale in zip(outputs.T, self.scales, strict=True)
        ]
        return replace(each[self.trait], traits=dict(zip(self.entry.traits, each, strict=False)))

    def _outputs(self, texts: Sequence[str]) -> np.ndarray:
        return np.concatenate([self.predict(part).reshape(len(part), -1) for part in chunks(texts, ESSAYS_AT_ONCE)])


def on_trait(outputs: np.ndarray, trait: Trait, flags: list[list[str]], lower_flagged: bool) -> Scores:
    """Return one trait's scores.

    Stretching and rounding move a score away from the model's best guess, and the further, the likelier a large miss.
    On ELLIPSE that finds such misses far better than the posterior variance does.
    """
    raw = on_scale(outputs, trait.stretch, trait.levels)
    unrounded = np.where([lower_flagged and bool(own) for own in flags], trait.levels[0], raw)
    predictions, interval = nearest_level(unrounded, trait.levels), None
    if trait.margin is not None:
        low, high = intervals(raw, trait.margin, trait.levels)
        interval = np.minimum(low, predictions), high
    best_guess = outputs.clip(trait.levels[0], trait.levels[-1])
    return Scores(raw, unrounded, predictions, flags, interval, abs(nearest_level(raw, trait.levels) - best_guess))


def function_scorer(name: str) -> TrainedScorer:
    """Return the user's function as a scorer."""

    def predict(texts: Sequence[str]) -> np.ndarray:
        answers = call_function(name, texts)
        try:
            return np.asarray_chkfinite(answers, float).reshape(len(texts))
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must return one finite number per essay.") from error

    return TrainedScorer(predict)
