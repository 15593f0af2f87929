"""The generator's input (equation 1): keys, then a label, then the text.

Departures: a premise comes first and is given, not generated. A generator that also learns from the target's
mistakes is told what the target predicted, so that it can be asked for a text on which the two differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

LONGEST_PREMISE, LONGEST_KEYS = 350, 100
MARKS = ("[attr]", "[label]", "[text]")


@dataclass(frozen=True)
class Prompt:
    """`predicted` and `label` are positions in the target's labels."""

    premise: str | None
    keys: tuple[str, ...]
    predicted: int | None
    label: int


def control_tokens(labels: Sequence[str]) -> dict[str, str]:
    """Each control token, and the words whose embeddings it starts from."""
    marks = dict(zip(MARKS, (" keywords", " label", " text"), strict=True))
    return marks | {
        f"[{role}{index}]": f" {name}" for role in ("predicted", "label") for index, name in enumerate(labels)
    }


def encode(prompts: Sequence[Prompt], tokenizer: Any) -> list[list[int]]:
    """Control tokens go in by id, so the same characters in a user's text stay plain text."""
    premises = tokenizer([prompt.premise or "" for prompt in prompts], add_special_tokens=False).input_ids
    keys = tokenizer(
        ["".join(f" {key}" for key in prompt.keys) for prompt in prompts], add_special_tokens=False
    ).input_ids
    rows = []
    for prompt, premise, words in zip(prompts, premises, keys, strict=True):
        verdict = [] if prompt.predicted is None else [f"[predicted{prompt.predicted}]"]
        start, *tail = tokenizer.convert_tokens_to_ids(
            [MARKS[0], *verdict, MARKS[1], f"[label{prompt.label}]", MARKS[2]]
        )
        rows.append([tokenizer.eos_token_id, *premise[:LONGEST_PREMISE], start, *words[:LONGEST_KEYS], *tail])
    return rows
