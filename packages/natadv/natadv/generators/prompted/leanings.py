"""Which label each common word suggests to the target, asked once of the word alone."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import wordfreq
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from advcommon.models.classifier import Classifier
from advcommon.text import NEGATION, folded_words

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


def telling(word: str) -> bool:
    """Whether a word could mislead: a negation, or any word but a number or a stop word such as `what's`."""
    stem = re.split("['’]", word.casefold())[0]
    return bool(NEGATION.match(word)) or (len(stem) > 1 and not stem.isdigit() and stem not in ENGLISH_STOP_WORDS)


def ask_leanings(texts: Sequence[str], target: Classifier) -> Leanings:
    """Return the leanings of common English words and of these texts' own. With no texts, there are none.

    Stop words have none either, since steering by them bends the grammar.
    """
    own = [word for word, _ in Counter(word for text in texts for word in folded_words(text)).most_common(OWN_WORDS)]
    pool = dict.fromkeys(wordfreq.top_n_list("en", COMMON_WORDS) + own) if texts else {}
    words = [word for word in pool if word.isalpha() and telling(word)]
    return Leanings(words, target.labels, np.log(target.cached_probabilities(words) + 1e-6))
