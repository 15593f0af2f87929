import numpy as np
import pytest

from maplag.scorers.certainty import fit_margin, for_review, intervals, review_curves
from maplag.scorers.flags import copies
from maplag.scorers.order import disorder, fit_order
from maplag.scorers.reading import Reading


@pytest.mark.parametrize("step", [0.1, 0.5, 1])
def test_intervals_hold_nine_in_ten_fresh_scores(step):
    random, levels = np.random.default_rng(0), np.arange(0, 10.01, step).round(1).tolist()
    raw = random.uniform(2, 8, 6000)
    human = ((raw + random.normal(0, 0.6, 6000)) / step).round().clip(0, len(levels) - 1).astype(int)
    human = np.array(levels)[human]
    low, high = intervals(raw[2000:], fit_margin(raw[:2000], human[:2000], levels), levels)
    assert np.mean((low <= human[2000:]) & (human[2000:] <= high)) == pytest.approx(0.9, abs=0.02)


def test_review_takes_every_flagged_essay_and_then_the_least_certain():
    flags, doubt = [["blank"], [], [], [], ["too short"]], np.array([0, 0.2, 0.9, 0.5, 0])
    assert [np.flatnonzero(for_review(flags, doubt, share)).tolist() for share in (0.2, 0.6)] == [[0, 4], [0, 2, 4]]


def test_reviewing_the_errors_first_beats_random_review():
    human, predictions = np.array([1.0, 2, 3, 4] * 5), np.array([4.0, 4, 1, 1, *[1, 2, 3, 4] * 4])
    first, random = review_curves(human, predictions, np.arange(20)).values()
    assert first[0] == pytest.approx(random[0]) and first[0.2] == random[1] == 1 > random[0.2]


def test_a_copy_of_the_prompt_is_flagged_and_a_quotation_is_not():
    source = ("Some schools let students choose their own summer projects. Should every school do so? Explain why.",)
    assert copies("some schools let students choose their own summer projects, should every school do so", source)
    assert not copies("I like that students choose their own summer projects because we work harder then.", source)


def test_shuffled_sentences_are_told_from_a_writers_order():
    random = np.random.default_rng(0)

    def essay(order=slice(None)):
        return Reading(["a"] * 12, [(random.normal(size=(12, 16)).cumsum(0) + random.normal(size=16))[order]])

    fitted = fit_order([essay() for _ in range(60)])
    assert np.mean([disorder(essay(), fitted) for _ in range(20)]) < 0.15
    assert np.mean([disorder(essay(random.permutation(12)), fitted) for _ in range(20)]) > 0.85
