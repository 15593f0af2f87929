"""Group failures by a wording or construction under which the target fails more often than it otherwise does."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from scipy.stats import binom
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from advcommon.records import Text
from advcommon.text import NEGATION, folded_words
from natadv.data.examples import written

PROFANITY = re.compile(
    r"\b(\w*fuck\w*|\w*shit\w*|\w*damn\w*|crap\w*|piss\w*|ass|asshole\w*|arse\w*|bloody|bollocks|hell)\b"
)
CONSTRUCTIONS = {
    "a negation": NEGATION,
    "profanity": PROFANITY,
    "a contrast": re.compile(r"\b(but|although|though|however|despite|yet|used to)\b"),
    "a condition or wish": re.compile(r"\b(if|unless|wish|would have|could have|should have)\b"),
    "a comparison": re.compile(r"\bthan\b"),
    "a question": re.compile(r"\?"),
    "a number": re.compile(r"\d"),
}
SMALLEST, LONGEST_PHRASE, CHANCE = 3, 3, 0.01
ESTABLISHED = 2
"""Failures that suggest a weakness. Only the texts after them are fresh evidence of it."""
PREMISE_OVERLAP = 0.8


@dataclass(frozen=True)
class Trial:
    """One text put to the target. `keys` are the misleading words that it was written around, if any.

    `edit` names the change that made it from a row.
    """

    text: Text
    label: str
    predicted: str
    failed: bool
    keys: Sequence[str] = ()
    edit: str | None = None


@dataclass(frozen=True)
class Weakness:
    """With no `feature`, the failures of a direction that share none. `members` are positions among the trials.

    `fresh` and `elsewhere` are (failures, texts): of later texts with the feature, and of the label's other texts.
    """

    label: str
    predicted: str
    feature: str | None
    members: list[int]
    fresh: tuple[int, int]
    elsewhere: tuple[int, int]


def find_weaknesses(trials: Sequence[Trial]) -> list[Weakness]:
    """Return groups that hold each failure once: the largest named one first, and the unnamed ones last."""
    by_label, failures = defaultdict[str, list[int]](list), defaultdict[tuple[str, str], set[int]](set)
    for row, trial in enumerate(trials):
        by_label[trial.label].append(row)
        if trial.failed:
            failures[trial.label, trial.predicted].add(row)
    holders = {label: _holders(trials, by_label[label]) for label in {label for label, _ in failures}}
    found = [
        weakness
        for (label, predicted), rows in failures.items()
        for weakness in _in_direction(trials, label, predicted, rows, by_label[label], holders[label])
    ]
    return sorted(found, key=lambda each: (each.feature is None, -len(each.members), each.members))


def _in_direction(
    trials: Sequence[Trial],
    label: str,
    predicted: str,
    failures: set[int],
    rows: list[int],
    holders: dict[str, list[int]],
) -> Iterator[Weakness]:
    """Take edits, then wordings, then constructions, which say least, and the least likely by chance first."""
    keys = {f"“{key}”" for key in _keys(trials[row] for row in failures)}
    edits = {trials[row].edit for row in failures}
    ranked, left = [], set(failures)
    for feature, held in holders.items():
        if (hits := len(failures.intersection(held))) >= SMALLEST:
            usual = (len(failures) - hits + 0.5) / (len(rows) - len(held) + 1)
            if (chance := binom.sf(hits - 1, len(held), usual)) < CHANCE or feature in keys | edits:
                ranked.append((feature not in edits, not feature.startswith("“"), chance, -len(feature), feature))

    def weakness(feature: str | None, held: list[int], members: set[int]) -> Weakness:
        hits = [row for row in held if row in failures]
        later = [row for row in held if row > hits[:ESTABLISHED][-1]]
        fresh, others = (len(hits[ESTABLISHED:]), len(later)), (len(failures) - len(hits), len(rows) - len(held))
        return Weakness(label, predicted, feature, sorted(members), fresh, others)

    for *_, feature in sorted(ranked):
        if len(members := left.intersection(holders[feature])) >= SMALLEST:
            left -= members
            yield weakness(feature, holders[feature], members)
    if left:
        yield weakness(None, rows, left)


def _holders(trials: Sequence[Trial], rows: list[int]) -> dict[str, list[int]]:
    found, keys = defaultdict[str, list[int]](list), _keys(trials[row] for row in rows)
    for row in rows:
        for feature in filter(None, [*_features(trials[row].text, keys), trials[row].edit]):
            found[feature].append(row)
    return found


def _keys(trials: Iterable[Trial]) -> set[str]:
    return {" ".join(folded_words(key)) for trial in trials for key in trial.keys}


def _features(text: Text, keys: set[str]) -> set[str]:
    """A run of stop words is no feature, unless it negates or is a key, as `so much for` may be."""
    own = written(text).casefold()
    words = folded_words(own)
    runs = (words[start : start + size + 1] for size in range(LONGEST_PHRASE) for start in range(len(words) - size))
    phrases = (
        " ".join(run)
        for run in runs
        if not ENGLISH_STOP_WORDS.issuperset(run) or NEGATION.search(run[0]) or " ".join(run) in keys
    )
    found = {f"“{phrase}”" for phrase in phrases if not PROFANITY.search(phrase)}
    found |= {name for name, pattern in CONSTRUCTIONS.items() if pattern.search(own)}
    if not isinstance(text, str) and words:
        premise = set(folded_words(text[0]))
        if sum(word in premise for word in words) >= PREMISE_OVERLAP * len(words):
            found.add("mostly the premise's own words")
    return found
