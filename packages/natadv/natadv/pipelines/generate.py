"""`natadv generate`: make candidates by one of the methods, and verify them."""

from collections.abc import Mapping

from advcommon.errors import InputError
from advcommon.models.loading import release_models
from advcommon.models.references import ModelRef
from advcommon.runs import Run
from natadv.adversaries import natural_adversaries
from natadv.baselines.search import attack
from natadv.config import Config
from natadv.datasets import Dataset, partition, short_first
from natadv.findings import calibration_grid, report_candidates
from natadv.task import open_target
from natadv.verification import fit_verifier

FEWEST_ROWS = 20


def generate(run: Run, dataset: Dataset, models: Mapping[str, ModelRef], config: Config) -> None:
    target, examples = open_target(run, models["target"], dataset, config)
    parts = partition(examples, config.seed)
    if len(parts.train) < FEWEST_ROWS or not parts.test:
        raise InputError(
            f"{dataset.source} leaves {len(parts.train)} rows to train on and {len(parts.test)} to start from. "
            f"Pass more rows: at least {2 * FEWEST_ROWS}, and thousands for good results."
        )
    verifier = fit_verifier(run, target, parts, models, config)
    if config.method == "natadv":
        candidates = natural_adversaries(run, parts, models["generator"], verifier, config)
    else:
        with run.stage("attack"):
            candidates = attack(run, target, short_first(parts.test, config.probe.longest), models, config)
            release_models()
        with run.stage("verify"):
            candidates = verifier.verify(candidates)
    run.counts["queries"] += len(candidates)
    run.metrics["natural_proxy"] = sum(c.extra["fluent"] for c in candidates) / len(candidates)
    run.metrics["differs_from_requested"] = sum(c.predicted != c.requested for c in candidates) / len(candidates)
    trust = calibration_grid(run, verifier.directions.values(), candidates, config.judging.threshold is not None)
    report_candidates(run, candidates, [trust])
