"""What to ask for next. Candidates go to the label pairs and keys that yield, until one of them has had its share."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any, Literal

import numpy as np
from wordfreq import zipf_frequency

from advcommon.records import Text
from advcommon.text import folded_words
from natadv.data.candidates import Candidate
from natadv.data.examples import Example, written
from natadv.generators.bandit import FAILURES_PER_ROW, FEW, PRIOR_TRIES, Bandit
from natadv.generators.keys import Probed
from natadv.generators.prompted.leanings import Leanings, telling

Direction = tuple[str, str]
"""The label to write, and the label that the target should take it for."""
Kind = Literal["word", "opening", "edit"]
"""A key is a word to use anywhere, the words to begin with, or the start of a row that is to get a new ending."""

KEY_PRIOR = 2
"""An untried key counts as this many candidates at an untried arm's yield."""
KEY_SHARE, DIRECTION_SHARE = 0.08, 0.65
"""The most of all failures that one key or direction may hold, once it has a few."""
KEY_ALLOWANCE = 0.018
"""Failures that a key may have in any case, per candidate of the run. Or the early finds would soon all be spent."""
KEYS_PER_LABEL, OPENINGS_PER_LABEL, OPENING_WORDS = 40, 12, 2
SUBJECT = re.compile(r"(i|you|he|she|it|we|they|the|my|this|there)('\w+)?")
ENOUGH = 0.12
MOST_EXPLORED = 160
"""Few constructions yield, so each is first tried once a direction, unless that takes more candidates than this."""
FAMILIAR_ZIPF, FAMILIAR_ROWS = 4, 3
"""A small model writes nonsense around a word unless it is this common in English, or in the user's rows."""


@dataclass(frozen=True)
class Shown:
    """A text that a prompt can show, with the word in it that suggests another label."""

    text: Text
    key: str
    fooled_as: str | None


@dataclass(frozen=True)
class Ask:
    """One prompt's worth of texts, one for each key."""

    direction: Direction
    kind: Kind
    keys: list[str]


