"""Which generator a run uses."""

from advcommon.models.classifier import classifier_type
from advcommon.models.labels import fold_label, is_index
from advcommon.models.references import ModelRef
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
    return (
        "edits" if dataset.pairs and not set_up_for_prompting and _is_inference(dataset, target, config) else "prompted"
    )


def _is_inference(dataset: Dataset, target: ModelRef, config: Config) -> bool:
    """Whether the task has NLI's three labels. A coarser target, or a label map, may leave it fewer."""
    names = {fold_label(str(row.label)) for row in dataset.labelled if not is_index(str(row.label))}
    outputs = names if target.is_chat else classifier_type(target).find_outputs(target, dataset.texts).names
    merged = len(set(config.label_map.values())) < len(config.label_map)
    known = names | {fold_label(name) for name in outputs if not is_index(name)}
    return not merged and len(outputs) == len(NLI) and known == set(NLI.values())
