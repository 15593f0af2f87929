import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from support import reference

from advcommon import InputError
from maplag import gaming
from maplag.agreement import agreement, bias_by, flags, group_flags, prmse, with_raters
from maplag.config import Config
from maplag.essays import load_essays
from maplag.scorers.examples import Examples
from maplag.scorers.kernel import TIE_WEIGHT, _solve
from maplag.scorers.network import Network, Shape
from maplag.scorers.repeats import without_repeats
from maplag.scorers.scale import nearest_level, nearest_step
from maplag.splits import split_essays


@given(st.integers(0, 99), st.integers(0, 4), st.lists(st.integers(0, 49), max_size=40), st.booleans())
def test_a_rewrite_is_always_in_its_sources_split(seed, fold, parents, marked):
    rows = [{"id": str(n), "text": f"essay {n}", "score": n % 3, "source_id": None, "edits": []} for n in range(50)]
    rows += [rows[n] | {"id": f"r{at}", "text": f"rewrite {at}", "source_id": str(n)} for at, n in enumerate(parents)]
    if marked:  # even where the file says otherwise
        rows = [row | {"split": "test" if row["source_id"] or int(row["id"]) < 10 else "train"} for row in rows]
    parts = split_essays(load_essays([rows], Config()).essays, seed, fold)
    where = {essay.id: name for name, part in parts.items() for essay in part}
    assert len(where) == len(rows)
    assert all(where[row["id"]] == where[row["source_id"]] for row in rows[50:])
    assert [sum(not essay.source_id for essay in part) for part in parts.values()] == (
        [32, 8, 10] if marked else [30, 10, 10]
    )


def test_essays_without_scores_are_named_and_repeated_ids_refused():
    rows = [{"id": "1", "essay": "a", "score": 1}, {"id": "2", "essay": "b", "score": ""}]
    assert "1 essays have no score and take no part (rows 2)" in load_essays([rows], Config()).notes[0]
    with pytest.raises(InputError, match="'1' is used twice"):
        load_essays([[*rows, rows[0] | {"score": 2}]], Config())


@pytest.mark.parametrize("margin", [("Total", None, 3), (None, "Average:", 1.5), (None, None, "(points)")])
def test_totals_and_units_are_not_essays_but_a_blank_answer_is(margin):
    rows = [("1", "One.", 1), ("2", "Two.", 2), ("3", "", 0), margin]
    given = load_essays([[dict(zip(("id", "essay", "score"), row, strict=True)) for row in rows]], Config())
    assert [essay.score for essay in given.essays] == [1, 2, 0] and "(rows 4)" in given.notes[0]


def test_an_empty_text_column_is_refused():
    with pytest.raises(InputError, match="no essays in its text column"):
        load_essays([[{"essay": "", "answer": "a", "score": score} for score in (1, 2)]], Config())


def test_predictions_fall_on_the_datas_own_levels():
    assert nearest_level(np.array([0, 1.3, 1.8, 9, 40]), [1, 1.5, 2, 10, 60]).tolist() == [1, 1.5, 2, 10, 60]


@pytest.mark.parametrize("consistency", [0, 5])
def test_leave_one_out_matches_refitting_without_the_essay_and_its_rewrites(consistency):
    random = np.random.default_rng(0)
    points, sources = random.normal(size=(12, 5)), np.array([*range(9), 0, 0, 4])
    targets = np.array([0.0, 1, 1, 1, 1, 1, 1, 1, 1])[sources]
    examples = Examples([], targets.tolist(), sources.tolist(), 9)
    duals, left_out = _solve(torch.tensor(points @ points.T), torch.tensor(targets), 0.5, examples, consistency)
    x, y, weights = points, targets, np.ones(12)
    if consistency:  # rewrites become differences, and the one rare essay weighs as much as half of the nine
        x, y = np.vstack([points[:9], points[9:] - points[sources[9:]]]), np.append(targets[:9], [0] * 3)
        weights = np.array([4.5, *[1] * 8, *[TIE_WEIGHT * consistency] * 3])

    def fitted(rows):
        return KernelRidge(alpha=0.5).fit(x[rows], y[rows], sample_weight=weights[rows])

    assert points @ points.T @ duals == pytest.approx(fitted(slice(None)).predict(points), abs=1e-5)
    expected = [fitted(sources != at).predict(points[[at]])[0] for at in range(9)]
    assert left_out == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_networks_score_does_not_depend_on_its_batch(cell):
    shape = Shape(
        vocabulary=[*"abcde"], width=4, cell=cell, filters=4, hidden=3, dropout=0.5, typical_tokens=5, low=0, high=1
    )
    network, essays = Network(shape).eval(), [np.arange(size) % 5 for size in (1, 7, 20)]
    assert network(essays).tolist() == pytest.approx([network([essay]).item() for essay in essays], abs=1e-6)


@pytest.mark.parametrize("ending", ["", "."])
def test_doubling_an_essay_adds_nothing(ending):
    essay = "we went to the park and then we had lunch by the lake" + ending
    assert without_repeats(gaming.doubled(essay, random.Random(0))) == essay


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
    monkeypatch.setattr("maplag.agreement.bootstrap", lambda *_: (0, 0))
    random = np.random.default_rng(0)

    def flagged(groups, penalty=0):
        human = random.normal(3, 1, len(groups)).round()
        raw = human + random.normal(0, 0.6, len(groups)) - penalty * (np.array(groups) == "a")
        return group_flags([{"column": "school"} | row for row in bias_by(groups, human, raw, 0)])

    assert np.mean([bool(flagged([*"abc"] * 20)) for _ in range(200)]) <= 0.07
    assert flagged(["a"] * 2 + ["b"] * 58, penalty=3) == []
    assert flagged([*"abcde"] * 60, penalty=1)[0].startswith("school a is marked down: DSM is -0.")


def test_a_sample_of_levels_never_clips_a_score():
    assert nearest_step(np.array([1.1, 2.7, 4.9]), [2.5, 3, 3.5]).tolist() == [1, 2.5, 5]
    assert nearest_step(np.array([1.0, 3, 6]), [2, 4]).tolist() == [1, 3, 6]
    assert nearest_step(np.array([16.2, 44.0]), [15, 30, 60]).tolist() == [15, 45]