@dataclass
class Search(Bandit):
    """Bandits over directions, kinds of key, and keys. `constructions` are openings that suit any label."""

    directions: list[Direction]
    leanings: Leanings
    constructions: Sequence[str] = ()
    candidates: int = 0
    near_misses: Mapping[Direction, Mapping[str, Example]] = field(default_factory=dict)
    keys: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(float)))
    openings: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    winners: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    uses: Counter[str] = field(default_factory=Counter)
    shown: dict[str, list[Shown]] = field(default_factory=lambda: defaultdict(list))

    def learn(self, probed: Sequence[Probed]) -> None:
        """Pool the rows' attributions into keys. An unlabelled row counts as right.

        Only the user's own rows serve as examples: shown its own texts, a small model repeats and spreads their slips.
        """
        for row in probed:
            label, found = row.example.label or row.predicted, row.explanation
            weighted = sorted(
                (w, word.casefold()) for word, w in zip(found.words, found.weights, strict=True) if telling(word)
            )
            self.uses.update({word for _, word in weighted} if not self.tries else ())
            if not weighted:
                continue
            wrong, scale = label != row.predicted, max(abs(weight) for weight, _ in weighted) or 1
            for weight, word in weighted[-2:]:
                self.keys[row.predicted][word] += max(0, weight) / scale * (2 if wrong else 1)
            self.openings[row.predicted][" ".join(written(row.example.text).split()[:OPENING_WORDS])] += 1
            if not self.tries:
                self.shown[label].append(Shown(row.example.text, weighted[-wrong][1], row.predicted if wrong else None))

    def record(self, ask: Ask, candidates: Sequence[Candidate]) -> None:
        for key, candidate in zip(ask.keys, candidates, strict=True):
            arms = (ask.kind, ask.direction, (ask.direction, ask.kind), (ask.direction[1], key), _family(key))
            self.tally(arms, candidate.confirmed)
            if candidate.confirmed and ask.kind == "opening":  # one word more of it is a new key, and a likelier one
                longer = written(candidate.text).split()[: min(len(key.split()), OPENING_WORDS) + 1]
                if longer[-1][-1] not in ".!?":
                    self.winners[ask.direction[1]].add(" ".join(longer))

    def next_asks(self, sizes: Sequence[int]) -> list[Ask]:
        """Return an ask of each size, or none if no direction has both examples and keys."""
        usable = [pair for pair in self.directions if self.shown[pair[0]] and self.keys[pair[1]]]
        asks, share = list[Ask](), min(DIRECTION_SHARE, 2 / max(1, len(usable)))
        for size in sizes if usable else ():
            direction = usable[self.draw(usable, share)]
            taken = Counter(key for ask in asks if ask.direction == direction for key in ask.keys)
            edits = self._edits(direction, taken)[:size]
            kind = self._kind(direction, len(edits) == size, asks)
            asks.append(Ask(direction, kind, edits if kind == "edit" else self._keys(direction[1], kind, size, taken)))
        return asks

    def examples(self, direction: Direction, count: int) -> list[Shown]:
        """Return texts of the label, with distinct keys: those that fool the target in this direction come last."""
        shown = self.shown[direction[0]]
        order = sorted(self.random.permutation(len(shown)), key=lambda index: shown[index].fooled_as == direction[1])
        return list({shown[index].key: shown[index] for index in order[-3 * count :]}.values())[-count:]

    def plain_examples(self, label: str, count: int) -> list[Shown]:
        """Return texts of the label that the target gets right."""
        plain = [each for each in self.shown[label] if each.fooled_as is None]
        return [plain[index] for index in self.random.permutation(len(plain))[:count]]

    def _kind(self, direction: Direction, editable: bool, asks: Sequence[Ask]) -> Kind:
        """An opening is forced on a text, and may not suit its label, so it waits until other kinds yield little."""
        kinds: list[Kind] = ["edit", "word"] if editable else ["word"]
        taken = {ask.kind for ask in asks if ask.direction == direction}
        if not self.tries and (untried := [kind for kind in kinds if kind not in taken]):
            return untried[0]
        if self.constructions and max(self._yield(direction, kind) for kind in kinds) < ENOUGH:
            asked = self.tries["opening"] + sum(len(ask.keys) for ask in asks if ask.kind == "opening")
            if asked < len(self.directions) * len(self.constructions) <= MOST_EXPLORED:
                return "opening"
            kinds.append("opening")
        return kinds[self.draw(kinds)]

    def _yield(self, direction: Direction, kind: Kind) -> float:
        """Return a kind's yield in one direction, which starts from its yield in all."""
        overall = _likely(self.failures[kind], self.tries[kind])
        return (self.failures[direction, kind] + PRIOR_TRIES * overall) / (self.tries[direction, kind] + PRIOR_TRIES)

    def _edits(self, direction: Direction, taken: Counter[str]) -> list[str]:
        """Return the starts of near misses by their likely yield, each as often as its row may still fail."""
        arms = [(direction[1], start) for start in self.near_misses.get(direction, ())]
        arms.sort(key=lambda arm: -_likely(self.failures[arm], self.tries[arm] + taken[arm[1]]))
        return [
            arm[1]
            for turn in range(FAILURES_PER_ROW)
            for arm in arms
            if self.failures[arm] + taken[arm[1]] + turn < FAILURES_PER_ROW
        ]

    def _keys(self, rival: str, kind: Kind, count: int, taken: Counter[str]) -> list[str]:
        """Return keys by their likely yield. Among so many, Thompson draws would do little but explore."""
        if kind == "word":
            ranked = sorted(self.keys[rival], key=lambda word: -self.keys[rival][word])
            familiar = [w for w in ranked if self.uses[w] >= FAMILIAR_ROWS or zipf_frequency(w, "en") >= FAMILIAR_ZIPF]
            pool = (familiar or ranked)[:KEYS_PER_LABEL]
        else:
            usual = [words for words, uses in self.openings[rival].most_common(OPENINGS_PER_LABEL) if uses > 1]
            pool = list(dict.fromkeys([*self.constructions, *usual, *sorted(self.winners[rival])]))
        wins, tries = (np.array([counts[rival, key] for key in pool]) for counts in (self.failures, self.tries))
        wins = wins + 0.5 * np.array([key in self.winners[rival] for key in pool])
        likely = _likely(wins, tries) * self.random.uniform(0.6, 1, len(pool))
        likely *= [0.25 if key in taken and not hits else 1 for key, hits in zip(pool, wins, strict=True)]
        most = max(FEW, KEY_ALLOWANCE * self.candidates, KEY_SHARE * self.failures[None])
        spent = np.array([self.failures[_family(key)] for key in pool]) >= most
        best = [pool[index] for index in np.argsort(spent - likely) for _ in range(2 if wins[index] else 1)]
        return list(islice(cycle(best), count))


def _likely(wins: Any, tries: Any) -> Any:
    return (wins + KEY_PRIOR / PRIOR_TRIES) / (tries + KEY_PRIOR)


def _family(key: str) -> tuple[str]:
    """Return a key's first word after any subject, so that `Never again` and `I'll never` get one key's share."""
    return (next((word for word in folded_words(key) if not SUBJECT.fullmatch(word)), key),)
