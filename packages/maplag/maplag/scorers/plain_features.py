"""Features that a teacher would name, and how much of a score each accounts for.

A scorer sees far more than these. They explain it through a regression of its own scores on them.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.linear_model import Ridge
from wordfreq import zipf_frequency

from advcommon.text import folded_words, sentences

NAMES = ("length", "spelling", "vocabulary", "sentence variety")
MISSPELT_ZIPF, COMMON_ZIPF = 2.5, 4.5
FEWEST_ESSAYS, MOST_ESSAYS = 10, 1000


def plain_features(text: str) -> list[float]:
    """Return the root of the word count, the shares of known and of less common words, and of distinct openings."""
    words = [word for word in folded_words(text) if word.isalpha()]
    zipfs = np.array([zipf_frequency(word, "en") for word in words] or [0])
    uncommon = {word for word, zipf in zip(words, zipfs, strict=False) if MISSPELT_ZIPF <= zipf < COMMON_ZIPF}
    parts = [folded_words(sentence) for sentence in sentences(text)]
    variety = len({part[0] for part in parts if part}) / (len(parts) + 2) ** 0.5
    return [len(words) ** 0.5, float(np.mean(zipfs >= MISSPELT_ZIPF)), len(uncommon) / (len(set(words)) + 5), variety]


def fit_plain(texts: Sequence[str], raw: np.ndarray) -> dict[str, tuple[float, float]]:
    """Return each feature's mean and slope, or nothing from too few essays."""
    if len(texts) < FEWEST_ESSAYS:
        return {}
    values = np.array([plain_features(text) for text in texts[:MOST_ESSAYS]])
    means, spreads = values.mean(0), values.std(0) + 1e-9
    slopes = Ridge().fit((values - means) / spreads, raw[:MOST_ESSAYS]).coef_ / spreads
    return {name: (float(mean), float(slope)) for name, mean, slope in zip(NAMES, means, slopes, strict=True)}


def contributions(text: str, fitted: Mapping[str, tuple[float, float]]) -> dict[str, float]:
    """Return the points that each feature adds, against an average essay."""
    own = dict(zip(NAMES, plain_features(text), strict=True))
    return {name: round(slope * (own[name] - mean), 4) for name, (mean, slope) in fitted.items()}
