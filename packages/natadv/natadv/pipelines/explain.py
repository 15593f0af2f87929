"""`natadv explain`: the probing stage alone (section 3)."""

from advcommon.models.references import ModelRef
from advcommon.runs import Run
from natadv.config import Config
from natadv.data.examples import Dataset
from natadv.data.task import harmless_label, open_target
from natadv.generators.keys import attribution_method, probe
from natadv.pipelines.explain_report import report_explanations


def explain(run: Run, dataset: Dataset, ref: ModelRef, config: Config) -> None:
    with run.stage("predict"):
        target, _ = open_target(run, ref, dataset, config)
        predicted = target.predict(dataset.texts)
    with run.stage("attribute"):
        method = attribution_method(target, config.attribution)
        probed = probe(dataset.examples, predicted, target, method, config.explain, config.seed)
    abusive = harmless_label(target.labels, config.harmless_label) is not None
    report_explanations(run, probed, target.labels, method, config.explain.both_texts, abusive)
