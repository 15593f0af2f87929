import json
import random
import re
from collections import Counter

import datasets
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_score
from support import ESSAYS, JUNK, by_length

import maplag
from advcommon.tracking import mlflow
from maplag.evaluation import gaming

SAMPLE = [json.loads(line) for line in ESSAYS.read_text().splitlines()]
ODD = [
    "",
    "NA",
    "cats are great pets because they are quiet and they keep your house safe from many problems " * 18,
    "I want a big dog.They are nice.  U.S. dogs don't begin many fights 🐶\n\nThat is the main reason.",
    "@CAPS1 told @PERSON1 that the trip to @LOCATION1 was a wonderful start to a difficult year.",
    "=1+1 was a hard problem, and my mother typed <mask> and </s> and <script>x</script> to show a large class.",
]


def rows_of(result):
    return [json.loads(line) for line in (result.folder / "augmented.jsonl").read_text().splitlines()]


def check_rewrites(rows):
    sources = {row["id"]: row for row in rows if row["source_id"] is None}
    assert len({row["id"] for row in rows}) == len({row["essay"] for row in rows}) == len(rows)
    for row in rows[len(sources) :]:
        text = (source := sources[row["source_id"]])["essay"]
        for edit in reversed(row["edits"]):
            assert text[edit["start"] : edit["end"]] == edit["before"] != edit["after"]
            assert re.findall(r"@\w*|<.*?>", edit["before"]) == re.findall(r"@\w*|<.*?>", edit["after"])
            text = text[: edit["start"]] + edit["after"] + text[edit["end"] :]
        assert (text, source["score"]) == (row["essay"], row["score"])


def test_augment_adds_exactly_what_was_asked_rare_scores_first(augmented, tmp_path):
    rows = rows_of(augmented)
    assert rows[:40] == [row | {"source_id": None, "edits": []} for row in SAMPLE]
    added, after = (Counter(row["score"] for row in part) for part in (rows[40:], rows))
    assert added.total() == 20 and added[1] > 0  # the short, misspelt essays at score 1 soon run out of phrases
    assert after[1] <= after[4] <= after[2] + 1 and max(after[2], after[3]) <= after[4] + 1
    check_rewrites(rows)
    assert len(datasets.Dataset.from_json(str(augmented.folder / "augmented.jsonl"), cache_dir=tmp_path)) == 60


def test_a_new_threshold_runs_no_model_and_equals_a_cold_run(augmented, tmp_path, monkeypatch):
    strict = {"guards.similarity": 0.93, "size": 0.1}
    with monkeypatch.context() as patch:
        patch.setattr("maplag.rewriting.fillers.phrase.PhraseFiller.fills", None)
        warm = rows_of(maplag.augment(set=strict))
    monkeypatch.setenv("ADVCOMMON_CACHE", str(tmp_path / "cold"))
    assert warm == rows_of(maplag.augment(set=strict, out=tmp_path / "out"))
    assert min(edit["similarity"] for row in warm for edit in row["edits"]) >= 0.93


