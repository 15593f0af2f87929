"""Open the scorer that the user named."""

from collections.abc import Sequence
from dataclasses import replace

from advcommon.errors import InputError, listing
from advcommon.models.references import ModelRef
from advcommon.tables.columns import fold
from maplag.config import Config
from maplag.data.essays import Essay, by_prompt
from maplag.scorers.manifest import manifest_of
from maplag.scorers.trained import TrainedScorer, function_scorer


def open_scorer(ref: ModelRef, prompt: str, config: Config, sources: Sequence[str] = ()) -> TrainedScorer:
    """Return a function, or one prompt's scorer from a model folder. Only a folder needs torch.

    Of several traits, the one that `--score-column` names stands for the scorer.
    """
    if ref.is_function:
        return replace(function_scorer(ref.name), sources=tuple(sources))
    from advcommon.models.device import choose_runtime
    from maplag.scorers.store import open_folder

    scorer = open_folder(ref, prompt, choose_runtime(config))
    traits = list(scorer.entry.traits) if scorer.entry and config.score_column else []
    matches = [index for index, name in enumerate(traits) if fold(name) == fold(config.score_column[0])]
    if traits and not matches:
        raise InputError(f"--score-column: {ref.name} scores the traits {listing(traits, 30)}. Name one of them.")
    return replace(scorer, trait=matches[0] if matches else 0, sources=tuple(sources))


def groups_for(ref: ModelRef, essays: Sequence[Essay]) -> dict[str, list[Essay]]:
    """Return the essays that each of a model's scorers takes. A pooled model takes them all."""
    return {"": list(essays)} if manifest_of(ref.name).pooled else by_prompt(essays)
