"""Near-synonyms of the words in a prompt's essays.

The limits were chosen by reading the pairs that they let through, on ASAP prompts 1, 3, 4, 6 and 7.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import compress

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize

from advcommon.execution.shards import chunks, map_rows, run_shards
from advcommon.models.encoders import Encoder
from advcommon.models.loading import load_model, load_tokenizer
from advcommon.models.references import ModelRef
from advcommon.models.transformer import TransformerClassifier
from advcommon.text import folded_words, sentences
from maplag.rewriting.lexicon import Lexicon

Synonyms = dict[str, dict[str, float]]
COMMON_TOKENS = 5000
MOST_SYNONYMS = 4
SAME_TENSE = 0.5
LOOK_ALIKE, SAME_STEM = 0.82, 0.44
"""Spelling similarity that makes two words confusable (`effect`, `affect`), or with one initial (`took`, `taken`)."""
SAME_SENSE = 0.85, 0.9
"""Least entailment both ways, by the quick judge and then by the strict one."""
FEW_SENTENCES, SELDOM_TOGETHER = 3, 0.1
# These have near neighbours that seldom fit the same grammar (`went`, `gone`) or sense (`keep going`, `stay going`).
LINKS = (
    "did does doing having shall just despite unless whilst regardless everybody anybody people said told says tells"
)
IRREGULAR = "went gone saw seen gave given took taken chose chosen began begun grew grown shown spoke spoken"
VAGUE = "good great thing things keeps kept keeping stay stays stayed staying make makes making"
# scikit-learn's list of stop words has some that carry meaning and have good synonyms.
CONTENT = "often almost perhaps many several find found show seems seemed whole very"
GRAMMAR = (ENGLISH_STOP_WORDS | {*f"{LINKS} {IRREGULAR} {VAGUE}".split()}) - {*CONTENT.split()}


@dataclass(frozen=True)
class Thesaurus:
    """The models that find near-synonyms. `judges` are NLI models, the quickest first."""

    infiller: ModelRef
    encoder: Encoder
    judges: tuple[TransformerClassifier, ...]
    nearness: float


def find_synonyms(lexicon: Lexicon, training: Sequence[str], thesaurus: Thesaurus) -> Synonyms:
    """Return each word's near-synonyms, with their nearness.

    Opposites, siblings (`sister`, `brother`) and companions (`cyclist`, `bike`) are neighbours too, and must go.
    """
    words = [word for word in lexicon.words if re.fullmatch("[a-z]{3,}", word) and word not in lexicon.misspelt]
    familiar = [word for word in words if lexicon.uses.get(word, 0) > 1]
    found = run_shards("neighbours/2", _neighbours, [words], familiar, replace(thesaurus, judges=()))[0]
    pairs = sorted({(min(word, other), max(word, other)) for word, other, _ in found})
    pairs = run_shards("apart/1", _kept_apart, [pairs], training)[0]
    for judge, least in zip(thesaurus.judges, SAME_SENSE, strict=False):
        pairs = list(compress(pairs, map_rows("senses/1", _same_sense, pairs, judge, least, size=256)))
    same, synonyms = {*pairs, *(pair[::-1] for pair in pairs)}, dict[str, dict[str, float]]()
    for word, other, score in found:
        if (word, other) in same:
            synonyms.setdefault(word, {})[other] = score
    return synonyms


def _kept_apart(pairs: list[tuple[str, str]], essays: Sequence[str]) -> list[tuple[str, str]]:
    """Two words that writers often put in one sentence mean different things to them."""
    places = defaultdict[str, set[int]](set)
    for index, sentence in enumerate(sentence for essay in essays for sentence in sentences(essay)):
        for word in folded_words(sentence):
            places[word].add(index)
    return [
        (a, b)
        for a, b in pairs
        if len(places[a] & places[b]) <= max(FEW_SENTENCES, SELDOM_TOGETHER * min(len(places[a]), len(places[b])))
    ]


def _same_sense(pairs: list[tuple[str, str]], judge: TransformerClassifier, least: float) -> list[bool]:
    return (judge.mutual_entailment(pairs, least) >= least).tolist()


def _neighbours(words: list[str], familiar: list[str], thesaurus: Thesaurus) -> list[tuple[str, str, float]]:
    """Neighbours on which two unlike embeddings agree, among common words and those that these writers use."""
    tokenizer, encoder = load_tokenizer(thesaurus.infiller), thesaurus.encoder
    common = [tokenizer.decode([token]) for token in range(min(COMMON_TOKENS, len(tokenizer)))]
    offered = {*familiar, *(text[1:] for text in common if re.fullmatch(" [a-z]{4,}", text))}
    offered &= set(load_tokenizer(encoder.ref).get_vocab())
    names = sorted({*words, *offered} - GRAMMAR)
    encoded = tokenizer([f" {word}" for word in names], add_special_tokens=False)["input_ids"]
    token_of = {word: ids[0] for word, ids in zip(names, encoded, strict=True) if len(ids) == 1}
    names, index = list(token_of), {word: position for position, word in enumerate(token_of)}
    table = load_model(thesaurus.infiller, "ModelForSeq2SeqLM", encoder.runtime).get_input_embeddings().weight
    usage = table[list(token_of.values())].float().cpu().numpy()
    usage, meaning = normalize(usage - usage.mean(0)), encoder.units(names)
    pastness, pairs = _pastness(usage, index), []
    for rows in chunks([index[word] for word in words if word in index], 512):
        alike = usage[rows] @ usage.T
        for position, scores in zip(rows, np.where(alike > 0.3, alike + meaning[rows] @ meaning.T, 0) / 2, strict=True):
            near = np.flatnonzero((scores >= thesaurus.nearness) & (abs(pastness - pastness[position]) < SAME_TENSE))
            fitting = [
                (float(scores[n]), names[n])
                for n in near
                if names[n] in offered and _stands_in(names[n], names[position])
            ]
            pairs += [
                (names[position], other, round(score, 2)) for score, other in sorted(fitting)[::-1][:MOST_SYNONYMS]
            ]
    return pairs


def _pastness(vectors: np.ndarray, index: dict[str, int]) -> np.ndarray:
    """Each word's place on the axis from `walk` (about 0) to `walked` (about 1), which irregular verbs follow too."""
    steps = [
        vectors[index[past]] - vectors[position] for word, position in index.items() if (past := f"{word}ed") in index
    ]
    axis = np.mean(steps, axis=0) if steps else np.ones(vectors.shape[1])
    return vectors @ axis / (axis @ axis)


def _stands_in(other: str, word: str) -> bool:
    """Another word in the same form. Swapping `took` for `taken`, or `effect` for `affect`, makes or mends an error."""
    same_word = SequenceMatcher(None, other, word).ratio() >= (SAME_STEM if other[0] == word[0] else LOOK_ALIKE)
    endings = [re.search(r"(ing|[^su]s|ly|est)?$", each) for each in (other, word)]
    forms = {re.sub(".s$", "s", ending[0]) for ending in endings if ending}
    return not same_word and word not in other and other not in word and len(forms) == 1
