from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from support import by_keywords

import natadv
from advcommon.attribution.words import Explanation
from advcommon.models.references import ModelRef
from natadv.config import Config, Generator
from natadv.data.candidates import Candidate
from natadv.data.examples import Dataset, Example
from natadv.generators.choice import generator_name
from natadv.generators.keys import Probed
from natadv.generators.prompted.confusions import near_misses
from natadv.generators.prompted.search import Ask, Search


def test_candidates_go_to_keys_that_yield_and_no_key_takes_over():
    search, draw = Search(np.random.default_rng(0), [("a", "b")], None), np.random.default_rng(1)
    chances = {f"word{n}": 0.9 if n == 0 else 0.3 if n < 20 else 0.01 for n in range(60)}
    search.learn([Probed(Example("", word, "a"), "b", Explanation(["the", word], [9, 1], 0), []) for word in chances])
    failures = Counter()
    for _ in range(60):
        (ask,) = search.next_asks([16])
        keys = ask.keys
        made = [Candidate("", None, "", [key], "a", confirmed=draw.random() < chances[key]) for key in keys]
        search.record(ask, made)
        failures.update(candidate.keys[0] for candidate in made if candidate.confirmed)
    assert failures.total() / 960 > 2 * np.mean([*chances.values()]) and failures["word0"] < 0.1 * failures.total()


@pytest.mark.parametrize(
    ("rows", "labels", "generator", "name"),
    [
        (300, 2, Generator(), "prompted"),
        (3000, 2, Generator(), "tuned"),
        (3000, 77, Generator(), "prompted"),
        (300, 2, Generator(layers=2), "tuned"),
        (3000, 2, Generator(kind="my/model"), "prompted"),
    ],
)
def test_auto_picks_by_what_the_user_has(rows, labels, generator, name):
    dataset = Dataset([Example("", "a", str(row % labels)) for row in range(rows)], [], [])
    assert generator_name(dataset, ModelRef("python:my:model", ""), Config(generator=generator)) == name


@pytest.mark.parametrize("pairs", [False, True])
def test_it_writes_from_unlabelled_rows_and_keeps_a_pairs_premise(tiny_causal, pairs):
    texts = [f"The {thing} was {word}." for thing in ("soup", "bed", "film") for word in ("good", "dull")]
    rows = [{"premise": f"We went {n} times.", "hypothesis": t} if pairs else {"text": t} for n, t in enumerate(texts)]

    def target(given):
        return by_keywords([text[1] if pairs else text for text in given])

    def judge(given):
        return ["negative"] * len(given)

    options = {"target": target, "judge": judge, "generator": tiny_causal, "set": {"prompting.tokens": 4}}
    table = natadv.generate(rows, count=20, **options).table
    worded = {
        key
        for (key,), row in zip(table["keys"], table.itertuples(), strict=True)
        if not (row.pair or row.text).startswith(key)
    }
    assert len(table) == 20 and worded <= {"soup", "bed", "film", "good", "dull"}
    assert not pairs or table.text.tolist() == [rows[int(source) - 1]["premise"] for source in table.source_id]


def test_only_rows_that_the_target_just_gets_right_are_edited_the_nearest_first():
    rows = [Example(str(n), f"row {n} has six whole words", label) for n, label in enumerate(["a", "a", "b", None])]
    found = np.array([[0.9, 0.1], [0.6, 0.4], [0.55, 0.45], [0.3, 0.7]])
    starts = {direction: list(own) for direction, own in near_misses(rows, found, "ab").items()}
    assert starts == {("a", "b"): ["row 1 has", "row 0 has"], ("b", "a"): ["row 3 has"]}


def searching(directions, **options):
    search = Search(np.random.default_rng(0), directions, None, **options)
    search.learn([Probed(Example("", "word", label), label, Explanation(["word"], [1], 0), []) for label in "ab"])
    return search


def run_rounds(search, fails):
    made = []
    for _ in range(20):
        for ask in search.next_asks([8] * 4):
            own = [Candidate("", ask.kind, key, [key], ask.direction[0], confirmed=fails(ask)) for key in ask.keys]
            search.record(ask, own)
            made += own
    return made


def test_no_row_gives_more_than_three_failures():
    search = searching([("a", "b")], near_misses={("a", "b"): {f"start {n}": None for n in range(16)}})
    failures = Counter(c.text for c in run_rounds(search, lambda ask: ask.kind == "edit") if c.confirmed)
    assert len(failures) == 16 and max(failures.values()) == 3


def test_a_direction_that_never_yields_does_not_take_the_candidates():
    made = run_rounds(searching([("a", "b"), ("b", "a")]), lambda ask: ask.direction[0] == "a")
    assert 0.6 < np.mean([c.requested == "a" for c in made]) < 0.75


def test_its_own_failures_give_keys_but_are_never_shown_as_examples():
    search = searching([("a", "b")])
    run_rounds(search, lambda ask: False)
    search.learn([Probed(Example("", "its slip", "a"), "b", Explanation(["slip"], [1], 0), [])])
    assert "slip" in search.keys["b"] and [each.text for each in search.examples(("a", "b"), 5)] == ["word"]


def test_openings_around_one_word_share_one_keys_allowance():
    nevers = ["Never", "I'll never", "They never", "We never", "I never"]
    search = searching([("a", "b")], constructions=[*nevers, *(f"Other{n}" for n in range(40))])
    made = run_rounds(search, lambda ask: False)
    search.record(Ask(("a", "b"), "word", nevers), [replace(made[0], confirmed=True)] * 5)
    assert not set(nevers) & {c.text for c in run_rounds(search, lambda ask: False)}


def test_openings_are_forced_only_where_other_keys_yield_little():
    search = searching([("a", "b"), ("b", "a")], constructions=["I couldn't", "Never"])
    made = run_rounds(search, lambda ask: ask.direction[0] == "a" and ask.kind == "word")
    assert {c.requested for c in made if c.source_id == "opening"} == {"b"}
