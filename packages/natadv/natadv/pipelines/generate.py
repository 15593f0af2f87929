"""`natadv generate`: make candidates by one of the methods, and verify them."""

from advcommon.models.device import choose_runtime
from advcommon.models.functions import spread_sample
from advcommon.models.references import ModelRef
from advcommon.runs import Run
from natadv.config import Config
from natadv.data.examples import Dataset, written
from natadv.data.splits import partition
from natadv.data.task import open_target
from natadv.generators.protocol import Generator, Job
from natadv.pipelines.judges_report import announce_judges, report_verified
from natadv.verification.verifier import VerifyingPlan


def generate(
    run: Run, dataset: Dataset, ref: ModelRef, generator: Generator, plan: VerifyingPlan, config: Config
) -> None:
    target, examples = open_target(run, ref, dataset, config)
    parts, runtime = partition(examples, config.seed), choose_runtime(config)
    unlabelled = [row for row in dataset.examples if row.label is None and written(row.text).strip()]
    verifier = plan.fit(run, target, parts, spread_sample(dataset.texts), choose_runtime(config, int8=True))
    announce_judges(run, verifier.choice, config.judging.precision)
    run.counts["queries"] = 0
    candidates = generator.generate(
        Job(target, parts, unlabelled, config.count, verifier.verify, runtime, verifier.runtime, config.seed, run)
    )
    run.counts["queries"] += len(candidates)
    run.metrics["natural_proxy"] = sum(bool(c.extra["fluent"]) for c in candidates) / len(candidates)
    run.metrics["differs_from_requested"] = sum(c.predicted != c.requested for c in candidates) / len(candidates)
    report_verified(run, verifier, candidates)
