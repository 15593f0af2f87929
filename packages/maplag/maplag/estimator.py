"""Our scorers as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from advcommon import progress
from advcommon.config import resolve
from advcommon.metrics import qwk
from advcommon.models.device import choose_runtime
from advcommon.models.references import folder_ref
from maplag.config import Config
from maplag.data.essays import load_essays
from maplag.data.splits import split_essays
from maplag.scorers.fitting import Trainer
from maplag.scorers.store import open_folder


class EssayScorer(RegressorMixin, BaseEstimator):
    """A scorer for one prompt. `X` holds texts, `settings` is as `--set`, and `score` is QWK. No run is logged."""

    def __init__(self, model: str = "best", seed: int = 0, settings: Mapping[str, Any] | None = None) -> None:
        self.model, self.seed, self.settings = model, seed, settings

    def fit(self, X: Iterable[str], y: Iterable[float]) -> Self:
        config = resolve(Config, "maplag", {"model": self.model, "seed": self.seed, "set": self.settings})
        given = load_essays(
            [[{"text": text, "score": score} for text, score in zip(_texts(X), y, strict=True)]], config
        )
        parts = split_essays([essay for essay in given.essays if essay.score is not None], self.seed, hold_out=False)
        runtime = choose_runtime(config)
        with progress.quietly(True):
            folder = Trainer.from_config(self.model, config).fit(parts["train"], parts["dev"], runtime)
        self.scorer_, self.lower_flagged_ = open_folder(folder_ref(folder), "", runtime), config.lower_flagged
        return self

    def predict(self, X: Iterable[str]) -> np.ndarray:
        with progress.quietly(True):
            return self.scorer_.score(_texts(X), self.lower_flagged_).predictions

    def score(self, X: Iterable[str], y: Iterable[float]) -> float:
        return qwk(list(y), self.predict(X))


def _texts(X: Iterable[str]) -> list[str]:
    """A list, a Series, or a table with one column."""
    cells = np.asarray(X, dtype=object)
    return [text if isinstance(text, str) else "" for text in cells.reshape(len(cells))]
