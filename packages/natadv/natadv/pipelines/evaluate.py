"""`natadv evaluate`: any model on saved failures or a test suite (4.2)."""

from collections.abc import Sequence

from advcommon.models.references import ModelRef
from advcommon.runs import Run
from natadv.config import Config
from natadv.data.examples import Dataset
from natadv.data.task import open_target
from natadv.pipelines.evaluate_report import report_evaluation


def evaluate(run: Run, dataset: Dataset, groups: Sequence[str], ref: ModelRef, config: Config) -> None:
    with run.stage("predict"):
        target, examples = open_target(run, ref, dataset, config)
        predicted = target.predict([example.text for example in examples])
    report_evaluation(run, examples, predicted, target.labels, groups, config.fail_under)
