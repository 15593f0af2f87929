"""Failures on a page, grouped by weakness."""

from collections.abc import Iterator, Sequence

from advcommon.attribution.words import sides
from advcommon.records import Text
from advcommon.report.blocks import Block, Grid, Link, Passage, Passages, Piece
from natadv.evaluation.weaknesses import Trial, Weakness

SHOWN, WEAKNESSES_SHOWN, LONGEST_TEXT = 1000, 25, 1000
HIDDEN = "Texts may be abusive, so each stays hidden until clicked."


def text_passage(heading: str, text: Text) -> Passage:
    shown = "\n⇒ ".join(side if len(side) <= LONGEST_TEXT else f"{side[:LONGEST_TEXT]}…" for side in sides(text))
    return Passage(heading, [Piece(shown)])


def weakness_blocks(
    title: str, weaknesses: Sequence[Weakness], trials: Sequence[Trial], headings: Sequence[str], abusive: bool
) -> Iterator[Block]:
    """Yield a table of the weaknesses, and their texts. For a task about abuse, no wording shows until it is opened."""
    rows, groups, room = [], dict[str, list[Passage]](), SHOWN
    for number, each in enumerate(weaknesses, 1):
        secret = abusive and str(each.feature).startswith("“")
        feature = "a shared wording" if secret else each.feature or "no wording in common"
        name = f"{number}. {each.label} taken for {each.predicted}, with {feature}"
        shown = each.members[: min(room, max(3, SHOWN // len(weaknesses)))] if len(trials) > SHOWN else each.members
        groups[name], room = [text_passage(headings[row], trials[row].text) for row in shown], room - len(shown)
        groups[name][:0] = [text_passage("The wording", str(each.feature))] * (secret and bool(shown))
        rows.append(
            {
                "Weakness": Link(name, name),
                "Failures": len(each.members),
                "Fails on fresh texts": _rate(*each.fresh),
                "Fails on the label's other texts": _rate(*each.elsewhere),
            }
        )
    caption = "Fresh texts have the same label and wording, and came after the two failures that suggested it."
    yield Grid("Weaknesses", rows[:WEAKNESSES_SHOWN], caption=caption)
    total = sum(len(each.members) for each in weaknesses)
    cut = f" {SHOWN - room:,} of the {total:,} are shown; the table beside this page has all." * (SHOWN - room < total)
    yield Passages(title, groups, hidden=abusive, caption=HIDDEN * abusive + cut)


def _rate(failures: int, texts: int) -> str:
    return f"{failures / texts:.0%} ({failures:,} of {texts:,})" if texts else "–"
