"""What a prompt's training essays say about words: how rare each is, and which are misspelt."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from advcommon.models.loading import load_tokenizer
from advcommon.models.references import ModelRef
from advcommon.text import folded_words


@dataclass(frozen=True)
class Lexicon:
    """`uses` counts training essays per word. `words` has every word of every essay."""

    essays: int
    uses: dict[str, int]
    misspelt: dict[str, bool]
    words: list[str]

    def idf(self, word: str) -> float:
        return math.log((1 + self.essays) / (1 + self.uses.get(word, 0))) + 1


def fit_lexicon(training: Sequence[str], everything: Sequence[str], speller: ModelRef) -> Lexicon:
    """Counts come from `training` alone. The dictionary is the vocabulary of `speller`."""
    uses = Counter(word for essay in training for word in set(folded_words(essay)))
    dictionary = {*load_tokenizer(speller).get_vocab(), ""}
    present = sorted({word for essay in everything for word in folded_words(essay)})

    def correct(word: str) -> bool:
        """In the dictionary, or so common here that it is a name or term from the task."""
        return uses[word] >= max(5, 0.03 * len(training)) or set(re.split(r"'\w*|-", word)) <= dictionary

    misspelt = {word: True for word in present if not word.startswith("@") and not correct(word)}
    return Lexicon(len(training), dict(sorted(uses.items())), misspelt, present)
