"""What `best` sees of an essay. Changing any of this changes the meaning of stored weights."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import csr_matrix, vstack
from sklearn.feature_extraction.text import HashingVectorizer

from advcommon.models.encoders import Encoder
from advcommon.models.loading import load_tokenizer
from advcommon.text import folded_words
from maplag.scorers.reading import Reading

BUCKETS = 2**18
CONNECTIVES = re.compile(
    r"\b(because|however|therefore|although|though|since|while|whereas|thus|moreover|furthermore|instead|despite"
    r"|unless|finally|also|example|instance|conclusion|which)\b"
)


def sparse_views(readings: Sequence[Reading]) -> list[csr_matrix]:
    """Which character n-grams and which word n-grams each essay has."""
    texts = [" ".join(reading.sentences) for reading in readings]
    words = HashingVectorizer(
        n_features=BUCKETS,
        ngram_range=(1, 2),
        token_pattern=r"\w+|[^\w\s]",
        binary=True,
        norm=None,
        alternate_sign=False,
    )
    return [vstack([_character_ngrams(text) for text in texts], "csr"), words.transform(texts).astype(np.float32)]


def _character_ngrams(text: str) -> csr_matrix:
    """Runs of two to five characters, hashed with array arithmetic, which is many times faster than by string."""
    codes = np.frombuffer(" ".join(text.casefold().split()).encode("utf-32-le"), np.uint32).astype(np.uint64)
    hashes, found = codes, []
    for size in range(1, 5):
        hashes = hashes[:-1] * np.uint64(1_000_003) + codes[size:]
        found.append((hashes * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(46))
    columns = np.unique(np.concatenate(found)).astype(np.int32)
    return csr_matrix((np.ones(len(columns), np.float32), columns, [0, len(columns)]), (1, BUCKETS))


def dense_views(readings: Sequence[Reading], encoders: Sequence[Encoder]) -> list[np.ndarray]:
    """Counts and rates, then each encoder's mean vector, with sentences weighted by their length."""
    ranks = load_tokenizer(encoders[0].ref).get_vocab()
    views = [np.array([_statistics(reading.sentences, ranks) for reading in readings])]
    views += [np.array([reading.mean(encoder) for reading in readings]) for encoder in range(len(encoders))]
    return [view.astype(np.float32) for view in views]


def _statistics(essay: list[str], ranks: Mapping[str, int]) -> list[float]:
    text = " ".join(essay)
    words = folded_words(text)
    plain = [word for word in words if word.isalpha()]
    known = {word for word in plain if word in ranks}
    lengths = np.array([len(sentence.split()) for sentence in essay] or [0])
    counts = [
        len(text),
        len(words),
        len(set(words)),
        len(essay),
        len(known),
        sum(len(word) > 6 for word in known),
        sum(ranks[word] > 5000 for word in known),
        sum(word.endswith(("ly", "tion", "ment", "ous", "ive")) for word in known),
        sum(word.endswith("ing") for word in known),
        text.count(","),
        len(re.findall(r'["“”]', text)),
        len(re.findall(r"[;:()?!]", text)),
        len(set(re.findall(r"@\w+", text))),
        len(CONNECTIVES.findall(text.casefold())),
        len({sentence.split()[0].casefold() for sentence in essay if sentence}),
    ]
    size = len(words) + 5
    rates = [
        len("".join(plain)) / (len(plain) + 1),
        sum(word not in ranks for word in plain) / size,
        len(set(words)) / size**0.75,
        float(np.log1p(lengths.mean())),
        float(np.log1p(lengths.std())),
        sum(sentence[:1].islower() for sentence in essay) / (len(essay) + 1),
        len(re.findall(r"\bi\b", text)) ** 0.5 / size**0.5,
        sum(word in ("and", "so", "then") for word in words) / size,
        sum(word in ("i", "you", "my", "me") for word in words) / size,
    ]
    return [*(count ** (1 / 3) for count in counts), *rates]
