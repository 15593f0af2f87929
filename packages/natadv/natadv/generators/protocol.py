"""What a kind of generator provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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

    def rows(self) -> list[Example]:
        """Return the rows to start from, labelled or not. A marked test split stays unseen, to test a repair on."""
        rows = [*self.parts.train, *self.parts.dev, *self.parts.test, *self.unlabelled]
        return [row for row in rows if row.split != "test"] or rows

    def verify_misses(self, new: Sequence[Candidate], earlier: Sequence[Candidate]) -> list[Candidate]:
        """Verify, but spare the judges, which are dear, the texts that get the label asked for.

        A text that the judges give neither that label nor the target's is mostly a vague one, so it stays a suspect.
        """
        screened = [
            replace(c, rejection="target gives the requested label") if said == c.requested and not c.rejection else c
            for c, said in zip(new, self.target.predict([c.text for c in new]), strict=True)
        ]
        return [
            replace(c, confirmed=False, rejection="judge gives a third label")
            if c.confirmed and c.judged != c.requested
            else c
            for c in self.verify(screened, earlier)
        ]


class Generator(Protocol):
    """A frozen dataclass whose fields are its settings and models."""

    uses: ClassVar[tuple[str, ...]]
    """The settings that it reads, which a run records."""

    @classmethod
    def from_config(cls, config: Config) -> Self: ...

    def generate(self, job: Job) -> list[Candidate]:
        """Return up to `job.count` verified candidates, adding its own queries of the target to the run's counts."""
