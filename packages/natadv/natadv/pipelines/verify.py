"""`natadv verify`: the last stage of `generate`, for candidates from any source."""

from dataclasses import replace

from advcommon.errors import InputError, suggest
from advcommon.models.device import choose_runtime
from advcommon.models.labels import fold_label
from advcommon.models.references import ModelRef
from advcommon.runs import Run
from natadv.config import Config
from natadv.data.candidates import read_candidates
from natadv.data.examples import Dataset
from natadv.data.splits import Parts, partition, shuffled
from natadv.data.task import note_truncation, open_target
from natadv.pipelines.candidates_report import calibration_grid, report_candidates
from natadv.verification.verifier import VerifyingPlan

LASTING = ("cut off", "unchanged", "people disagree", "people find it unnatural")
"""Rejections that verifying again cannot find or overturn."""


def verify(run: Run, given: Dataset, calibration: Dataset, ref: ModelRef, plan: VerifyingPlan, config: Config) -> None:
    target, examples = open_target(run, ref, calibration, config)
    note_truncation(run, target, given)
    names = {fold_label(label): label for label in target.labels}
    names |= {
        fold_label(str(old.label)): str(new.label) for old, new in zip(calibration.labelled, examples, strict=True)
    }
    candidates = []
    for candidate in read_candidates(given):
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
    # A judge that is not fitted here needs no training rows, so all the unsplit rows can calibrate it.
    learns = any(judge.learns for judge in plan.judges)
    unsplit = not learns and not any(example.split for example in examples)
    parts = Parts([], shuffled(examples, config.seed), []) if unsplit else partition(examples, config.seed)
    if not parts.train and learns:
        raise InputError(f"{calibration.source} has no train rows to fit a judge on. Add some, or pass --judge.")
    verifier = plan.fit(run, target, parts, choose_runtime(config))
    candidates = verifier.verify(candidates)
    trust = calibration_grid(run, verifier.directions.values(), candidates, config.judging.threshold is not None)
    report_candidates(run, candidates, [trust])
