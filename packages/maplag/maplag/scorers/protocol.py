"""What a kind of scorer provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from advcommon.models.runtime import Runtime
from maplag.config import Config
from maplag.scorers.examples import Examples

Tensors = dict[str, np.ndarray]


Predict = Callable[[Sequence[str]], np.ndarray]
"""Maps essays to one output each, or to (essays, traits)."""


@dataclass(frozen=True)
class Fitted:
    """`tensors` and `details` are stored. `held_out` has outputs for unseen essays, whose human scores are `human`.

    `across_prompts` has their outputs by a model that saw nothing of their prompt, where that is cheap to know.
    """

    tensors: Tensors
    held_out: np.ndarray
    human: Sequence[float] | np.ndarray
    details: dict[str, Any] = field(default_factory=dict)
    across_prompts: np.ndarray | None = None


class Scorer(Protocol):
    """A frozen dataclass whose fields are its settings and models. They key the cache."""

    uses: ClassVar[tuple[str, ...]]
    """The settings that it reads, which a run records."""
    needs_dev: ClassVar[bool]
    """Whether it validates on dev rows. If not, they join the training rows."""

    @classmethod
    def from_config(cls, config: Config) -> Self: ...

    def fit(self, train: Examples, dev: Examples, runtime: Runtime, checkpoint: Path) -> Fitted: ...

    @staticmethod
    def load(tensors: Tensors, details: dict[str, Any], runtime: Runtime) -> Predict: ...
