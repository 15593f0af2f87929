"""Checks that a fill keeps the meaning and the writing level. The paper has only the length limit and the filter."""

import re
from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from wordfreq import zipf_frequency

from advcommon.errors import InputError
from advcommon.models.encoders import Encoder
from advcommon.models.fluency import surprisal
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from advcommon.models.transformer import TransformerClassifier, inference_model
from advcommon.text import NEGATION, folded_words
from maplag.config import Guards, Infill
from maplag.rewriting.changes import differences
from maplag.rewriting.fillers.inflection import IRREGULAR

TAG = re.compile(r"@\w*")
NUMBER = re.compile(
    r"\d+|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|(?:twen|thir|for|fif|six"
    r"|seven|eigh|nine)ty|hundreds?|thousands?|millions?|dozens?|half|once|twice|first|second|third|fourth|fifth)\b",
    re.IGNORECASE,
)
FLOORS = Guards(similarity=0.8, entailment=0.8, fluency=6)
"""Fills that score above these get every later score too, so any stricter threshold can be applied from the cache."""
EVERYDAY, RARITY_STEP, RAREST = 4.8, 0.9, 2.5
"""On the Zipf scale: words that all use, how far a fill's rarest word may be from the phrase's, and non-words."""
INFORMAL = frozenset(["gonna", "wanna", "gotta", "kinda", "alot", "u", "ur", "cuz", "info", "ain't", "ok"])
PRONOUNS = frozenset(["i", "you", "he", "she", "it", "we", "they", "my", "your", "his", "her", "its", "our", "their"])
WORD_FAMILIES = [
    set(forms.split()) for forms in [*IRREGULAR.split(";"), "am is are was were", "this these", "that those"]
]

Scores = dict[str, float]


def wording_fault(left: str, phrase: str, fill: str, right: str, limits: Infill, guarded: bool) -> str | None:
    """The first check on the wording alone that this fill fails."""
    growth = len(folded_words(fill)) - len(folded_words(phrase))
    old, new = left + phrase + right, left + fill + right

    def changes(pattern: re.Pattern[str]) -> bool:
        return Counter(pattern.findall(phrase.casefold())) != Counter(pattern.findall(fill.casefold()))

    faults = {
        "length": growth > limits.longer or (limits.shorter is not None and -growth > limits.shorter),  # equation 3
        "tags": changes(TAG),
        "negation": guarded and len(NEGATION.findall(phrase)) != len(NEGATION.findall(fill)),
        "numbers": guarded and changes(NUMBER),
        "repetition": guarded and _repeats(new) > _repeats(old),
        "form": guarded and (phrase[0].isupper() != fill[0].isupper() or _bad_articles(new) != _bad_articles(old)),
    }
    return next((name for name, failed in faults.items() if failed), None)


def level_fault(phrase: str, fill: str, misspelt: Container[str], limits: Guards) -> str | None:
    """The first way in which this fill would mend or make an error, or change how common the vocabulary is."""
    if not limits.level:
        return None
    runs = differences(phrase, fill)
    removed, added = ([word for run in runs for word in run[side]] for side in (0, 1))
    old, new = (min((zipf_frequency(word, "en") for word in words), default=EVERYDAY) for words in (removed, added))
    faults = {
        "spelling": any(word in misspelt for word in removed)
        or new < RAREST
        or not INFORMAL.isdisjoint(removed + added),
        "inflection": any(_same_word(a, b) for a in removed for b in added),
        "pronouns": bool(PRONOUNS.intersection(removed) and PRONOUNS.intersection(added) - set(removed)),
        "vocabulary": abs(min(old, EVERYDAY) - min(new, EVERYDAY)) > RARITY_STEP,
    }
    return next((name for name, failed in faults.items() if failed), None)


def _same_word(first: str, second: str) -> bool:
    """Whether these are two forms of one word, so that a swap changes tense or number, or mends a slip."""
    stems = {re.sub(r"(ing|e?d|e?s|e)$", "", word.replace("'", "")) for word in (first, second)}
    return first != second and (len(stems) == 1 or any({first, second} <= forms for forms in WORD_FAMILIES))


def _repeats(text: str) -> int:
    """Words said twice running, and longer words said twice at all."""
    words = folded_words(text)
    long = [word for word in words if len(word) > 3]
    return sum(a == b for a, b in pairwise(words)) + len(long) - len(set(long))


def _bad_articles(text: str) -> int:
    return len(re.findall(r"\ba +[aeio]|\ban +[^aeiouh\W]", text, re.IGNORECASE))


def score_fault(scores: Scores, limits: Guards) -> str | None:
    """The first model guard that these scores fail. Scoring stops at a failure, so later scores may be missing."""
    if not limits.enabled:
        return None
    if scores["similarity"] < limits.similarity:
        return "similarity"
    if scores["entailment"] < limits.entailment:
        return "entailment"
    allowed = limits.fluency + limits.level * max(0, scores.get("words", 1) - 1)
    return "fluency" if abs(scores["fluency"]) > allowed else None


def floors(limits: Guards) -> Guards:
    return limits.model_copy(
        update={
            "similarity": min(limits.similarity, FLOORS.similarity),
            "entailment": min(limits.entailment, FLOORS.entailment),
            "fluency": max(limits.fluency, FLOORS.fluency),
        }
    )


def entailment_model(ref: ModelRef, runtime: Runtime) -> TransformerClassifier:
    if (model := inference_model(ref, runtime)) is None:
        raise InputError(f"Setting 'guards': {ref.name} has no 'entailment' output. Name an NLI model.")
    return model


@dataclass(frozen=True)
class ModelGuards:
    encoder: Encoder
    inference: TransformerClassifier
    language_model: ModelRef
    floors: Guards

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Scores]:
        """Score (old, new) wordings, cheapest check first."""
        scores: list[Scores] = [{} for _ in pairs]

        def measure(name: str, rows: list[int], function: Callable[[list[str], list[str]], np.ndarray]) -> None:
            values = (
                function([pairs[index][0] for index in rows], [pairs[index][1] for index in rows])
                if rows
                else np.empty(0)
            )
            for index, value in zip(rows, values, strict=True):
                scores[index][name] = round(float(value), 3)

        measure("similarity", list(range(len(pairs))), self._similarity)
        rows = [index for index, found in enumerate(scores) if found["similarity"] >= self.floors.similarity]
        measure("entailment", rows, self._entailment)
        measure(
            "fluency", [index for index in rows if scores[index]["entailment"] >= self.floors.entailment], self._fluency
        )
        return scores

    def _similarity(self, old: list[str], new: list[str]) -> np.ndarray:
        before, after = _each_once(self.encoder.units, old, new)
        return (before * after).sum(1)

    def _fluency(self, old: list[str], new: list[str]) -> np.ndarray:
        before, after = _each_once(
            lambda texts: surprisal(texts, self.language_model, self.encoder.runtime, total=True), old, new
        )
        return after - before

    def _entailment(self, old: list[str], new: list[str]) -> np.ndarray:
        return self.inference.mutual_entailment(list(zip(old, new, strict=True)), self.floors.entailment)


def _each_once(
    function: Callable[[list[str]], np.ndarray], old: list[str], new: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    index = {text: position for position, text in enumerate(dict.fromkeys(old + new))}
    values = function(list(index))
    return values[[index[text] for text in old]], values[[index[text] for text in new]]
