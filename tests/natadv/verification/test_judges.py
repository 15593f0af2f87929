from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import REVIEWS

from advcommon.models.runtime import Runtime
from natadv.config import Config, Judging
from natadv.data.examples import Example
from natadv.verification.judges.encoder import EncoderJudge
from natadv.verification.judges.inference import InferenceJudge
from natadv.verification.judges.protocol import Judge
from natadv.verification.judges.zero_shot import ZeroShotJudge, hypotheses
from natadv.verification.panel import Panel, Rows

LABELS = ("negative", "positive")


def entailing(table, asked):
    """An NLI model that looks up, for a text, the entailment of negative, positive and neutral."""

    def answer(pairs):
        asked.extend(pairs)
        return np.array([table[text][int(hypothesis)] for text, hypothesis in pairs]).reshape(-1, 1)

    return SimpleNamespace(labels=("entailment",), cached_probabilities=answer)


def test_a_zero_shot_judge_is_unsure_of_mixed_and_neutral_texts_and_spares_the_strong_model():
    table = {"bad": (0.99, 0, 0), "mixed": (0.99, 0.8, 0), "flat": (0.95, 0, 0.9), "good": (0.01, 0.9, 0)}
    quick, strong = [], []
    judge = ZeroShotJudge((), Judging(), (entailing(table, quick), entailing(table, strong)), LABELS, ("0", "1", "2"))
    found = judge.probabilities(list(table), ["positive"] * 4)
    assert found == pytest.approx(np.array([[0.99, 0], [0.198, 0], [0.095, 0], [0, 1]]))
    assert len(quick) == 4 and "good" not in {text for text, _ in strong}


def test_hypotheses_come_from_names_or_descriptions():
    assert hypotheses(["NEGATIVE", "POSITIVE"], Judging())[1:] == tuple(
        f"The sentiment of this text is {word}." for word in ("positive", "neutral")
    )
    described = Judging(descriptions={"1": "a complaint", "0": "The writer is content."})
    assert hypotheses(["0", "1"], described) == ("The writer is content.", "This text is a complaint.")
    assert hypotheses(["lost_card", "fees", "top_up"], Judging())[0] == "This text is about lost card."


def test_nli_judges_need_a_further_model_on_short_premises_and_more_confidence_on_long_ones():
    def judge(confidence):
        return SimpleNamespace(probabilities=lambda texts, _: np.tile([1 - confidence, confidence], (len(texts), 1)))

    pairs = [("Short.", "h"), ("word " * 40, "h"), ("Short.", "h")]
    found = InferenceJudge((judge(0.8), judge(0.99)), judge(0.6), ("a", "b")).probabilities(pairs, "aab")
    assert found[:, 1] == pytest.approx([0.6, 0.99**4, 0.8])


@dataclass(frozen=True)
class Parrot(Judge):
    """Right on the rows that it was fitted on, and wrong on all others."""

    seen: frozenset = frozenset()
    folds = 5

    def fit(self, rows, labels, runtime):
        return Parrot(frozenset(row.text.casefold() for row in rows))

    def probabilities(self, texts, predicted):
        return np.eye(2)[[(int(text.split()[1]) + (text.casefold() not in self.seen)) % 2 for text in texts]]


def test_every_row_is_judged_by_a_fit_that_saw_neither_it_nor_its_copy():
    rows = [Example("", f"{word} {n}", LABELS[n % 2]) for n in range(40) for word in ("row", "ROW")]
    target = SimpleNamespace(labels=LABELS, predict=lambda texts: [LABELS[0]] * len(texts))
    panel = Panel("parrot", (Parrot(),)).fit(rows, LABELS, Runtime())
    found = panel.check(Rows(rows, rows, False), target, Runtime(), 0.5)
    assert len(found) == 80 and not any(row.right for row in found)


def test_the_encoder_judge_abstains_out_of_scope_and_on_a_label_that_it_never_saw():
    rows = [Example("", row.text, row.label) for row in pd.read_csv(REVIEWS).itertuples()]
    config = Config(judging=Judging(sentence_encoder="sentence-transformers/all-MiniLM-L6-v2"))
    judge = EncoderJudge.from_config(config).fit(rows, (*LABELS, "question"), Runtime())
    texts = [
        "The hotel room was dirty and awful.",
        "Section 12(b) of the Finance Act amends schedule 4.",
        "Awful soup.",
    ]
    found = judge.probabilities(texts, ["positive", "positive", "question"])
    assert found[0, 0] > found[0, 1] > 0 and not found[1:].any()
