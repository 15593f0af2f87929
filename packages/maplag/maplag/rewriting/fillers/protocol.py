"""What a kind of filler provides."""

from collections.abc import Sequence
from typing import ClassVar, Protocol, Self

from advcommon.models.runtime import Runtime
from maplag.config import Config
from maplag.rewriting.lexicon import Lexicon
from maplag.rewriting.phrases import Gap


class Filler(Protocol):
    """A frozen dataclass whose fields are its settings, its models and what it has learnt. They key the cache."""

    uses: ClassVar[tuple[str, ...]]
    """The settings that it reads, which a run records."""
    phrasal: ClassVar[bool] = True
    """Whether its edits should change several words wherever they can."""

    @classmethod
    def from_config(cls, config: Config) -> Self: ...

    def fit(self, essays: Sequence[str], lexicon: Lexicon, runtime: Runtime) -> Self:
        """Return the filler for one prompt, given its training essays."""

    def can_rewrite(self, keyword: str) -> bool:
        """Whether a phrase around this lower-case word is worth trying."""
        return True

    def reach(self, gap: Gap) -> int | None:
        """Return how many words it could change here while leaving the rest exactly as written. None if it cannot."""
        return None

    def fills(self, gaps: Sequence[Gap], runtime: Runtime, seed: int) -> list[list[str]]:
        """Return, for each gap, distinct wordings other than the original, best first."""
