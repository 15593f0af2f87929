from types import SimpleNamespace

import numpy as np
import pytest

from advcommon.models.references import find_model
from advcommon.models.runtime import Runtime
from natadv.config import Config, Judging
from natadv.data.datasets import load_dataset
from natadv.verification import checks
from natadv.verification.calibration import Verdict, calibrate, verdicts
from natadv.verification.judges.named import NamedJudge


def test_each_direction_gets_its_own_threshold_or_none():
    rows = [("a", Verdict("b", 0.99), "b")] * 40 + [("a", Verdict("b", 0.92), gold) for gold in "ab" * 20]
    rows += [("b", Verdict("a", 0.99), gold) for gold in "aab" * 20] + [("a", Verdict("a", 0.99), "a")] * 500
    predicted, judged, gold = zip(*rows, strict=True)
    found = calibrate(judged, predicted, gold, "ab", Judging(floor=0.9))
    assert (found["a", "b"].threshold, found["a", "b"].rows, found["b", "a"].threshold) == (0.99, 40, None)
    assert calibrate(judged, predicted, gold, "ab", Judging(precision=0.6, floor=0.9))["a", "b"].threshold == 0.92
    assert calibrate(judged[:3], predicted[:3], gold[:3], "ab", Judging())["a", "b"].threshold is None


def test_judges_must_agree_and_later_ones_see_only_disputes():
    asked = []

    def judge(table):
        return SimpleNamespace(
            only_votes=False,
            probabilities=lambda texts: asked.append(texts) or np.array([table[text] for text in texts]),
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


def test_a_zero_shot_judge_can_pass_the_floor_but_not_on_a_text_that_entails_nothing():
    entailed = np.array([[0.995], [0.001], [0.01], [0.0]])
    model = SimpleNamespace(labels=("entailment",), cached_probabilities=lambda pairs: entailed)
    sure, unsure = (
        NamedJudge(None, Judging(), model, hypotheses=("good", "bad")).probabilities(["plain", "vague"]).max(1)
    )
    assert sure > 0.99 > Judging().floor and unsure < 0.7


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
