"""Passages that an essay says again."""

from advcommon.text import splice, word_spans

REPEAT_WORDS = 7


def without_repeats(text: str) -> str:
    """Return the text without any run of seven words or more that has already occurred."""
    spans = word_spans(text)
    words = [text[start:end].casefold() for start, end in spans]
    first, repeated = dict[tuple[str, ...], int](), set[int]()
    for position in range(len(words) - REPEAT_WORDS + 1):
        if first.setdefault(tuple(words[position : position + REPEAT_WORDS]), position) < position:
            repeated.update(range(position, position + REPEAT_WORDS))
    starts = [start for start, _ in spans] + [len(text)]
    return splice(text, [(starts[position], starts[position + 1], "") for position in repeated]).strip()
