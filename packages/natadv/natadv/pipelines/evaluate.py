"""`natadv evaluate`: any model on saved failures or a test suite (4.2), alone or against an earlier version."""

from collections.abc import Sequence

from advcommon.models.references import ModelRef
from advcommon.runs import Run
from natadv.config import Config
from natadv.data.examples import Dataset
from natadv.data.task import is_about_abuse, open_target
from natadv.pipelines.evaluate_report import Evaluation, report_evaluation


def evaluate(
    run: Run, dataset: Dataset, groups: Sequence[str], ref: ModelRef, baseline: ModelRef | None, config: Config
) -> None:
    with run.stage("predict"):
        target, examples = open_target(run, ref, dataset, config)
        texts, before = [example.text for example in examples], None
        verdicts = target.verdicts(texts)
        if baseline:
            old, its_own = open_target(run, baseline, dataset, config)
            names = {theirs.label: str(ours.label) for theirs, ours in zip(its_own, examples, strict=True)}
            before = [
                names.get(label, label) for label in old.predict(texts)
            ]  # two models may name a class differently
    predicted, confidences = map(list, zip(*verdicts, strict=True))
    evaluation = Evaluation(
        examples, target.labels, predicted, confidences, before, is_about_abuse(target.labels, config.harmless_label)
    )
    report_evaluation(run, evaluation, groups, config.fail_under, config.fail_if_worse)
