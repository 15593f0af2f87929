from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from support import reference

from advcommon.models.references import find_model
from advcommon.text import folded_words, sentence_spans
from maplag.config import Guards, Infill, Phrases
from maplag.data.essays import Essay
from maplag.rewriting import quotas
from maplag.rewriting.guards import score_fault, wording_fault
from maplag.rewriting.label_filter import band_edges, skill
from maplag.rewriting.lexicon import fit_lexicon
from maplag.rewriting.phrases import find_gaps, window
from maplag.rewriting.proposals import Fill
from maplag.rewriting.selection import Rewrite
from maplag.rewriting.sentences import ranking


@pytest.mark.parametrize("seed", range(12))
def test_sentence_choice_is_the_summarisers(seed):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(random.integers(3, 40), 16))
    theirs = (
        reference("bert-extractive-summarizer", "summarizer/cluster_features.py").ClusterFeatures(vectors).cluster(0.2)
    )
    ours = ranking(vectors, max(1, int(0.2 * len(vectors))))
    assert sorted(ours[: len(theirs)]) == theirs
    assert sorted(ours) == list(range(len(vectors)))


@given(st.integers(1, 60), st.integers(1, 60), st.data())
def test_a_window_holds_its_keyword_and_stays_in_the_sentence(length, size, data):
    centre = data.draw(st.integers(0, length - 1))
    start, end = window(centre, size, length)
    assert 0 <= start <= centre < end <= length and end - start == min(size, length)


def test_the_keyword_is_the_tf_idf_maximum_but_never_a_tag_or_a_misspelling():
    essays = ["we saw the river and the bridge and the bridge was high", "we saw the river", "and the river was high"]
    odd = "@CAPS1 @CAPS1 saw teh zzyq bridge"
    lexicon = fit_lexicon(essays, [*essays, odd], find_model("sentence-transformers/all-MiniLM-L6-v2"))
    weights = TfidfVectorizer(tokenizer=folded_words, token_pattern=None).fit(essays)
    expected = weights.get_feature_names_out()[weights.transform(essays[:1]).argmax()]
    gaps = find_gaps(essays[0], sentence_spans(essays[0]), lexicon, 0.25, Phrases(), bool)
    assert gaps[0].keyword == expected and len(gaps[0].phrase.split()) == 3
    assert {gap.phrase for gap in find_gaps(odd, [(0, len(odd))], lexicon, 0.1, Phrases(), bool)} == {
        "saw",
        "bridge",
    }


@pytest.mark.parametrize("marks", ['""', "“”"])
def test_a_quotation_is_left_alone(marks):
    essay = f"She wrote {marks[0]}the road was long. It never ended{marks[1]} in her diary."
    lexicon = fit_lexicon([essay], [essay], find_model("sentence-transformers/all-MiniLM-L6-v2"))

    def phrases(**settings):
        gaps = find_gaps(essay, sentence_spans(essay), lexicon, 0.01, Phrases(**settings), bool)
        return {gap.phrase for gap in gaps}

    assert phrases() == {"She", "wrote", "in", "her", "diary"}
    assert phrases(keep_quotations=False) > {"road", "ended"}


@pytest.mark.parametrize(("change", "fault"), [(2.0, None), (-2.0, None), (4.0, "fluency"), (-4.0, "fluency")])
def test_a_fill_may_neither_break_nor_mend_the_wording(change, fault):
    assert score_fault({"similarity": 1, "entailment": 1, "fluency": change}, Guards()) == fault


@pytest.mark.parametrize(
    ("fill", "fault"),
    [
        ("did not buy two huge", None),
        ("didn't buy two huge", None),
        ("did not ever really buy two big", "length"),
        ("not two", "length"),
        ("did not buy two @CAPS1", "tags"),
        ("did then buy two big", "negation"),
        ("did not buy three big", "numbers"),
        ("did not buy two apples", "repetition"),
        ("Did not buy two huge", "form"),
    ],
)
def test_wording_guards(fill, fault):
    assert (
        wording_fault("We ", "did not buy two big", fill, " apples.", Infill(longer=1, shorter=1), guarded=True)
        == fault
    )


@given(st.dictionaries(st.integers(0, 60), st.integers(1, 50), min_size=1), st.integers(0, 400), st.integers(1, 5))
def test_quotas_sum_exactly_and_level_from_the_rarest(counts, total, each):
    room = {score: each * count for score, count in counts.items()}
    given_out = quotas.level(counts, room, total)
    assert sum(given_out.values()) == min(total, sum(room.values()))
    assert all(given_out[score] <= room[score] for score in counts)
    after = {score: counts[score] + given_out[score] for score in counts}
    assert all(after[a] <= after[b] + 1 for a in counts if given_out[a] for b in counts if given_out[b] < room[b])


@given(st.text(min_size=12), st.data())
def test_edits_replay_to_the_new_text_and_leave_the_rest_alone(text, data):
    cuts = sorted(data.draw(st.sets(st.integers(0, len(text)), min_size=2, max_size=6)))
    fills = [Fill((0, 0), start, end, data.draw(st.text()), "", None, {}) for start, end in list(pairwise(cuts))[::2]]
    new = Rewrite(Essay("1", text, 1, "", None, None, {}, {}, ("", 0)), fills[::-1], 1)
    replayed, position = "", 0
    for edit in new.edits:
        assert text[edit["start"] : edit["end"]] == edit["before"]
        replayed, position = replayed + text[position : edit["start"]] + edit["after"], edit["end"]
    assert replayed + text[position:] == new.text


def test_bands_merge_rare_scores_and_skill_can_be_bad():
    assert band_edges([1] + [2] * 9 + [2.5] * 9 + [6], 2) == [2]
    assert band_edges([1, 2, 3], 5) == [1, 2]
    bands = np.array([0, 1, 2])
    assert skill(np.eye(3), bands) == (1, 1)
    assert skill(1 - np.eye(3), bands) == (0, 0)
