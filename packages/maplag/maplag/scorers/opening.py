"""Open the scorer that the user named."""

from advcommon.config import Shared
from advcommon.models.references import ModelRef
from maplag.scorers.trained import TrainedScorer, function_scorer


def open_scorer(ref: ModelRef, prompt: str, settings: Shared) -> TrainedScorer:
    """Return a function, or one prompt's scorer from a model folder. Only a folder needs torch."""
    if ref.is_function:
        return function_scorer(ref.name)
    from advcommon.models.device import choose_runtime
    from maplag.scorers.store import open_folder

    return open_folder(ref, prompt, choose_runtime(settings))
