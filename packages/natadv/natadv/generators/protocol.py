"""What a kind of generator provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

from advcommon.models.classifier import Classifier
from advcommon.models.runtime import Runtime
from advcommon.runs import Run
from natadv.config import Config
from natadv.data.candidates import Candidate
from natadv.data.examples import Example
from natadv.data.splits import Parts


@dataclass(frozen=True)
class Job:
    """`verify(new, earlier)` returns the new candidates with their verdicts, so a generator can learn as it goes.

    `fast_runtime` may use int8, for a frozen model that only proposes text.
    """

    target: Classifier
    parts: Parts
    unlabelled: list[Example]
    count: int
    verify: Callable[[Sequence[Candidate], Sequence[Candidate]], list[Candidate]]
    runtime: Runtime
    fast_runtime: Runtime
    seed: int
    run: Run


class Generator(Protocol):
    """A frozen dataclass whose fields are its settings and models."""

    uses: ClassVar[tuple[str, ...]]
    """The settings that it reads, which a run records."""

    @classmethod
    def from_config(cls, config: Config) -> Self: ...

    def generate(self, job: Job) -> list[Candidate]:
        """Return up to `job.count` verified candidates, adding its own queries of the target to the run's counts."""
