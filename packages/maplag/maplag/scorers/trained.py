"""A scorer that is ready to use: one of ours, or the user's function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from advcommon.errors import InputError
from advcommon.execution.shards import chunks
from advcommon.models.functions import call_function
from maplag.data.scale import nearest_level, on_scale
from maplag.scorers.flags import BLANK, GIBBERISH, NOT_ENGLISH, OFF_TOPIC, text_flags
from maplag.scorers.manifest import Entry
from maplag.scorers.protocol import Predict

ESSAYS_AT_ONCE = 2000
FUNCTION_FEWEST_WORDS = 3


@dataclass(frozen=True)
class Scores:
    """`raw` is the model's unrounded output. `unrounded` and `predictions` are the lowest score where flags apply."""

    raw: np.ndarray
    unrounded: np.ndarray
    predictions: np.ndarray
    flags: list[list[str]]


@dataclass(frozen=True)
class TrainedScorer:
    """One prompt's scorer. A function has no entry: its outputs are its scores, and flags never change them."""

    predict: Predict
    entry: Entry | None = None
    off_topic: Callable[[Sequence[str]], list[bool]] | None = None

    def raw(self, texts: Sequence[str]) -> np.ndarray:
        outputs = np.concatenate([np.empty(0), *map(self.predict, chunks(texts, ESSAYS_AT_ONCE))])
        return on_scale(outputs, self.entry.stretch, self.entry.levels) if self.entry else outputs

    def flags(self, texts: Sequence[str]) -> list[list[str]]:
        """Return each text's reasons for being unscorable."""
        fewest = self.entry.fewest_words if self.entry else FUNCTION_FEWEST_WORDS
        found = [text_flags(text, fewest or 0) for text in texts]
        if self.off_topic:
            strays = [stray for batch in chunks(texts, ESSAYS_AT_ONCE) for stray in self.off_topic(batch)]
            for own, stray in zip(found, strays, strict=True):
                own += [OFF_TOPIC] * (stray and not {BLANK, GIBBERISH, NOT_ENGLISH} & set(own))
        waived = self.entry.waived if self.entry else []
        return [[flag for flag in own if flag not in waived] for own in found]

    def score(self, texts: Sequence[str], lower_flagged: bool = True) -> Scores:
        raw, flags = self.raw(texts), self.flags(texts)
        if self.entry is None:
            return Scores(raw, raw, raw, flags)
        unrounded = np.where([lower_flagged and bool(own) for own in flags], self.entry.levels[0], raw)
        return Scores(raw, unrounded, nearest_level(unrounded, self.entry.levels), flags)


def function_scorer(name: str) -> TrainedScorer:
    """Return the user's function as a scorer."""

    def predict(texts: Sequence[str]) -> np.ndarray:
        answers = call_function(name, texts)
        try:
            return np.asarray_chkfinite(answers, float).reshape(len(texts))
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must return one finite number per essay.") from error

    return TrainedScorer(predict)
