"""`natadv explain`: the probing stage alone (section 3)."""

from advcommon.errors import InputError
from advcommon.models.classifier import NO_LABEL
from advcommon.models.references import ModelRef
from advcommon.runs import Run
from natadv.config import Config
from natadv.data.examples import Dataset
from natadv.data.task import is_about_abuse, open_target
from natadv.generators.keys import attribution_method, probe
from natadv.pipelines.explain_report import report_explanations


def explain(run: Run, dataset: Dataset, ref: ModelRef, config: Config) -> None:
    with run.stage("predict"):
        target, labelled = open_target(run, ref, dataset, config)
        predicted = target.predict(dataset.texts)
    answered = [index for index, label in enumerate(predicted) if label != NO_LABEL]
    if not answered:
        raise InputError(f"{ref.name} gave no text a label. Say what the labels are about with `chat.task`.")
    mapped = iter(labelled)
    rows = [row if row.label is None else next(mapped) for row in dataset.examples]
    examples, predicted = [rows[index] for index in answered], [predicted[index] for index in answered]
    with run.stage("attribute"):
        method = attribution_method(target, config.attribution)
        probed = probe(examples, predicted, target, method, config.explain, config.seed)
    abusive = is_about_abuse(target.labels, config.harmless_label)
    report_explanations(run, probed, target.labels, method, config.explain.both_texts, abusive)
