"""What to ask for next. Candidates go to the label pairs and keys that yield, until one of them has had its share."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from advcommon.records import Text
from advcommon.text import NEGATION
from natadv.data.candidates import Candidate
from natadv.generators.keys import Probed
from natadv.generators.prompted.leanings import Leanings

Direction = tuple[str, str]
"""The label to write, and the label that the target should take it for."""
PRIOR_TRIES = 8
"""An untried key or direction counts as one failure in this many candidates."""
KEY_SHARE, DIRECTION_SHARE, FEW = 0.08, 0.65, 4
"""The most of all failures that one key or direction may hold, once it has a few."""
KEYS_PER_LABEL = 40


@dataclass(frozen=True)
class Shown:
    """A text that a prompt can show, with the word in it that suggests another label."""

    text: Text
    key: str
    fooled_as: str | None


@dataclass
class Search:
    """Thompson sampling over directions, and then over the keys of the label that the target should give."""

    random: np.random.Generator
    directions: list[Direction]
    leanings: Leanings
    keys: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(float)))
    shown: dict[str, list[Shown]] = field(default_factory=lambda: defaultdict(list))
    tries: Counter[object] = field(default_factory=Counter)
    failures: Counter[object] = field(default_factory=Counter)

    def learn(self, probed: Sequence[Probed]) -> None:
        """Pool the rows' attributions into keys, and keep the rows as examples. An unlabelled row counts as right."""
        for row in probed:
            label, found = row.example.label or row.predicted, row.explanation
            weighted = sorted(
                (w, word.casefold()) for word, w in zip(found.words, found.weights, strict=True) if _telling(word)
            )
            if not weighted:
                continue
            wrong, scale = label != row.predicted, max(abs(weight) for weight, _ in weighted) or 1
            for weight, word in weighted[-2:]:
                self.keys[row.predicted][word] += max(0, weight) / scale * (2 if wrong else 1)
            self.shown[label].append(Shown(row.example.text, weighted[-wrong][1], row.predicted if wrong else None))

    def record(self, direction: Direction, candidates: Sequence[Candidate]) -> None:
        for candidate in candidates:
            arms = (direction, (direction[1], candidate.keys[0]), None)
            self.tries.update(arms)
            self.failures.update(arms * candidate.confirmed)

    def next_directions(self, count: int) -> list[Direction]:
        usable = [pair for pair in self.directions if self.shown[pair[0]] and self.keys[pair[1]]]
        share = min(DIRECTION_SHARE, max(KEY_SHARE, 2 / max(1, len(usable))))
        return [usable[self._ranked(usable, share)[0]] for _ in range(count)] if usable else []

    def next_keys(self, direction: Direction, count: int) -> list[str]:
        pooled = self.keys[direction[1]]
        words = sorted(pooled, key=lambda word: -pooled[word])[:KEYS_PER_LABEL]
        arms = [(direction[1], word) for word in words]
        best = self._ranked(arms, KEY_SHARE)[: max(1, count // 2)]
        return [words[best[number % len(best)]] for number in range(count)]

    def examples(self, direction: Direction, count: int) -> list[Shown]:
        """Return texts of the label, with distinct keys: those that fool the target in this direction come last."""
        shown = self.shown[direction[0]]
        order = sorted(self.random.permutation(len(shown)), key=lambda index: shown[index].fooled_as == direction[1])
        return list({shown[index].key: shown[index] for index in order[-3 * count :]}.values())[-count:]

    def plain_examples(self, label: str, count: int) -> list[Shown]:
        """Return texts of the label that the target gets right."""
        plain = [each for each in self.shown[label] if each.fooled_as is None]
        return [plain[index] for index in self.random.permutation(len(plain))[:count]]

    def _ranked(self, arms: Sequence[object], share: float) -> list[int]:
        """Return the arms in the order of one draw of their yields, with any that has had its share last."""
        wins, tries = (np.array([counts[arm] for arm in arms]) for counts in (self.failures, self.tries))
        spent = wins >= max(FEW, share * self.failures[None])
        return np.argsort(spent - self.random.beta(1 + wins, PRIOR_TRIES + tries - wins)).tolist()


def _telling(word: str) -> bool:
    """Whether a word could mislead: a negation, or any word but a number or a stop word such as `what's`."""
    stem = re.split("['’]", word.casefold())[0]
    return bool(NEGATION.match(word)) or (len(stem) > 1 and not stem.isdigit() and stem not in ENGLISH_STOP_WORDS)