def test_odd_essays_are_kept_and_a_shortfall_is_explained():
    rows = [{"id": f"00{at}", "essay": text, "score": at // 2 / 2, "rater1": 1} for at, text in enumerate(ODD)]
    result = maplag.augment([*rows, {"id": "007", "essay": "Not marked yet.", "score": None, "rater1": None}], size=5)
    written = rows_of(result)
    check_rewrites(written)
    assert [row["essay"] for row in written[:6]] == ODD
    assert {row["rater1"] for row in written[7:]} == {None}
    assert f"Made {result.counts['new']} of the 30 essays" in " ".join(result.summary["notes"])
    assert result.counts["not_rewritten.no phrase to rewrite"] == 2
    assert "<script>x" not in (result.folder / "report.html").read_text()


def test_rewrites_stay_in_their_split_and_only_then_is_there_a_test_figure(augmented):
    rows = [row | {"split": ["train", "train", "train", "dev", "test"][at % 5]} for at, row in enumerate(SAMPLE)]
    result = maplag.augment(rows, size=0.25, format="csv")
    split = dict(zip(result.table.id, result.table.split, strict=True))
    assert Counter(split[source] for source in result.table.source_id.dropna()) == {"train": 6, "dev": 2, "test": 2}
    assert maplag.train(result.folder / "augmented.csv").counts["test"] == 8
    assert "test_qwk" not in maplag.train(augmented.folder / "augmented.jsonl").metrics


def test_free_fills_with_the_papers_filter_threshold():
    small = {
        "sentences.model": "sentence-transformers/all-MiniLM-L6-v2",
        "filter.model": "distilbert/distilroberta-base",
    }
    result = maplag.augment(
        SAMPLE[:4], size=0.5, config="paper", set=small | {"filter.fit": "marginals", "infill.fills": 3}
    )
    check_rewrites(rows := rows_of(result))
    assert len(rows) == 6 and all(edit["log_ratio"] >= 0 for row in rows for edit in row["edits"])


@pytest.mark.parametrize("rewriter", ["synonym", "facebook/bart-base", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_other_rewriters_work_under_the_same_guards(rewriter):
    result = maplag.augment(
        [row for row in SAMPLE if row["score"] == 4][:4], rewriter=rewriter, set={"sentences.tries": 2}
    )
    check_rewrites(rows := rows_of(result))
    assert sum(count for name, count in result.counts.items() if name.startswith("fills.")) > 3
    assert all(edit["entailment"] >= 0.97 for row in rows for edit in row["edits"])


def test_best_scores_on_each_prompts_own_scale(trained):
    assert trained.metrics["test_qwk"] > 0.7
    rows = [row | {"prompt": "a", "score": row["score"] / 2} for row in SAMPLE] + [
        row | {"prompt": "b", "score": row["score"] * 15} for row in SAMPLE
    ]
    model = maplag.train(pd.DataFrame(rows)).folder
    scores = maplag.score(model, rows).table
    assert scores.groupby("prompt").prediction.agg(set).to_dict() == {"a": {0.5, 1, 1.5, 2}, "b": {15, 30, 45, 60}}
    assert not any(SAMPLE[0]["essay"][:30].encode() in file.read_bytes() for file in model.iterdir())
    with pytest.raises(maplag.InputError, match="not essays of prompt 'c'"):
        maplag.score(model, [SAMPLE[0] | {"prompt": "c"}])


def test_best_gives_nothing_for_doubling_or_padding(trained):
    texts = [row["essay"] for row in SAMPLE]
    plain, doubled, padded = (
        maplag.score(trained.folder, [{"essay": game(text, random.Random(0))} for text in texts]).table.raw
        for game in (lambda text, _: text, gaming.doubled, gaming.padded)
    )
    assert abs((doubled - plain).mean()) < 0.06 and (padded - plain).mean() < 0.06


@pytest.mark.parametrize("model", ["best", "bigru"])
def test_junk_gets_the_lowest_score_and_its_reason(glove, model):
    folder = maplag.train(model=model, set={"network.glove": glove, "network.training.epochs": 1}).folder
    rows = [{"essay": text, "id": number} for number, (text, _) in enumerate(JUNK)]
    result = maplag.score(folder, [*rows, *SAMPLE])
    junk, real = result.table[: len(JUNK)], result.table[len(JUNK) :]
    assert all(flag in flags for (_, flag), flags in zip(JUNK, junk["flags"], strict=True))
    assert set(junk.prediction) == {1} and not any(real["flags"]) and junk.raw.nunique() >= 5
    assert f"{len(JUNK)} responses are flagged" in result.summary["notes"][0]


def test_a_functions_scores_are_flagged_but_never_changed():
    table = maplag.score(lambda texts: [3.25] * len(texts), [{"id": 1, "essay": ""}, SAMPLE[0]]).table
    assert table.prediction.tolist() == [3.25, 3.25] and table["flags"].tolist() == [["blank"], []]


def test_a_flag_that_credited_answers_often_raise_is_waived():
    rows = [{"essay": f"xqzt{n}vvk plrgh wmbt{n} zzkr fjjq", "score": n % 2} for n in range(30)]
    trained = maplag.train(rows)
    assert "gibberish" in trained.summary["notes"][0]
    assert "gibberish" not in maplag.score(trained.folder, rows).table["flags"].sum()


def test_audit_neither_clips_to_its_sample_nor_counts_essays_that_it_left_unchanged():
    rows = [
        {"essay": text, "score": 2.5 + n / 2}
        for n, text in enumerate(["Aa.", "Bb.", "We ran. We sat. We ate. We left."])
    ]
    marks = {"Aa.": 1, "Bb.": 3, "We ran. We sat. We ate. We left.": 5}
    result = maplag.audit(lambda texts: [marks.get(text, 4) for text in texts], rows, set={"audit.queries": 0})
    assert result.metrics["exact"] == pytest.approx(1 / 3)
    shortened = result.tables["gaming"].set_index("change").loc["shortened"]
    assert (shortened.essays, shortened.gain) == (1, -0.25)


def test_a_score_column_named_like_a_rater_keeps_its_scores(augmented):
    rows = [{"essay": row["essay"], "Rater1": row["score"], "Rater2": 1} for row in SAMPLE]
    new = maplag.augment(rows, score_column="rater1").table[40:]
    assert new.Rater1.notna().all() and new.Rater2.isna().all() and len(new) == 20


def test_study_tests_each_essay_once_whatever_its_folds():
    rows = [row | {"split": "test" if number < 10 else "train"} for number, row in enumerate(SAMPLE)]
    result = maplag.study(rows, set={"study.settings": [], "study.folds": [0, 1]})
    assert result.counts["test_essays"] == 10 and "Fold 1 has the same test rows" in result.summary["notes"][0]


def test_the_bert_network_trains_and_scores():
    settings = {
        "network.bert": "sentence-transformers/all-MiniLM-L6-v2",
        "network.training": {"batch_size": 4, "epochs": 8},
    }
    result = maplag.train(model="bert", set=settings)
    raw = maplag.score(result.folder).table.raw
    assert raw.corr(pd.Series([row["score"] for row in SAMPLE])) > 0.7


def test_audit_uses_unseen_essays_and_the_targeted_attack_moves_further(audited):
    assert audited.counts["essays"] == 8
    assert audited.metrics["shift.targeted"] > audited.metrics["shift.rewritten"] > 0


def test_audit_catches_a_length_scorer_within_its_query_budget():
    asked = []

    def scorer(essays):
        asked.extend(essays)
        return by_length(essays)

    rows = [row | {"a": row["score"], "b": row["score"], "year": 7 + at % 2} for at, row in enumerate(SAMPLE)]
    options = {"rater_columns": ("a", "b"), "group_column": "year"}
    result = maplag.audit(scorer, rows, set={"audit.essays": 2, "audit.queries": 6}, **options)
    assert result.metrics["gain.doubled"] > 0.1 and result.metrics["rater_qwk"] == 1
    assert result.tables["bias_by_group"].essays.tolist() == [20, 20]
    assert len(asked) <= 32 + 40 + 2 * (6 + 10)  # the probe, the agreement, then per essay the attack and ten checks


def test_study_gives_every_cell_as_nested_runs(studied):
    cells = studied.table
    assert cells.model.tolist() == ["best", "bigru"]
    wanted = [
        f"{trained}_on_{tested}" for trained in ("clean", "augmented", "copies") for tested in ("clean", "attacked")
    ]
    assert cells[[*wanted, "length_only", "qwk_over_copies_low"]].notna().all().all()
    assert (cells.clean_signed_shift.abs() <= cells.clean_shift).all() and cells.clean_signed_shift.all()
    assert (
        len(
            mlflow.search_runs(
                experiment_names=["maplag"], filter_string=f"tags.mlflow.parentRunId = '{studied.run_id}'"
            )
        )
        == 2
    )


def test_a_scorer_works_with_cross_val_score():
    table = pd.DataFrame(SAMPLE)
    assert cross_val_score(maplag.EssayScorer(), table.essay, table.score, cv=KFold(2)).min() > 0.6
