"""The table, figures and page of `natadv explain`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from advcommon.attribution.words import places, sides
from advcommon.report.blocks import Bars, Passage, Passages, Piece
from advcommon.runs import Run
from natadv.generators.keys import Probed
from natadv.pipelines.candidates_report import HIDDEN

SHOWN = 200
SUMMED = "Each word's weight, summed over the texts in which it is a key."


def report_explanations(
    run: Run, probed: Sequence[Probed], labels: Sequence[str], method: str, both_texts: bool, abusive: bool
) -> None:
    predicted = [each.predicted for each in probed]
    rows = [
        {"id": p.example.id, "predicted": p.predicted, "words": p.explanation.words}
        | {"weights": [float(f"{weight:.5g}") for weight in p.explanation.weights], "keys": p.keys}
        for p in probed
    ]
    run.table("attributions", rows)
    run.counts |= {"texts": len(probed), "queries": len(probed) + sum(p.explanation.queries for p in probed)}
    run.counts["without_words"] = sum(not p.explanation.words for p in probed)
    leaned_on = [
        Bars(f"Words that it leans on most for {label}", {"": _heaviest_keys(probed, label)}, caption=SUMMED)
        for label in labels
        if label in predicted
    ]
    caption = f"Orange supports the prediction and blue opposes it. The first {min(SHOWN, len(probed))} texts."
    passages = [Passage(f"{p.example.id}: {p.predicted}", list(_coloured(p, both_texts))) for p in probed[:SHOWN]]
    texts = Passages("Texts", {"": passages}, hidden=abusive, caption=f"{caption} {HIDDEN * abusive}")
    label, count = Counter(predicted).most_common(1)[0]
    finding = f"Explained {len(probed):,} predictions by {method.upper()}; the model calls {count:,} of them {label}."
    run.report(finding, [*leaned_on, texts])


def _heaviest_keys(probed: Sequence[Probed], label: str) -> dict[str, float]:
    totals = defaultdict[str, float](float)
    for each in probed:
        for word, weight in zip(each.explanation.words, each.explanation.weights, strict=True):
            if each.predicted == label and word in each.keys:
                totals[word.casefold()] += weight
    return dict(sorted(totals.items(), key=lambda item: -item[1])[:15])


def _coloured(probed: Probed, both_texts: bool) -> Iterator[Piece]:
    text, weights = probed.example.text, probed.explanation.weights
    largest = max(map(abs, weights), default=0) or 1
    weighted = list(zip(places(text, both_texts), weights, strict=True))
    for side, part in enumerate(sides(text)):
        position = 0
        yield Piece("\n⇒ " * side)
        for (_, (start, end)), weight in (each for each in weighted if each[0][0] == side):
            yield from (Piece(part[position:start]), Piece(part[start:end], "weight", weight / largest))
            position = end
        yield Piece(part[position:])
