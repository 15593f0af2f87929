import sys
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from support import reference

from maplag.evaluation.agreement import agreement, agreement_checks, compared, prmse, with_raters
from maplag.evaluation.fairness import bias_by, group_flags, variance_explained


def flags(figures):
    return [check.flag for check in agreement_checks(figures) if check.flag]


def test_formulas_match_rsmtool():
    random = np.random.default_rng(1)
    truth = random.normal(3, 1, 200)
    ratings = (truth[:, None] + random.normal(0, 0.5, (200, 2))).round()
    raw = 0.8 * truth + random.normal(0.7, 0.4, 200)
    ratings[:50, 1], human, first = np.nan, ratings[:, 0], np.arange(200) < 80
    theirs, ours = reference("rsmtool", "rsmtool/utils/metrics.py"), agreement(human, raw, raw.round())
    assert prmse(raw, ratings) == pytest.approx(reference("rsmtool", "rsmtool/utils/prmse.py").prmse_true(raw, ratings))
    assert ours["qwk"] == pytest.approx(theirs.quadratic_weighted_kappa(human, raw.round()))
    assert [100 * ours["exact"], 100 * ours["adjacent"]] == pytest.approx(
        [theirs.agreement(human, raw.round(), gap) for gap in (0, 1)]
    )
    assert ours["smd"] == pytest.approx(theirs.standardized_mean_difference(human, raw, method="unpooled"))
    whole = (human.mean(), raw.mean(), human.std(ddof=1), raw.std(ddof=1))
    assert bias_by(first.tolist(), human, raw, 0)[1]["dsm"] == pytest.approx(
        theirs.difference_of_standardized_means(human[first], raw[first], *whole)
    )


def test_raters_on_another_scale_are_never_compared():
    ratings = np.array([[1, 1], [2, 2], [3, 3], [4, 4], [5, 4.0]])
    summed = with_raters(ratings.sum(1), ratings.sum(1), ratings) | {"qwk": 0.75, "smd": 0.0}
    assert "prmse" not in summed and flags(summed) == []
    same = with_raters(ratings[:, 0], ratings[:, 0], ratings) | {"qwk": 0.75, "smd": -0.2, "smd_p": 0.01}
    assert flags(same) == ["QWK is over 0.10 below the raters'", "Scores are too low: SMD is -0.20"]
    assert flags(same | {"smd_p": 0.3}) == ["QWK is over 0.10 below the raters'"]


def test_a_group_is_flagged_only_on_evidence_and_with_a_sign(monkeypatch):
    monkeypatch.setattr("advcommon.metrics.bootstrap", lambda *_: (0, 0))
    random = np.random.default_rng(0)

    def flagged(groups, penalty=0):
        human = random.normal(3, 1, len(groups)).round()
        raw = human + random.normal(0, 0.6, len(groups)) - penalty * (np.array(groups) == "a")
        return group_flags([{"column": "school"} | row for row in bias_by(groups, human, raw, 0)])

    assert np.mean([bool(flagged([*"abc"] * 20)) for _ in range(200)]) <= 0.07
    assert flagged(["a"] * 2 + ["b"] * 58, penalty=3) == []
    assert flagged([*"abcde"] * 60, penalty=1)[0].startswith("school a is marked down: DSM is -0.")


def test_a_planted_bias_is_found_and_random_groups_seldom_are(monkeypatch):
    monkeypatch.setattr("advcommon.metrics.bootstrap", lambda *_: (0, 0))
    random, groups = np.random.default_rng(0), np.array([*"abc"] * 300)

    def flagged(bias):
        human = random.normal(3, 0.65, 900).round(1)
        raw = 0.75 * human + random.normal(0.75, 0.43, 900) - bias * 0.65 * (groups == "a")
        return bool(group_flags([{"column": "x"} | row for row in bias_by(groups.tolist(), human, raw, 0)]))

    assert np.mean([flagged(0) for _ in range(100)]) <= 0.1 and np.mean([flagged(0.3) for _ in range(50)]) >= 0.8


def test_the_fairness_analyses_match_rsmtool(monkeypatch):
    container = SimpleNamespace(DatasetDict=dict, DataContainer=lambda datasets: datasets)
    for name, module in {"rsmtool": Mock(), "rsmtool.container": container, "rsmtool.writer": Mock()}.items():
        monkeypatch.setitem(sys.modules, name, module)
    random = np.random.default_rng(2)
    groups, human = random.choice([*"abc"], 300), random.integers(1, 6, 300).astype(float)
    raw = 0.8 * human + random.normal(0.6, 0.4 + 0.1 * (groups == "b")) - 0.15 * (groups == "a")
    table = pd.DataFrame({"g": groups, "raw": raw, "sc1": human})
    theirs = reference("rsmtool", "rsmtool/fairness_utils.py").get_fairness_analyses(table, "g", "raw")[1][-1]["frame"]
    ours = pd.DataFrame(variance_explained(groups.tolist(), human, raw))
    assert ours.r2.tolist() == pytest.approx(theirs.loc["R2"].tolist()[:3])
    assert ours.p.tolist() == pytest.approx(theirs.loc["sig"].tolist()[:3])


def test_two_scorers_are_compared_on_the_same_resamples():
    random = np.random.default_rng(0)
    human = random.integers(1, 6, 200).astype(float)
    raw = human + random.normal(0, 1, 200)
    closer = 0.9 * raw + 0.1 * human
    rmse = compared(human, (closer, closer.round()), (raw, raw.round()), 0)[-1]
    assert rmse["difference"] == pytest.approx(-0.1 * rmse["baseline"])
    assert -0.12 < rmse["difference_low"] < rmse["difference_high"] < -0.08  # unpaired, it would reach zero
