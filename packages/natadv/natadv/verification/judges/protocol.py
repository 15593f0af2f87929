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

    uses: ClassVar[tuple[str, ...]]
    """The settings that it reads, which a run records."""
    learns: ClassVar[bool]
    """Whether it learns from the rows that it is fitted on, so that they cannot also measure it."""
    only_votes: ClassVar[bool]
    """Whether its label counts, but not how sure it is."""

    @classmethod
    def from_config(cls, config: Config) -> Self: ...

    def fit(self, rows: Sequence[Example], labels: tuple[str, ...], runtime: Runtime) -> Self:
        """Return the judge of these labels."""

    def probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        """Return (texts, labels), in the order of the labels that it was fitted for."""
