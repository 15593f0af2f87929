"""Which generator a run uses."""

from natadv.config import Config, Generator
from natadv.data.examples import Dataset

FEWEST_TO_TUNE, MOST_LABELS_TO_TUNE = 2000, 5


def generator_name(dataset: Dataset, config: Config) -> str:
    """Return its name in the table. Tuning needs thousands of rows with few labels, so other data is prompted."""
    kind, labelled = config.generator.kind, dataset.labelled
    if config.method != "natadv":
        return config.method
    if kind != "auto":
        return "tuned" if kind == "tuned" else "prompted"
    set_up_for_tuning = config.generator != Generator() or config.relearn_after is not None
    plenty = len(labelled) >= FEWEST_TO_TUNE and len({row.label for row in labelled}) <= MOST_LABELS_TO_TUNE
    return "tuned" if set_up_for_tuning or plenty else "prompted"
