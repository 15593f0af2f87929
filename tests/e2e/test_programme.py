"""What a testing programme needs of the scorer: pooled prompts, traits, review, explanations and audits."""

import json

import pandas as pd
import pytest
from support import ESSAYS, JUNK, by_length, command

import maplag
from maplag import InputError

ROWS = [
    {"Writing": row["essay"], "Task": f"task {n % 8}", "Ideas": row["score"], "Style": 10 - 2 * row["score"]}
    for n, row in enumerate(map(json.loads, ESSAYS.read_text().splitlines()))
]
SMALL = {"best.encoders": ["sentence-transformers/all-MiniLM-L6-v2:3"]}
COLUMNS = {"text_column": "Writing", "prompt_column": "Task"}


@pytest.fixture(scope="module")
def model():
    return maplag.train(ROWS, score_column=["Ideas", "Style"], set=SMALL, **COLUMNS)


def test_small_prompts_are_pooled_and_each_trait_has_its_own_scale(model):
    assert model.table.trait.tolist() == ["Ideas", "Style"] and model.table.new_prompt_qwk.min() > 0.3
    assert "only 32 essays" in " ".join(model.summary["notes"])
    scores = maplag.score(model.folder, ROWS).table  # the model remembers its columns
    assert scores.prediction.equals(scores["prediction.Ideas"]) and set(scores["prediction.Style"]) <= {2, 4, 6, 8}
    assert scores["raw.Ideas"].corr(scores["raw.Style"]) < -0.5
    assert scores.review.sum() == 8 and scores.prediction.between(scores.low, scores.high).all()


def test_prompts_on_different_scales_are_never_pooled():
    rows = [row | {"Ideas": row["Ideas"] * (15 if row["Task"] < "task 4" else 1)} for row in ROWS]
    with pytest.raises(InputError, match="different scales"):
        maplag.train(rows, score_column="Ideas", pool=True, set=SMALL, **COLUMNS)
    with pytest.raises(InputError, match="too small"):
        maplag.train(rows, score_column="Ideas", set=SMALL, **COLUMNS)


def test_an_unlike_essay_is_off_topic_only_under_a_prompt_that_the_model_knows(model):
    scores = maplag.score(model.folder, [{"Writing": JUNK[-1][0], "Task": task} for task in ("task 1", "banks")]).table
    assert scores["flags"].tolist() == [["off topic"], []] and scores.raw[0] == scores.raw[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_copy_of_the_source_gets_the_lowest_score(model, tmp_path, encoding):
    (source := tmp_path / "source.txt").write_text(f"“{ROWS[3]['Writing']}”", encoding)
    scores = maplag.score(model.folder, ROWS[2:4], source_text=source).table
    assert scores["flags"].tolist() == [[], ["copies the prompt"]] and scores.prediction[1] == 1 and scores.review[1]


def test_an_audit_takes_the_trait_that_is_named(model):
    options = {"set": {"audit.essays": 0}}
    audits = [maplag.audit(model.folder, ROWS, score_column=name, **options) for name in ("Ideas", "Style")]
    assert [audit.metrics["qwk"] for audit in audits] == pytest.approx(model.table.test_qwk.tolist())


def test_an_explanation_credits_the_sentence_that_the_scorer_rewards():
    rows = [{"id": n, "essay": f"We sat. It was {'very ' * n}splendid. We left."} for n in range(12)]
    row = maplag.explain(lambda texts: [text.count("very") for text in texts], rows).table.iloc[-1]
    assert [(each["start"], each["weight"]) for each in row.sentences[:2]] == [(0, 0), (8, 11)]
    assert row.raw == 11 and max(row.features, key=row.features.get) == "length"


def test_scores_in_the_file_are_audited_and_compared_with_no_model(tmp_path):
    human = [1, 2, 3, 4] * 15
    table = {"essay": "An essay.", "score": human, "old": [2.6, 2.2, 2.9, 9] * 15, "new": [*human[:-1], None]}
    pd.DataFrame(table).to_csv(file := tmp_path / "vendor.csv", index=False)
    columns = ["--machine-column", "new", "--machine-column", "old"]
    done = command("maplag", "audit", "--data", file, *columns, "--scale", 1, 4, 1, "--out", tmp_path / "out")
    assert "It passes all 2 checks" in done.stdout and "Not checked: fairness and gaming" in done.stdout
    exact = pd.read_json(tmp_path / "out/comparison.jsonl", lines=True).set_index("measure").loc["exact"]
    assert (exact.scorer, exact.baseline) == (1, pytest.approx(44 / 59)) and exact.difference_low > 0
    with pytest.raises(InputError, match="outside --scale"):
        maplag.audit(data=file, machine_column="new", scale=(1, 3, 1))


def test_a_length_scorer_is_flagged_for_gaming():
    result = maplag.audit(by_length, ESSAYS, set={"audit.queries": 0})
    page = (result.folder / "report.html").read_text()
    assert (
        "Not ready" in result.summary["finding"] and "Fails: Shuffling the words" in page and "Fails: Pasting" in page
    )
