"""Essays as encoder vectors.

A vector's last digits depend on its batch, so what is encoded together must not depend on what a process happens to
remember. A pipeline that reads the same essays again and again names them first, and they get fixed shards.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np

from advcommon.execution.shards import chunks, run_shards
from advcommon.models.encoders import Encoder
from advcommon.text import sentences
from maplag.scorers.repeats import without_repeats

SENTENCE_SHARD, ESSAY_SHARD = 1024, 32
Split = Callable[[str], list[str]]


@dataclass(frozen=True)
class Reading:
    """An essay's sentences, and for each encoder their vectors, (sentences, width)."""

    sentences: list[str]
    vectors: list[np.ndarray]

    def mean(self, encoder: int) -> np.ndarray:
        """Return one encoder's vector of the whole essay, with sentences weighted by their length."""
        sizes = np.array([len(sentence) + 1 for sentence in self.sentences])
        return sizes @ self.vectors[encoder] / sizes.sum()

    def only(self, keep: np.ndarray) -> "Reading":
        kept = [sentence for sentence, wanted in zip(self.sentences, keep, strict=True) if wanted]
        return Reading(kept, [vectors[keep] for vectors in self.vectors])


@dataclass
class _Corpus:
    essays: Sequence[str]
    shards: dict[Split, list[list[str]]] = field(default_factory=dict)
    vectors: dict[tuple[Split, Encoder], dict[str, np.ndarray]] = field(default_factory=dict)


_corpus: ContextVar[_Corpus | None] = ContextVar("corpus", default=None)


@contextmanager
def rereading(essays: Sequence[str]) -> Iterator[None]:
    """Within the block, another fold or a rewrite of these essays costs only what is new in it."""
    token = _corpus.set(_Corpus(essays))
    try:
        yield
    finally:
        _corpus.reset(token)


def encoder_name(setting: str) -> tuple[str, int]:
    """Return the model and the layer that `NAME:LAYERS` means. A name alone means the last layer."""
    name, colon, layers = setting.rpartition(":")
    return (name, int(layers)) if colon and layers.isdecimal() else (setting, -1)


def read_sentences(texts: Sequence[str], encoders: Sequence[Encoder], screen: bool) -> list[Reading]:
    """Return each essay read whole, a sentence at a time. With `screen`, repeated passages are left out."""
    split = _new_sentences if screen else _all_sentences
    essays = [split(text) for text in texts]
    known = [_vectors([sentence for essay in essays for sentence in essay], split, encoder) for encoder in encoders]
    return [Reading(essay, [np.array([each[s] for s in essay], np.float32) for each in known]) for essay in essays]


def read_tokens(texts: Sequence[str], encoder: Encoder) -> list[np.ndarray]:
    """Return (tokens, width) for each essay."""
    known = _vectors(texts, _whole, encoder)
    return [known[text] for text in texts]


def _all_sentences(text: str) -> list[str]:
    return sentences(text) or [""]


def _new_sentences(text: str) -> list[str]:
    return _all_sentences(without_repeats(text))


def _whole(text: str) -> list[str]:
    return [text]


def _vectors(texts: Sequence[str], split: Split, encoder: Encoder) -> dict[str, np.ndarray]:
    """Return the vectors of `texts`, which are parts that `split` made."""
    corpus, pooled = _corpus.get() or _Corpus([]), split is not _whole
    size = SENTENCE_SHARD if pooled else ESSAY_SHARD

    def encoded(shards: list[list[str]]) -> dict[str, np.ndarray]:
        found = run_shards("vectors/1", _encode, shards, encoder, pooled)
        return {text: vector for pair in zip(shards, found, strict=True) for text, vector in zip(*pair, strict=True)}

    if split not in corpus.shards:
        corpus.shards[split] = chunks(list(dict.fromkeys(p for essay in corpus.essays for p in split(essay))), size)
    known = corpus.vectors.setdefault((split, encoder), {})
    wanted = set(texts) - known.keys()
    known |= encoded([shard for shard in corpus.shards[split] if not wanted.isdisjoint(shard)])
    new = encoded(chunks([text for text in dict.fromkeys(texts) if text not in known], size))
    return {text: known[text] if text in known else new[text] for text in texts}


def _encode(texts: list[str], encoder: Encoder, pooled: bool) -> list[np.ndarray]:
    return list(encoder.embed(texts).astype(np.float16)) if pooled else encoder.tokens(texts)
