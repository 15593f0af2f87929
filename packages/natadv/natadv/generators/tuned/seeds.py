"""Which rows the generator learns from, and what it is then asked to write."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice

from advcommon.attribution.words import sides
from advcommon.text import folded_words
from natadv.config import Probe
from natadv.data.candidates import Candidate
from natadv.data.examples import Example
from natadv.data.splits import Parts
from natadv.evaluation.weaknesses import PROFANITY
from natadv.generators.keys import Probed


@dataclass(frozen=True)
class Ask:
    """Write a text that is `label`, and that the target takes for `predicted`."""

    seed: Example
    keys: list[str]
    predicted: str
    label: str


def training_pool(parts: Parts, settings: Probe) -> list[Example]:
    """The chosen round's rows, then others to fill a sample. Dev rows serve where the round has no train rows."""
    in_train, in_dev = (any(e.round == settings.round for e in part) for part in (parts.train, parts.dev))
    examples = parts.dev + parts.train if in_dev and not in_train else parts.train
    chosen = [example for example in examples if example.round == settings.round]
    others = [example for example in examples if example.round != settings.round]
    return chosen if chosen and settings.rows is None else chosen + others


def with_familiar_keys(seeds: Sequence[Probed], texts: Sequence[str], least: int) -> list[Probed]:
    """The generator forces a word that it has seldom seen into a sentence where it makes no sense.

    A word of the premise is in plain view. Seeds that lose all their keys are dropped, unless every seed does.
    """
    uses, kept = Counter(word for text in texts for word in set(folded_words(text))), list[Probed]()
    for seed in seeds:
        in_view = {word for premise in sides(seed.example.text)[:-1] for word in folded_words(premise)}
        keys = [key for key in seed.keys if all(uses[w] >= least or w in in_view for w in folded_words(key))]
        kept.append(replace(seed, keys=keys))
    return [seed for seed in kept if seed.keys] or kept


def varied_asks(asks: Sequence[Ask], count: int) -> list[Ask]:
    """`count` requests, taking the labels in turn. Within a label, keys that were used least come first.

    All profanity counts as one key, so that it cannot swamp the output. Seeds repeat when there are too few.
    """
    queues: dict[str, list[tuple[int, Ask]]] = {}
    uses = Counter[tuple[str, str]]()
    for ask in asks:
        keys = " ".join(ask.keys).casefold()
        theme = (ask.label, "profanity" if PROFANITY.search(keys) else keys)
        queues.setdefault(ask.label, []).append((uses[theme], ask))
        uses[theme] += 1
    usable = [
        [ask for used, ask in sorted(queue, key=lambda entry: entry[0]) if used <= len(queue) / 5]
        for queue in queues.values()
    ]
    return list(islice(chain.from_iterable(zip(*map(cycle, usable), strict=False)), count))


def on_new_premises(asks: Sequence[Ask], seeds: Sequence[Example], made: Sequence[Candidate]) -> list[Ask]:
    """The same requests, without keys, on the premises used least. Keys would pull away from what has worked."""
    uses = Counter(candidate.text[0] for candidate in made)
    fresh = sorted({seed.text[0]: seed for seed in seeds}.values(), key=lambda seed: uses[seed.text[0]])
    return [replace(ask, seed=seed, keys=[]) for ask, seed in zip(asks, cycle(fresh))]
