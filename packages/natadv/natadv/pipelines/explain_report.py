"""The table, figures and page of `natadv explain`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from advcommon.attribution.words import places, sides
from advcommon.records import Row
from advcommon.report.blocks import Grid, NextStep, Passage, Passages, Piece
from advcommon.runs import Run
from natadv.generators.keys import Probed
from natadv.pipelines.failures_report import HIDDEN

METHODS = {"ig": "integrated gradients", "lime": "deleting words at random (LIME)"}
SHOWN, WORDS_SHOWN, FEWEST_TEXTS = 150, 15, 2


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
    leaned_on = {label: _heaviest_keys(probed, label) for label in labels if label in predicted}
    words = [row for rows in leaned_on.values() for row in rows[: max(3, 4 * WORDS_SHOWN // len(leaned_on))]]
    words.sort(key=lambda row: -row["Total weight"])
    wrong = [p for p in probed if p.example.label not in (None, p.predicted)]
    groups = {
        "Wrong predictions": wrong,
        "Other texts" * bool(wrong): [p for p in probed if p.example.label in (None, p.predicted)],
    }
    passages = {name: [_passage(p, both_texts) for p in members[:SHOWN]] for name, members in groups.items()}
    caption = f"Blue supports the prediction and orange opposes it. Up to {SHOWN} of each kind. {HIDDEN * abusive}"
    finding = f"Explained {len(probed):,} predictions by {METHODS[method]}."
    if words and not abusive:
        top = words[0]
        finding += f" The model leans most on “{top['Word']}”, for {top['Label']}, in {top['Texts']:,} texts."
    if labelled := sum(p.example.label is not None for p in probed):
        finding += f" It gets {len(wrong):,} of the {labelled:,} labelled texts wrong."
    counted = (
        f"Words that are among the heaviest in at least {FEWEST_TEXTS} texts, with how many of those it gets wrong. "
        "A weight is how far the word moves the model towards its prediction."
    )
    step = NextStep(
        "Write texts that turn these words against the model.",
        run.command_line("generate", data=..., target=..., label_map=...),
    )
    blocks = [
        Grid("The words that it leans on", words, caption=counted),
        Passages("Texts", passages, hidden=abusive, caption=caption),
    ]
    run.report(finding, blocks, step)


def _heaviest_keys(probed: Sequence[Probed], label: str) -> list[Row]:
    totals, texts, wrong = defaultdict[str, float](float), Counter[str](), Counter[str]()
    for each in (each for each in probed if each.predicted == label):
        for word, weight in zip(each.explanation.words, each.explanation.weights, strict=True):
            totals[word.casefold()] += weight * (word in each.keys)
        texts.update(keys := {key.casefold() for key in each.keys})
        wrong.update(keys if each.example.label not in (None, label) else ())
    ranked = sorted((word for word in totals if texts[word] >= FEWEST_TEXTS), key=lambda word: -totals[word])
    return [
        {"Word": word, "Label": label, "Texts": texts[word], "Wrong": wrong[word], "Total weight": totals[word]}
        for word in ranked[:WORDS_SHOWN]
    ]


def _passage(probed: Probed, both_texts: bool) -> Passage:
    label = probed.example.label
    truth = f", but labelled {label}" * (label not in (None, probed.predicted))
    return Passage(f"{probed.example.id}: {probed.predicted}{truth}", list(_coloured(probed, both_texts)))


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
