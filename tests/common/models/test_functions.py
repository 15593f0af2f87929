"""The user's function as a classifier, and as the subject of a gate."""

import json

import numpy as np
import pytest
from support import command

import natadv
from advcommon import InputError

ROWS = [{"text": f"row {number}", "label": "ab"[number % 2] if number < 599 else "c"} for number in range(600)]


def truth(text):
    return ROWS[int(text.split()[1])]["label"]


@pytest.mark.parametrize(
    "answer",
    [
        lambda label: label,
        lambda label: np.str_(label),
        lambda label: {label: 1.0},
        lambda label: {label: 0.4},
        lambda label: {"label": label.upper(), "score": 0.4},
        lambda label: [{"label": label, "score": 0.9}],
        lambda label: [{"label": each, "score": 0.8 if each == label else 0.1} for each in "cab"],
    ],
)
def test_every_natural_form_of_answer(answer):
    result = natadv.evaluate(ROWS, target=lambda texts: [answer(truth(text)) for text in texts])
    assert result.table.predicted.tolist() == [row["label"] for row in ROWS]


def test_a_function_that_never_gives_a_label_is_wrong_on_it_and_invents_no_class():
    result = natadv.evaluate(ROWS, target=lambda texts: [{"a": 1.0}] * len(texts))
    assert set(result.table.predicted) == {"a"} and result.metrics["accuracy"] == 0.5


def test_labels_with_other_names_are_not_assumed_to_be_further_classes():
    with pytest.raises(InputError, match="--label-map b=x"):
        natadv.evaluate(ROWS[:4], target=lambda texts: [truth(text).replace("b", "x") for text in texts])


def test_only_an_unfinished_run_reuses_answers():
    state, asked = {"broken": set(), "interrupt": True}, []

    def model(texts):
        if state["interrupt"] and "row 598" in texts and len(texts) > 32:
            raise KeyboardInterrupt
        asked.extend(texts)
        return [{label: float((label == truth(t)) != (t in state["broken"])) for label in "ab"} for t in texts]

    with pytest.raises(KeyboardInterrupt):
        natadv.evaluate(ROWS[:599], target=model, fail_under=1)
    state["interrupt"] = False
    assert natadv.evaluate(ROWS[:599], target=model, fail_under=1).counts["passed"]
    assert asked.count("row 1") == 1
    state["broken"] = {"row 1"}  # no row that identifies the function has changed
    with pytest.raises(natadv.GateFailed, match="under the gate") as missed:
        natadv.evaluate(ROWS[:599], target=model, fail_under=1)
    assert isinstance(missed.value, AssertionError) and missed.value.result.counts["wrong"] == 1


def test_a_target_that_exits_does_not_pass(tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(ROWS[:4]))
    (tmp_path / "quits.py").write_text("import sys\ndef model(texts): sys.exit(0)")
    done = command("natadv", "evaluate", "--data", "rows.json", "--target", "python:quits:model", cwd=tmp_path)
    assert done.returncode == 2 and "sys.exit(0)" in done.stderr
