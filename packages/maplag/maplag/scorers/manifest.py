"""A model folder's `scorer.json`, which can be checked without loading any weights."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from advcommon.config import FORMAT_VERSION, check_version
from advcommon.errors import InputError, listing
from advcommon.execution import cache
from advcommon.models.functions import FUNCTION
from advcommon.models.references import ModelRef, find_model, folder_revision
from maplag.data.essays import Essay

NAME = "scorer.json"


class Trait(BaseModel):
    """How one output becomes a score. The levels within `margin` of it hold the human score nine times in ten."""

    levels: list[float]
    stretch: tuple[float, float]
    margin: float | None = None


class Entry(Trait):
    """One prompt's scorer. `seen` has a short hash of each essay that it was fitted or validated on.

    `kind` is its name in the table of scorers. `waived` lists the flags that too many of its own essays raise.
    """

    kind: str
    weights: str
    details: dict[str, Any]
    seen: list[str]
    fewest_words: float | None = None
    topic_encoder: tuple[str, str, str] | None = None
    """Its name, revision and pooling."""
    waived: list[str] = []
    traits: dict[str, Trait] = {}
    """Every score column, if there are several. The first is the entry's own."""
    pooled_prompts: list[str] = []
    """A short hash of each prompt, if it was fitted on several."""
    plain: dict[str, tuple[float, float]] = {}
    """The mean of each plain feature, and its slope in a regression of the scores on them all."""


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    prompts: dict[str, Entry]
    columns: dict[str, str] = {}

    @property
    def pooled(self) -> bool:
        return any(entry.pooled_prompts for entry in self.prompts.values())

    def entry(self, prompt: str, source: object) -> Entry:
        """A model of one prompt also serves essays that name none, and the other way round."""
        if prompt in self.prompts:
            return self.prompts[prompt]
        if len(self.prompts) == 1 and (not prompt or "" in self.prompts):
            return next(iter(self.prompts.values()))
        essays = f"essays of prompt '{prompt}'" if prompt else "essays with no prompt column"
        raise InputError(f"{source} scores the prompts {listing(list(self.prompts))}, not {essays}. Check --prompt.")


def text_hash(text: str) -> str:
    return cache.digest(text.split())[:12]


def read_manifest(folder: Path) -> Manifest:
    try:
        content = json.loads((folder / NAME).read_bytes())
        check_version(content["format_version"], folder / NAME)
        return Manifest.model_validate(content)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder} has no readable {NAME}. Pass a folder from `maplag train`, or python:module:function."
        ) from error


def manifest_of(name: str | None) -> Manifest:
    """Return a model folder's manifest. That of a function, or of no model, is empty."""
    is_folder = name is not None and not name.startswith(FUNCTION)
    return read_manifest(Path(str(name)).expanduser().resolve()) if is_folder else Manifest(prompts={})


def find_scorer(name: str | None, essays: Sequence[Essay]) -> ModelRef:
    if name is None:
        raise InputError("Name the scorer: a folder from `maplag train`, or python:module:function.")
    if name.startswith(FUNCTION):
        return find_model(name, [essay.text for essay in essays])
    folder = Path(name).expanduser().resolve()
    manifest, prompts = read_manifest(folder), dict.fromkeys(essay.prompt for essay in essays)
    if "" in manifest.prompts and len(prompts) > 1 and not manifest.pooled:
        raise InputError(f"{name} was trained on one prompt, and the data has {listing(list(prompts))}. Pass --prompt.")
    for prompt in prompts:
        manifest.entry(prompt, name)
    return ModelRef(str(folder), folder_revision(folder))
