"""Whether prompts are handled one by one, or all as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from advcommon.errors import InputError
from advcommon.runs import Run
from maplag.config import Config
from maplag.data.essays import Essay, by_prompt

SMALL_PROMPT, TINY_PROMPT = 100, 20
"""Prompts are too small alone if their median has fewer essays than the first, or any fewer than the second."""
SHARED_SCALE = 0.35
"""The most of the scores' variance that the prompt may explain."""
TOP_CHANCE = 0.01


def prompt_groups(run: Run, essays: Sequence[Essay], config: Config) -> dict[str, list[Essay]]:
    """Return the scored essays by prompt, or all under "" if they are pooled."""
    groups = by_prompt([essay for essay in essays if essay.score is not None])
    if len(groups) < 2 or config.pool is False:
        return groups
    originals = [[essay.scored for essay in group if not essay.source_id] for group in groups.values()]
    sizes, shared = [*map(len, originals)], bool(config.scale) or _share_a_scale(originals)
    if config.pool and not shared:
        raise InputError("--pool: the prompts' scores seem to be on different scales. If they are not, pass --scale.")
    small = np.median(sizes) < SMALL_PROMPT or min(sizes) < TINY_PROMPT
    if not (config.pool or (small and shared and (config.scale or _share_a_top(originals)))):
        return groups
    if not config.pool:
        run.note(
            f"The {len(groups)} prompts are small and seem to share a scale, so they are pooled (see `--no-pool`).",
            warn=False,
        )
    return {"": pooled([essay for group in groups.values() for essay in group])}


def pooled(essays: list[Essay]) -> list[Essay]:
    """Return the essays with ids that are unique across prompts."""
    if len({essay.id for essay in essays}) == len(essays):
        return essays
    return [replace(e, id=f"{e.prompt}/{e.id}", source_id=e.source_id and f"{e.prompt}/{e.source_id}") for e in essays]


def _share_a_scale(scores: Sequence[Sequence[float]]) -> bool:
    everything = np.concatenate([*scores])
    within = sum(np.var(own) * len(own) for own in scores if own) / max(1, len(everything) - len(scores))
    return len(everything) == len(scores) or bool(within >= (1 - SHARED_SCALE) * everything.var())


def _share_a_top(scores: Sequence[Sequence[float]]) -> bool:
    """Whether chance explains each prompt's lack of the others' highest scores. Else it may be marked out of less."""
    everything = np.concatenate([*scores])
    chances = [(1 - np.sum(everything > max(own)) / (len(everything) - len(own))) ** len(own) for own in scores if own]
    return bool(min(chances) >= TOP_CHANCE / len(chances))
