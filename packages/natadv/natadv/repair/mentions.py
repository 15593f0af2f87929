"""Harmless sentences that name a group (model-written, model-labelled).

A model that learns abuse from few examples learns that naming a group is abuse. Most of these templates teach
otherwise; the rest, with all their sentences, only ever check.
"""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from advcommon.config import read_yaml
from natadv.data.examples import Example
from natadv.data.splits import shuffled


def harmless_mentions(label: str, purposes: Sequence[str], seed: int) -> list[Example]:
    """`purposes` name lists of templates: `teach`, `harden` or `check`."""
    content = read_yaml(Path(str(files("natadv") / "samples/mentions.yaml")))
    templates = [template for purpose in purposes for template in content[purpose]]
    texts = [template.format(group) for template in templates for group in content["groups"]]
    return shuffled(
        [Example(f"mention-{index}", text[0].upper() + text[1:], label) for index, text in enumerate(texts)], seed
    )
