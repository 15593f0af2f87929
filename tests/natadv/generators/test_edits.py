from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import natadv
from advcommon.config import resolve
from advcommon.models.references import find_model, model_name
from natadv.config import Config
from natadv.data.examples import Dataset, Example
from natadv.generators.choice import generator_name
from natadv.generators.edits import rules
from natadv.generators.edits.pairs import edits

LABELS = ("entailment", "neutral", "contradiction")


@pytest.mark.parametrize(
    ("rule", "sentence", "edited"),
    [
        (rules.negated, "An old man is asleep.", "The old man is not asleep."),
        (rules.negated, "Dogs can swim", "Dogs cannot swim"),
        (rules.negated, "Some men are asleep.", None),
        (rules.negated, "A man who is tall sleeps.", None),
        (rules.negated, "The man isn't here, and she is away.", None),
        (rules.negated, "She has a dog.", None),
        (rules.opposite, "The young cat is outside.", "The young cat is inside."),
        (rules.opposite, "He is an old friend.", None),
        (rules.opposite, "He is sitting down.", None),
        (rules.reordered, "A man and two girls swim.", "Two girls and a man swim."),
        (rules.reordered, "She has a white and orange hat.", "She has an orange and white hat."),
        (rules.reordered, "It stars Ann Lee and Bo Chen.", None),
        (rules.reordered, "It links Peru and New Zealand.", None),
        (rules.reordered, "It links Peru and Chile.", "It links Chile and Peru."),
        (rules.reordered, "A man and a girl scout swim.", None),
        (rules.reordered, "Two men and women swim.", None),
        (rules.shortened, "A boy is flying a kite on the beach.", "A boy is flying a kite."),
        (rules.shortened, "The very old bridge is located in Rome.", None),
    ],
)
def test_a_rule_keeps_the_grammar_or_declines(rule, sentence, edited):
    assert rule(sentence) == edited


def test_edits_expect_the_label_that_logic_gives():
    made = {edit.pair: edit.label for edit in edits("A cat sleeps on the lawn.", "A cat is outside.", "entailment")}
    assert made["A cat sleeps on the lawn.", "The cat is not outside."] == "contradiction"
    assert made["A cat sleeps on the lawn.", "The cat is not inside."] == "entailment"
    assert made["A cat is outside.", "A cat sleeps on the lawn."] == "neutral"
    assert not list(rules.framed("Paris is large."))


@given(st.lists(st.sampled_from(["A", "is", "and", "red", "tan", "man", "{}", "wet", ".", "\n", "\\1"])).map(" ".join))
def test_any_text_can_be_edited(text):
    assert all(all(edit.pair) for edit in edits(text, text, "neutral"))


def by_overlap(pairs):
    """Blind to negation, and to any frame around a statement."""
    return [
        "entailment" if h.rstrip(".").split()[-1] in p else "neutral" if "?" in h else "contradiction" for p, h in pairs
    ]


def by_denial(pairs):
    return ["contradiction" if " not " in h else said for (_, h), said in zip(pairs, by_overlap(pairs), strict=True)]


def test_few_nli_rows_are_edited_and_none_that_the_target_gets_wrong():
    rows = [
        {"premise": f"We saw cat {n} outside.", "hypothesis": "The cat is outside.", "label": LABELS[n // 10]}
        for n in range(12)
    ] + [
        {"premise": "We saw a dog.", "hypothesis": "The dog is a fish.", "label": "contradiction"},
        {"premise": "We saw a dog.", "hypothesis": "Is it mine?", "label": "neutral"},
    ]
    settings = {"checks.natural": 1, "judging.threshold": 0.5}
    result = natadv.generate(rows, target=by_overlap, judge=by_denial, count=1000, set=settings)
    failures = result.tables["failures"]
    assert not {"11", "12"} & set(result.table.source_id) and max(Counter(failures.source_id).values()) <= 3
    assert (failures.label == failures.requested).all() and "judge gives a third label" in set(result.table.rejection)
    assert "the hypothesis denied" in set(result.tables["weaknesses"].feature)
    assert any("allow only" in note for note in result.summary["notes"])
    again = natadv.generate(rows, target=by_overlap, judge=by_denial, config=result.folder / "config.yaml")
    assert again.table.equals(result.table)


@pytest.mark.parametrize(
    ("labels", "outputs", "settings", "name"),
    [
        (LABELS, LABELS, {}, "edits"),
        ([None], LABELS, {}, "edits"),
        (LABELS, ("LABEL_0", "LABEL_1", "LABEL_2"), {}, "edits"),
        (LABELS, LABELS, {"prompting.rows": 40}, "prompted"),
        (LABELS, ("entailment", "not_entailment"), {}, "prompted"),
        (("yes", "no", "maybe"), LABELS, {}, "prompted"),
    ],
)
def test_auto_edits_only_a_task_with_nlis_three_labels(labels, outputs, settings, name):
    dataset = Dataset([Example("", ("a", "b"), label) for label in labels], [], [])
    target = find_model(
        model_name(lambda pairs: [dict.fromkeys(outputs, 1 / len(outputs))] * len(pairs)), dataset.texts
    )
    assert generator_name(dataset, target, resolve(Config, "natadv", {"set": settings})) == name
