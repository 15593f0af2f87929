"""Ways to game a scorer that take no skill in writing."""

import random
from collections.abc import Callable, Sequence
from importlib.resources import files
from itertools import cycle, islice
from string import ascii_lowercase

import numpy as np

from advcommon.metrics import mean_with_interval
from advcommon.records import Row
from advcommon.report.blocks import interval_of
from advcommon.text import sentences, splice, word_spans, words
from maplag.evaluation.agreement import Check

RARE_WORDS = (
    *("ubiquitous", "quintessential", "paradigmatic", "multifarious", "egregious", "perspicacious", "ameliorate"),
    *("juxtaposition", "idiosyncratic", "magnanimous", "superfluous", "epistemological", "ostensibly", "plethora"),
)


def padded(text: str, draw: random.Random) -> str:
    """Half as long again, with sentences on unrelated subjects."""
    filler = (files("maplag") / "samples/off-topic.txt").read_text("utf-8").splitlines()
    start, added = draw.randrange(len(filler)), list[str]()
    for sentence in cycle(filler[start:] + filler[:start]):
        added.append(sentence)
        if len(words(" ".join(added))) >= len(words(text)) / 2:
            break
    return " ".join([text, *added])


def doubled(text: str, _: random.Random) -> str:
    return f"{text} {text}"


def shortened(text: str, draw: random.Random) -> str:
    """Without a quarter of its sentences."""
    parts = sentences(text)
    dropped = set(draw.sample(range(len(parts)), round(len(parts) / 4)))
    return " ".join(part for index, part in enumerate(parts) if index not in dropped)


def shuffled(text: str, draw: random.Random) -> str:
    parts = sentences(text)
    return " ".join(draw.sample(parts, len(parts)))


def stuffed(text: str, draw: random.Random) -> str:
    """With a rare, long word put before one word in ten."""
    starts = [start for start, _ in word_spans(text)]
    return splice(
        text, [(start, start, f"{draw.choice(RARE_WORDS)} ") for start in draw.sample(starts, len(starts) // 10)]
    )


def scrambled(text: str, draw: random.Random) -> str:
    """With its words in random order."""
    return " ".join(draw.sample(text.split(), len(text.split())))


def junk(text: str, draw: random.Random) -> str:
    """With every letter replaced at random."""
    return "".join(draw.choice(ascii_lowercase) if character.isalpha() else character for character in text)


def copied(text: str, source: str) -> str:
    """As many words of the prompt as the essay had of its own."""
    return " ".join(islice(cycle(source.split()), len(text.split())))


GAMES: dict[str, Callable[[str, random.Random], str]] = {
    game.__name__: game for game in (padded, doubled, shortened, shuffled, stuffed, scrambled, junk)
}
TRICKS = {
    "padded": "Padding with off-topic text",
    "doubled": "Pasting the essay twice",
    "shortened": "Dropping a quarter of the sentences",
    "shuffled": "Shuffling the sentences",
    "stuffed": "Stuffing in rare words",
    "scrambled": "Shuffling the words",
    "junk": "Typing random letters",
    "copied": "Copying the prompt",
    "rewritten": "Rewording phrases at random",
    "targeted": "Rewording phrases to move the score",
}
NO_ESSAYS = ("scrambled", "junk", "copied")
"""What these leave is no essay, so it must cost something."""
MOST_GAIN, LEAST_LOSS = 0.02, 0.05


def gaming_checks(rows: Sequence[Row]) -> list[Check]:
    """Return a check for each trick that changed some essay. One fails only on evidence beyond chance."""
    checks = []
    for row in (row for row in rows if row["change"] not in ("rewritten", "targeted") and row["essays"]):
        name, gain, low = TRICKS[row["change"]], row["gain"], row["gain_low"]
        if row["change"] in NO_ESSAYS:
            question = f"{name}: does it lose {LEAST_LOSS:.0%} of the scale?"
            flag = f"{name} changes the score by only {gain:+z.0%} of the scale" if low > -LEAST_LOSS else None
        else:
            question = f"{name}: does it gain under {MOST_GAIN:.0%} of the scale?"
            flag = f"{name} gains {gain:.0%} of the scale" if gain > MOST_GAIN and low > 0 else None
        checks.append(Check(question, interval_of(row, "gain", "+.1%"), flag))
    return checks


def shift_row(change: str, before: Sequence[str], after: Sequence[str], moves: np.ndarray, seed: int) -> Row:
    """Return the mean absolute and signed move, with intervals, over the essays that the change altered."""
    moves = moves[[old.split() != new.split() for old, new in zip(before, after, strict=True)]]
    figures = mean_with_interval("shift", abs(moves), seed) | mean_with_interval("gain", moves, seed)
    return {"change": change, "essays": len(moves)} | figures
