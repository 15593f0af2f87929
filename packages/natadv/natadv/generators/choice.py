"""Which generator a run uses."""

from advcommon.models.labels import fold_label, is_index
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from natadv.config import Config, Generator, Prompting
from natadv.data.datasets import NLI
from natadv.data.examples import Dataset

FEWEST_TO_TUNE, MOST_LABELS_TO_TUNE = 2000, 5


def generator_name(dataset: Dataset, target: ModelRef, config: Config) -> str:
    """Tuning needs thousands of rows with few labels, so other data is edited or prompted."""
    kind, labelled = config.generator.kind, dataset.labelled
    if config.method != "natadv":
        return config.method
    if kind != "auto":
        return "tuned" if kind == "tuned" else "prompted"
    set_up_for_tuning = config.generator != Generator() or config.relearn_after is not None
    plenty = len(labelled) >= FEWEST_TO_TUNE and len({row.label for row in labelled}) <= MOST_LABELS_TO_TUNE
    if set_up_for_tuning or plenty:
        return "tuned"
    set_up_for_prompting = config.prompting != Prompting()
    return "edits" if dataset.pairs and not set_up_for_prompting and _is_inference(dataset, target) else "prompted"


def _is_inference(dataset: Dataset, target: ModelRef) -> bool:
    from advcommon.models.transformer import inference_model  # imports torch

    names = {fold_label(str(row.label)) for row in dataset.labelled}
    if target.is_black_box or not all(map(is_index, names)):
        return names == set(NLI.values())
    return (model := inference_model(target, Runtime())) is not None and len(model.labels) == len(NLI)
