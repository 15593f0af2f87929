"""Stage one (section 3): what the target predicts for each text, and the words that it leans on."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from advcommon.attribution.words import Explanation, places, words_at
from advcommon.config import Attribution
from advcommon.execution.shards import map_rows
from advcommon.models.classifier import NO_LABEL, Classifier
from advcommon.records import Text
from natadv.data.examples import Example


@dataclass(frozen=True)
class Probed:
    example: Example
    predicted: str
    explanation: Explanation
    keys: list[str]


def predictions(
    examples: Sequence[Example], rows: int, target: Classifier, mistakes: bool
) -> tuple[list[tuple[Example, str]], int]:
    """The first `rows` examples and their predictions (wrong ones only with `mistakes`), and the number asked."""
    kept, asked = list[tuple[Example, str]](), 0
    while len(kept) < rows and (batch := examples[asked : asked + rows - len(kept)]):
        predicted = target.predict([example.text for example in batch])
        kept += [
            (e, label)
            for e, label in zip(batch, predicted, strict=True)
            if label == e.label or (mistakes and label != NO_LABEL)
        ]
        asked += len(batch)
    return kept, asked


def attribution_method(target: Classifier, chosen: str | None) -> str:
    return chosen or ("ig" if getattr(target, "has_offsets", False) else "lime")


def probe(
    examples: Sequence[Example],
    predicted: Sequence[str],
    target: Classifier,
    method: str,
    settings: Attribution,
    seed: int,
) -> list[Probed]:
    """Attribute each example's predicted class by `method`: ig, lime, or random for the control."""
    rows = [(example.text, target.labels.index(label)) for example, label in zip(examples, predicted, strict=True)]
    work, size = {"ig": (_integrated_gradients, 64), "lime": (_lime, 8), "random": (_random, 4096)}[method]
    context = (target, settings, seed if method != "ig" else 0)
    explanations = map_rows(f"{method}/1", work, rows, *context, size=size, texts=[text for text, _ in rows])
    return [
        Probed(example, label, explanation, explanation.keys(settings.top))
        for example, label, explanation in zip(examples, predicted, explanations, strict=True)
    ]


def _integrated_gradients(
    rows: list[tuple[Text, int]], target: Any, settings: Attribution, _: int
) -> list[Explanation]:
    from advcommon.attribution import gradients  # captum is slow to import, and a cached run does not need it

    return gradients.explain([text for text, _ in rows], [label for _, label in rows], target, settings)


def _lime(rows: list[tuple[Text, int]], target: Classifier, settings: Attribution, seed: int) -> list[Explanation]:
    from advcommon.attribution import surrogate

    return surrogate.explain([t for t, _ in rows], [label for _, label in rows], target.probabilities, settings, seed)


def _random(rows: list[tuple[Text, int]], _: Classifier, settings: Attribution, seed: int) -> list[Explanation]:
    words = [words_at(text, places(text, settings.both_texts)) for text, _ in rows]
    draws = [np.random.default_rng([seed, zlib.crc32(" ".join(each).encode())]) for each in words]
    return [Explanation(each, draw.random(len(each)).tolist(), 0) for each, draw in zip(words, draws, strict=True)]
