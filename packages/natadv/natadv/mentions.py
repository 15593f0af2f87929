"""Harmless sentences that name a group (model-written, model-labelled).

A model that learns abuse from few examples learns that naming a group is abuse. Most of these templates teach
otherwise; the rest, with all their sentences, only ever check.
"""

from importlib.resources import files
from pathlib import Path

from advcommon.config import read_yaml
from natadv.datasets import Example, shuffled


def harmless_mentions(label: str, purpose: str, seed: int) -> list[Example]:
    """`purpose` is `teach` (for judges), `harden` (those and more) or `check`."""
    content = read_yaml(Path(str(files("natadv") / "samples/mentions.yaml")))
    templates = content[purpose] + (content["teach"] if purpose == "harden" else [])
    texts = [template.format(group) for template in templates for group in content["groups"]]
    return shuffled(
        [Example(f"mention-{at}", text[0].upper() + text[1:], label) for at, text in enumerate(texts)], seed
    )
