"""The tokens that an anchored fill is built from.

Left free, BART rarely says what the hidden phrase said. So it refills the phrase token by token, choosing at each
place between the word that was there and that word's near-synonyms.
"""

from typing import Any

from advcommon.text import word_spans
from maplag.rewriting.fillers.synonyms import Synonyms
from maplag.rewriting.phrases import Gap

NEARNESS_BONUS, NEUTRAL_NEARNESS = 14.0, 0.43
"""Nats per unit of nearness, and the nearness that earns none. Chosen with the synonyms' own limits."""
Options = list[tuple[int, float]]
"""Tokens, each with a bonus in nats."""


def anchors(gap: Gap, synonyms: Synonyms, tokenizer: Any) -> list[Options]:
    """The options at each token of the phrase. A nearer synonym has a larger bonus, as BART cannot see the original."""
    phrase = " " + " ".join(gap.phrase.split())
    encoded = tokenizer(phrase, add_special_tokens=False, return_offsets_mapping=True)
    whole_words = {end: phrase[start:end] for start, end in word_spans(phrase)}
    places: list[Options] = []
    for token, (start, end) in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
        word = piece if whole_words.get(end) == (piece := phrase[start:end].strip()) else ""
        others = {{"a": "an", "an": "a"}[word]: NEUTRAL_NEARNESS} if word in ("a", "an") else synonyms.get(word, {})
        if word.istitle() and gap.start == gap.sentence[0] and not places:  # any other capital marks a name
            others = {other.title(): nearness for other, nearness in synonyms.get(word.lower(), {}).items()}
        spelt = ((tokenizer.encode(f" {other}", add_special_tokens=False), near) for other, near in others.items())
        places.append(
            [
                (token, 0.0),
                *((ids[0], NEARNESS_BONUS * (near - NEUTRAL_NEARNESS)) for ids, near in spelt if len(ids) == 1),
            ]
        )
    return places
