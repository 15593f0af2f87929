import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from advcommon import InputError
from maplag.config import Config
from maplag.data.essays import load_essays
from maplag.data.scale import nearest_level, nearest_step
from maplag.data.splits import split_essays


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


def test_a_sample_of_levels_never_clips_a_score():
    assert nearest_step(np.array([1.1, 2.7, 4.9]), [2.5, 3, 3.5]).tolist() == [1, 2.5, 5]
    assert nearest_step(np.array([1.0, 3, 6]), [2, 4]).tolist() == [1, 3, 6]
    assert nearest_step(np.array([16.2, 44.0]), [15, 30, 60]).tolist() == [15, 45]
