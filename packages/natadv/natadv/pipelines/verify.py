"""`natadv verify`: find the failures among texts from any source, such as a model's production logs."""

from dataclasses import replace

from advcommon.errors import InputError, suggest
from advcommon.models.device import choose_runtime
from advcommon.models.functions import spread_sample
from advcommon.models.labels import fold_label
from advcommon.models.references import ModelRef
from advcommon.runs import Run
from natadv.config import Config
from natadv.data.candidates import Candidate
from natadv.data.examples import Dataset
from natadv.data.splits import Parts, partition
from natadv.data.task import note_truncation, open_target
from natadv.pipelines.judges_report import announce_judges, report_verified
from natadv.verification.verifier import VerifyingPlan

LASTING = ("cut off", "unchanged", "people disagree", "people find it unnatural")
"""Rejections that verifying again cannot find or overturn."""


def verify(
    run: Run,
    given: Dataset,
    found: list[Candidate],
    calibration: Dataset | None,
    ref: ModelRef,
    plan: VerifyingPlan,
    config: Config,
) -> None:
    """`found` has the rows of `given` as candidates."""
    # A candidate's own label is only what its author meant, so it must not shape the target's labels.
    rows = calibration or given.without_labels()
    target, examples = open_target(run, ref, rows, config)
    if calibration:
        note_truncation(run, target, given)
    names = {fold_label(label): label for label in target.labels}
    names |= {fold_label(str(old.label)): str(new.label) for old, new in zip(rows.labelled, examples, strict=True)}
    candidates = []
    for candidate in found:
        if candidate.human and fold_label(candidate.human) not in names:
            raise InputError(
                f"{given.source}, id {candidate.id}: unknown label. {suggest(candidate.human, target.labels)}"
            )
        human, requested = (
            label and names.get(fold_label(label), label) for label in (candidate.human, candidate.requested)
        )
        stands = candidate.rejection in LASTING or (human and candidate.rejection == "duplicate")
        lasting = candidate.rejection if stands else None
        candidates.append(replace(candidate, human=human, requested=requested, rejection=lasting))
    parts = partition(examples, config.seed)
    # No row is needed to start from, so those that `generate` would set aside for that measure the judges too.
    spare, marked = ([row for row in parts.test if (row.split == "test") == wanted] for wanted in (False, True))
    parts = (
        Parts(parts.train, parts.dev + spare, marked) if parts.train or parts.dev or spare else Parts([], marked, [])
    )
    verifier = plan.fit(run, target, parts, spread_sample(given.texts), choose_runtime(config, int8=True))
    announce_judges(run, verifier.choice, config.judging.precision)
    report_verified(run, verifier, verifier.verify(candidates))
