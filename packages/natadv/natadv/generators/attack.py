"""Run a word-substitution attack on the texts that the target gets right."""

from collections.abc import Callable

from advcommon.errors import InputError
from advcommon.models.encoders import Encoder
from advcommon.models.loading import release_models
from advcommon.models.references import ModelRef
from advcommon.records import Text
from natadv.data.candidates import Candidate
from natadv.data.examples import with_written
from natadv.data.splits import short_first
from natadv.generators.keys import predictions
from natadv.generators.protocol import Job
from natadv.generators.swaps import Outcome

Search = Callable[[list[tuple[Text, int]], Encoder], list[Outcome]]


def attack(job: Job, search: Search, variant: str, similarity: ModelRef, longest: int | None) -> list[Candidate]:
    """Return one candidate per text attacked. Its requested label is its source's, which the attack means to keep."""
    run, target = job.run, job.target
    kept, asked = predictions(short_first(job.parts.test, longest), job.count, target, mistakes=False)
    if not kept:
        raise InputError(
            f"{target.ref.name} gets no labelled test row right, so there is none to attack. "
            "Pass more labelled rows, or check --label-map."
        )
    if len(kept) < job.count:
        run.note(f"Only {len(kept)} of the {job.count} texts were attacked: the target gets no more test rows right.")
    rows = [(example.text, target.labels.index(label)) for example, label in kept]
    with run.stage("attack"):
        outcomes = search(rows, Encoder(similarity, job.runtime))
        release_models()
    run.note(f"Method: {variant}.", warn=False)
    run.counts["queries"] = asked + sum(outcome.queries for outcome in outcomes)
    candidates = [
        Candidate(
            f"c{number}",
            example.id,
            with_written(example.text, outcome.text),
            outcome.replaced,
            label,
            rejection=None if outcome.replaced else "unchanged",
            extra={"method": variant},
        )
        for number, ((example, label), outcome) in enumerate(zip(kept, outcomes, strict=True), 1)
    ]
    return job.verify(candidates, ())
