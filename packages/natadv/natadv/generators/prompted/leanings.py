"""Which label each common word suggests to the target, asked once of the word alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import wordfreq

from advcommon.models.classifier import Classifier
from advcommon.text import folded_words

COMMON_WORDS, OWN_WORDS = 2000, 1000


@dataclass(frozen=True)
class Leanings:
    """`log_probabilities` is (words, labels)."""

    words: list[str]
    labels: tuple[str, ...]
    log_probabilities: np.ndarray

    def towards(self, label: str, away_from: str) -> dict[str, float]:
        """Return each word's pull from one label to the other, in standard deviations, from -2 to 2."""
        pulls = (
            self.log_probabilities[:, self.labels.index(label)]
            - self.log_probabilities[:, self.labels.index(away_from)]
        )
        scaled = ((pulls - np.median(pulls)) / (pulls.std() or 1)).clip(-2, 2).round(1) if len(pulls) else pulls
        return {word: pull for word, pull in zip(self.words, scaled.tolist(), strict=True) if pull}


def ask_leanings(texts: Sequence[str], target: Classifier) -> Leanings:
    """Return the leanings of common English words and of these texts' own. With no texts, there are none."""
    own = [word for word, _ in Counter(word for text in texts for word in folded_words(text)).most_common(OWN_WORDS)]
    words = [word for word in dict.fromkeys(wordfreq.top_n_list("en", COMMON_WORDS) + own) if texts and word.isalpha()]
    return Leanings(words, target.labels, np.log(target.cached_probabilities(words) + 1e-6))
