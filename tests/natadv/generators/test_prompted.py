from collections import Counter

import numpy as np
import pytest
from support import by_keywords

import natadv
from advcommon.attribution.words import Explanation
from natadv.config import Config, Generator
from natadv.data.candidates import Candidate
from natadv.data.examples import Dataset, Example
from natadv.generators.choice import generator_name
from natadv.generators.keys import Probed
from natadv.generators.prompted.search import Search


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
    assert generator_name(dataset, Config(generator=generator)) == name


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
