"""Group failures that look alike, so that relearning can even them out."""

import heapq
from collections.abc import Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from advcommon.records import Text
from advcommon.text import NEGATION, folded_words
from natadv.data.examples import written
from natadv.evaluation.weaknesses import PROFANITY

SMALLEST = 3


def features(text: Text) -> set[str]:
    """What a pattern can be named after. All profanity is one feature, as is all negation, and all quoting."""
    own = written(text).casefold()
    if not isinstance(text, str) and f" {' '.join(folded_words(own))} " in f" {' '.join(folded_words(text[0]))} ":
        return {"quotes the premise"}
    found = {f"“{word}”" for word in folded_words(PROFANITY.sub("", own)) if word not in ENGLISH_STOP_WORDS}
    found = {word for word in found if len(word) > 4 and not NEGATION.search(word)}
    return found | {name for name, pattern in [("profanity", PROFANITY), ("negation", NEGATION)] if pattern.search(own)}


def patterns(texts: Sequence[Text], truths: Sequence[str | None], predictions: Sequence[str | None]) -> list[str]:
    """Each failure's pattern: its direction, and the feature that it shares with most others in that direction."""
    directions = [f"{truth} taken for {predicted}" for truth, predicted in zip(truths, predictions, strict=True)]
    found = [
        {f"{direction}: {name}" for name in features(text)} for direction, text in zip(directions, texts, strict=True)
    ]
    members: dict[str, set[int]] = {}
    for row, own in enumerate(found):
        for name in own:
            members.setdefault(name, set()).add(row)
    names = [f"{direction}: other" for direction in directions]
    largest = sorted((-len(rows), name) for name, rows in members.items())
    while largest and -largest[0][0] >= SMALLEST:
        size, best = heapq.heappop(largest)
        if -size > len(members[best]):  # it has lost members to a larger pattern
            heapq.heappush(largest, (-len(members[best]), best))
            continue
        for row in list(members[best]):
            names[row] = best
            for name in found[row]:
                members[name].discard(row)
    return names
