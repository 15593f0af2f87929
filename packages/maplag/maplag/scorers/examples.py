"""Training rows, with each rewrite tied to its source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maplag.data.essays import Essay


@dataclass(frozen=True)
class Examples:
    """The first `originals` rows are originals. `sources` has each row's source, which for an original is itself.

    `traits` has each row's further scores, and `prompts` its prompt.
    """

    texts: list[str]
    scores: list[float]
    sources: list[int]
    originals: int
    traits: Sequence[tuple[float, ...]] = ()
    prompts: Sequence[str] = ()

    @property
    def all_scores(self) -> np.ndarray:
        """(rows, traits), with `scores` first."""
        return np.column_stack([self.scores, *zip(*self.traits, strict=True)])

    @property
    def pooled(self) -> bool:
        return len(set(self.prompts)) > 1


def examples_of(essays: Sequence[Essay]) -> Examples:
    """Rewrites whose source is not among `essays` are left out."""
    index = {essay.id: position for position, essay in enumerate(essay for essay in essays if not essay.source_id)}
    rows = [essay for essay in essays if not essay.source_id] + [essay for essay in essays if essay.source_id in index]
    sources = [index[essay.source_id or essay.id] for essay in rows]
    return Examples(
        [essay.text for essay in rows],
        [essay.scored for essay in rows],
        sources,
        len(index),
        [essay.traits for essay in rows],
        [essay.prompt for essay in rows],
    )
