"""Edits of a sentence. Each returns nothing where the grammar is in doubt."""

import re
import zlib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from advcommon.config import read_yaml
from advcommon.text import NEGATION, WORD, sentences

AUXILIARY = re.compile(r"\b(is|are|was|were|can|will|(has|have|had)(?= been\b))\b")
SCOPE = re.compile(
    r"\b(there|some\w*|all|every\w*|both|only|many|most|few|several|who|that|which|and|as|while|if)\b", re.I
)
"""Before the verb, these words make it unclear what a negation would deny."""
COLOUR = "red|blue|green|black|white|yellow|pink|orange|brown|purple|gr[ae]y|tan|gold|silver"
COUNT = "[Aa]n?|[Tt]he|[Oo]ne|[Tt]wo|[Tt]hree|[Ff]our|[Ff]ive"
PERSON = "m[ae]n|wom[ae]n|boys?|girls?|child(?:ren)?|kids?|lady|ladies|adults?|dogs?|cats?|baby|males?|females?"
NAME = "[A-Z][a-z]+"
NEXT = r"(?=[,.]|$| (\w+ing|are|were|have|in|on|at|with|near|\w+ed|sit|stand|walk|play|swim|run|look|pose)\b)"
"""What may follow a noun phrase that is complete."""
LISTS = [
    re.compile(rf"(?<!, )\b({item}) and ({item})\b{after}")
    for item, after in [(rf"(?:{COUNT}) (?:\w+ )?(?:{PERSON})", NEXT), (COLOUR, "(?!-)"), (PERSON, NEXT), (NAME, NEXT)]
]
CLAUSE_END = re.compile(r",? (while|with|in|on|at|near|as|during|next to) ")
FEWEST_KEPT = 5


def negated(sentence: str) -> str | None:
    """Return the denial of a plain statement, about the same subject."""
    verb = AUXILIARY.search(sentence)
    if not verb or NEGATION.search(sentence) or SCOPE.search(sentence[: verb.start()]):
        return None
    denial = "not" if verb[0] == "can" else " not"
    return re.sub(r"^[Aa]n? ", "The ", sentence[: verb.end()] + denial + sentence[verb.end() :])


def opposite(sentence: str) -> str | None:
    """Return the sentence with the first state after its verb turned into the opposite one."""
    verb = AUXILIARY.search(sentence)
    for word in WORD.finditer(sentence, verb.end() if verb else len(sentence)):
        before, after = sentence[: word.start()], sentence[word.end() :]
        if word[0] in _opposites() and not (re.search(r"\b(an?|the) $", before) or re.match(r" (up|down|of)\b", after)):
            return before + _opposites()[word[0]] + after
    return None


def reordered(sentence: str) -> str | None:
    """Return the sentence with two items that `and` joins in the other order."""
    for found in (found for pattern in LISTS for found in pattern.finditer(sentence) if found[1] != found[2]):
        first, second, before = found[2], found[1], sentence[: found.start()]
        if re.search(rf"\b((?:{COUNT}) (\w+ )?|(?<= ){NAME} )$", before) and not re.fullmatch(COLOUR, first):
            continue  # that word belongs to the first item alone
        if not before and not re.fullmatch(NAME, first):
            first, second = first[0].upper() + first[1:], second[0].lower() + second[1:]
        before = re.sub(r"\b([Aa])n? $", r"\1n " if first[0] in "aeiou" else r"\1 ", before)
        return f"{before}{first} and {second}{sentence[found.end() :]}"
    return None


def shortened(sentence: str) -> str | None:
    """Return the sentence without its last phrase of place, time or company."""
    ends = [
        end.start()
        for end in CLAUSE_END.finditer(sentence)
        if len((kept := sentence[: end.start()]).split()) >= FEWEST_KEPT
        and AUXILIARY.search(kept)
        and not re.search(rf"({AUXILIARY.pattern}|ed|\b(and|in|on|up|out))$", kept)
    ]
    return f"{sentence[: ends[-1]]}." if ends else None


def framed(sentence: str) -> Iterator[tuple[str, str, str]]:
    """Yield a plain statement inside one sentence of each kind, with that kind and what it implies of the statement."""
    first = sentence.split()[0] if negated(sentence) and len(sentences(sentence)) == 1 else ""
    if not re.fullmatch(rf"{COUNT}|(?i:{PERSON}|people|they|he|she|it|this|his|her)", first):
        return  # any other first word may be a name, and keep its capital
    clause = sentence[0].lower() + sentence[1:].rstrip(". ")
    for label, kinds in _wordings()["frames"].items():
        for kind, frames in kinds.items():
            yield kind, frames[zlib.crc32(f"{clause}{kind}".encode()) % len(frames)].format(clause), label


@cache
def _opposites() -> dict[str, str]:
    return {one: other for pair in reversed(_wordings()["opposites"]) for one, other in (pair, pair[::-1])}


@cache
def _wordings() -> dict[str, Any]:
    return read_yaml(Path(str(files("natadv") / "samples/edits.yaml")))
