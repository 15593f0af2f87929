import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, f1_score

from advcommon.metrics import fleiss_kappa, macro_f1, qwk, wilson
from advcommon.text import sentence_spans, sentences, words

PAIRS = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=2, max_size=40)


@given(PAIRS)
def test_qwk_matches_scikit_learn_on_whole_and_half_points(pairs):
    first, second = zip(*pairs, strict=True)
    assume(len({*first, *second}) > 1)
    expected = pytest.approx(cohen_kappa_score(first, second, labels=range(7), weights="quadratic"), abs=1e-9)
    assert qwk(first, second) == expected
    assert qwk([x / 2 for x in first], [x / 2 for x in second]) == expected


@given(PAIRS)
def test_macro_f1_matches_scikit_learn(pairs):
    gold, predicted = zip(*pairs, strict=True)
    assert macro_f1(gold, predicted) == pytest.approx(
        f1_score(gold, predicted, labels=sorted({*gold}), average="macro")
    )


def test_fleiss_kappa_on_a_table_worked_out_on_paper():
    # Agreement per item is 1, 1/3, 1 and 1/3, so 2/3; each label has half the ratings, so chance is 1/2.
    assert fleiss_kappa(["aaa", "aab", "bbb", "abb", "a"]) == pytest.approx(1 / 3)


def test_wilson_interval():
    assert wilson(9, 10) == pytest.approx((0.5958, 0.9821), abs=1e-4)


def test_words_keep_contractions_abbreviations_and_tags_whole():
    assert words("U.S. dogs don't cost 3.50, @CAPS1 said 🐶") == [
        "U.S.",
        "dogs",
        "don't",
        "cost",
        "3.50",
        "@CAPS1",
        "said",
    ]


def test_sentences_after_emoji_and_run_ons():
    assert sentences("Dogs 🐶 bark.Cats nap.  \n\nThat is all") == ["Dogs 🐶 bark.", "Cats nap.", "That is all"]
    assert [len(part.split()) for part in sentences("and so " * 150)] == [60] * 5


@given(st.text(st.sampled_from('ab .!?"\n🐶é@1'), max_size=60))
def test_sentences_are_in_order_and_lose_no_letter(text):
    spans = sentence_spans(text)
    assert [at for span in spans for at in span] == sorted(at for span in spans for at in span)
    assert [c for c in "".join(sentences(text)) if c.isalnum()] == [c for c in text if c.isalnum()]
