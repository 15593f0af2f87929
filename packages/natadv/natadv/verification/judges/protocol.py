"""What a kind of judge provides."""

from collections.abc import Sequence
from typing import ClassVar, Protocol, Self

import numpy as np

from advcommon.models.runtime import Runtime
from advcommon.records import Text
from natadv.config import Config
from natadv.data.examples import Example


class Judge(Protocol):
    """A frozen dataclass whose fields are its settings, its models and what it has learnt."""

    uses: ClassVar[tuple[str, ...]] = ("judging",)
    """The settings that it reads, which a run records."""
    folds: ClassVar[int] = 0
    """The fits that measuring it takes: 0 if it learns nothing, 1 to hold the dev rows out, or more to cross-fit."""
    only_votes: ClassVar[bool] = False
    """Whether its label counts, but not how sure it is."""
    default_threshold: ClassVar[float] = 0.98
    """The confidence from which it is believed, where the user's rows cannot measure that."""
    least_threshold: ClassVar[float] = 0.98
    """The lowest that they can measure it down to. They seldom include the neutral and mixed texts that mislead it."""

    @classmethod
    def from_config(cls, config: Config) -> Self: ...

    def fit(self, rows: Sequence[Example], labels: tuple[str, ...], runtime: Runtime) -> Self:
        """Return the judge of these labels. Without labelled rows, it gets a few of the texts with no label."""

    def probabilities(self, texts: Sequence[Text], predicted: Sequence[str | None]) -> np.ndarray:
        """Return (texts, labels), in the order of the labels that it was fitted for. A row of zeros abstains.

        `predicted` has the target's labels, or None. They may spare work, but must never be shown to a model.
        """
