from types import SimpleNamespace

import numpy as np
import pytest

from advcommon.models.references import find_model
from advcommon.models.runtime import Runtime
from natadv.config import Config
from natadv.data.datasets import load_dataset
from natadv.verification import checks
from natadv.verification.calibration import Checked, calibrate
from natadv.verification.verdicts import Verdict, verdicts


def checked(*groups):
    """Each group is (count, gold, the target's label, the judges', their confidence)."""
    return [Checked(gold, said, Verdict(judged, sure)) for n, gold, said, judged, sure in groups for _ in range(n)]


def trust(*groups, precision=0.9, may_be_memorised=True):
    return calibrate(checked(*groups), precision, 0.5, 0.9, may_be_memorised)


def test_the_threshold_is_the_lowest_that_shows_the_precision():
    groups = [(40, "b", "a", "b", 0.8), (20, "b", "a", "b", 0.6), (20, "a", "a", "b", 0.6), (500, "a", "a", "a", 1)]
    assert (trust(*groups).basis, trust(*groups).shared, len(trust(*groups).confirmed)) == ("measured", 0.8, 40)
    assert trust(*groups, precision=0.6).shared == 0.6


def test_directions_share_their_evidence_unless_their_own_says_otherwise():
    scattered = [(1, f"b{n}", f"a{n}", f"b{n}", 0.7) for n in range(90)]
    found = trust(*scattered, (4, "x", "x", "y", 0.99), (200, "q", "p", "q", 0.95), (100, "p", "p", "q", 0.75))
    assert [found.threshold(key) for key in [("new", "unseen"), ("x", "y"), ("p", "q")]] == [0.7, None, 0.95]


@pytest.mark.parametrize(
    ("groups", "basis", "threshold"),
    [
        ([], "no rows", 0.9),
        ([(3, "b", "a", "b", 0.95), (50, "a", "a", "a", 1)], "few rows", 0.9),
        ([(3, "b", "a", "b", 0.95), (4, "a", "a", "b", 0.95), (50, "a", "a", "a", 1)], "too poor", None),
        ([(34, "b", "a", "b", 0.95), (6, "a", "a", "b", 0.95)], "too poor", None),
        ([(5, "a", "a", "b", 0.95), (995, "a", "a", "a", 1)], "memorised", 0.9),
        ([(100, "a", "a", "b", 0.95), (900, "a", "a", "a", 1)], "too poor", None),
    ],
)
def test_what_is_believed_when_precision_cannot_be_shown(groups, basis, threshold):
    assert (trust(*groups).basis, trust(*groups).threshold(("a", "b"))) == (basis, threshold)


@pytest.mark.parametrize(("mistakes", "threshold"), [(0, 0.7), (200, 0.95)])
def test_an_inaccurate_judge_is_believed_only_when_sure(mistakes, threshold):
    rows = checked((100, "b", "a", "b", 0.7), (100, "b", "a", "b", 0.95), (mistakes, "b", "a", "a", 0.6))
    assert calibrate(rows, 0.9, 0.5, 0.9, True, learnt=True).threshold(("a", "b")) == threshold


def test_marked_dev_rows_are_never_taken_as_memorised():
    assert trust((5, "a", "a", "b", 0.95), (995, "a", "a", "a", 1), may_be_memorised=False).basis == "too poor"


@pytest.mark.parametrize("seed", range(5))
def test_a_measured_threshold_holds_on_fresh_rows(seed):
    random = np.random.default_rng(seed)

    def disputes(count):
        sure = random.uniform(0.5, 1, count)
        return [Checked("ab"[int(random.random() < p)], "a", Verdict("b", p)) for p in sure]

    threshold = calibrate(disputes(1500), 0.9, 0.5, 0.9, True).threshold(("a", "b"))
    assert 0.89 < np.mean([row.right for row in disputes(20_000) if row.verdict.confidence >= threshold]) < 0.95


def test_judges_must_agree_and_later_ones_see_only_disputes():
    asked = []

    def judge(table):
        return SimpleNamespace(
            only_votes=False,
            probabilities=lambda texts, _: asked.append(texts) or np.array([table[text] for text in texts]),
        )

    first = judge({"w": [0.9, 0.1, 0], "x": [0.2, 0.8, 0], "y": [0.2, 0.8, 0], "z": [0, 1, 0]})
    second = judge({"x": [0.05, 0.95, 0], "y": [0.7, 0.3, 0], "z": [0, 0.01, 0.99]})
    assert verdicts([first, second], "wxyz", "aaaa", "abc", 0) == [
        Verdict("a", 0.9),
        Verdict("b", 0.8),
        Verdict("a", 0.7),
        Verdict("b", 0.01),
    ]
    assert asked[1] == ["x", "y", "z"]
    assert verdicts([first, second], "xz", "aa", "abc", 0.9)[0] == Verdict("b", 0.8) and asked[3] == ["z"]
    first.only_votes = True
    assert verdicts([first, second], "x", "a", "abc", 0.9) == [Verdict("b", 0.95)]


def test_a_garbled_word_of_many_tokens_is_not_fluent():
    real = [example.text for example in load_dataset([], Config()).examples]
    texts = ["The hotel was very good.", "The hotel was ghghghghghghghghghghghghghghgh good."]
    assert checks.natural(texts, real, 0.9, find_model(Config().checks.fluency_model), Runtime()) == [True, False]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("It was very very good.", None),
        (" ...", "empty"),
        ("Good [label1] soup", "control token"),
        ("so bad so bad so bad", "repetition"),
    ],
)
def test_form_faults(text, fault):
    assert checks.form_fault(text) == fault
