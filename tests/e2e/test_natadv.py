import json

import openpyxl
import pandas as pd
import pytest
from support import NLI, REVIEWS, SENTIMENT, by_keywords, command, fitted_pipeline
from transformers import pipeline

import natadv
from natadv.data.candidates import COLUMNS
from natadv.generators.tuned import generator, relearning
from natadv.pipelines import harden
from random_models import random_model

TUNED = {"generator": {"kind": "tuned", "layers": 2, "training": {"epochs": 4, "batch_size": 8, "learning_rate": 2e-4}}}
TUNED |= {"judge": "python:support:by_pipeline", "judging.threshold": 0.5}


@pytest.fixture(scope="module")
def tuned():
    return natadv.generate(count=100, set=TUNED)


def test_explain_finds_the_sentiment_words_by_both_methods(explained):
    assert all(
        len(row.words) == len(row.weights) and set(row["keys"]) <= set(row.words)
        for _, row in explained.table.iterrows()
    )
    for method in ("ig", "lime"):
        found = natadv.explain(
            [{"text": "the hotel room was wonderful"}, {"text": "?"}], target=SENTIMENT, attribution=method
        ).table
        assert found["keys"].tolist() == [["wonderful"], []] and found.predicted[0] == "POSITIVE"


def test_generate_confirms_only_on_the_judges_word(generated):
    candidates = generated.table
    assert tuple(candidates.columns[: len(COLUMNS)]) == COLUMNS and len(candidates) == 300
    assert (candidates.confirmed == candidates.rejection.isna()).all()
    failures = candidates[candidates.confirmed]
    assert len(failures) >= 10
    assert (failures.judged != failures.predicted).all() and (failures.judge_confidence >= 0.9).all()
    assert generated.tables["failures"].label.tolist() == failures.judged.tolist()
    assert (candidates.requested != candidates.predicted).sum() > len(failures)
    assert not candidates.text.str.contains(r"\[(?:attr|label|text)").any()


def test_asking_for_more_does_not_train_again(tuned, monkeypatch):
    monkeypatch.setattr("natadv.generators.tuned.training.train", None)
    assert len(natadv.generate(count=110, set=TUNED).table) == 110


def test_a_generator_relearns_from_its_confirmed_failures_alone(tuned, monkeypatch):
    taught, fit = [], generator.fit_generator
    for module in (generator, relearning):
        monkeypatch.setattr(module, "fit_generator", lambda rows, *rest: taught.append(rows) or fit(rows, *rest))
    table = natadv.generate(count=130, set=TUNED | {"relearn_after": 100}).table
    first, second = ({text for _, text in rows} for rows in taught)
    assert second - first == set(table[:100].query("confirmed").text) != set()
    assert table.id.tolist() == [f"c{number}" for number in range(1, 131)]
    assert table.query("confirmed").text.str.casefold().is_unique


def test_verify_confirms_real_failures(verified):
    failures = verified.tables["failures"]
    assert len(failures) >= 3 and (failures.label != failures.predicted).all()
    assert (failures.label == failures.requested).mean() >= 0.85


def test_verify_mines_real_text_with_no_labels():
    logs = [
        "couldnt be happier with it lol lol lol",
        "I couldn't be happier with my decision.",
        "I can't get enough of their tacos.",
        "We ordered the soup on Tuesday.",
        "The food was great but the service was awful.",
        "The food was awful.",
    ]
    result = natadv.verify(
        [{"text": text} for text in logs], target=lambda texts: [{"negative": 0.8, "positive": 0.2}] * len(texts)
    )
    assert result.table.confirmed.tolist() == [True, True, True, False, False, False]
    assert "not measured on your data" in result.summary["notes"][1] and result.metrics["judge_precision"] is None


def test_judges_that_measure_too_poor_confirm_nothing_but_rank_suspects():
    def contrary(texts):
        return [{"negative": 0.999 - len(text) / 10**4, "positive": 0.001 + len(text) / 10**4} for text in texts]

    rows = [{"text": text} for text in ("It was really not good.", "Dull.", "Not good.")]
    result = natadv.verify(rows, calibration=REVIEWS, target=by_keywords, judge=contrary)
    assert result.table.suspect.fillna(0).tolist() == [2, 0, 1] and result.counts["failures"] == 0
    assert "Nothing can be confirmed" in result.summary["notes"][1]
    assert "worse than required" in result.summary["finding"] and "review export" in result.summary["finding"]
    assert "Not good." in (result.folder / "report.html").read_text()
    book = natadv.review_export(result.folder / "candidates.jsonl", set={"review.rows": 1}).folder / "review.xlsx"
    assert pd.read_excel(book, engine="openpyxl").text.tolist() == ["Not good."]
    with pytest.raises(natadv.InputError, match="confirmed no failures"):
        natadv.evaluate(result.folder / "failures.jsonl", target=by_keywords)


def test_the_judge_is_chosen_on_the_users_rows(verified):
    assert "Judges: zero-shot." in str(verified.summary["notes"]) and "encoder" in str(verified.summary["notes"])
    rows = pd.read_csv(REVIEWS).assign(label=lambda table: (table.label == "positive").astype(int))
    numbered = natadv.verify([{"text": "Fine."}], calibration=rows, target=lambda texts: [len(t) % 2 for t in texts])
    assert numbered.summary["notes"][0].startswith("Judges: encoder.") and numbered.counts["calibration_rows"] == 160
    with pytest.raises(natadv.InputError, match=r"judging\.descriptions"):
        natadv.verify([{"text": "Fine."}, {"text": "Poor!!"}], target=lambda texts: [len(t) % 2 for t in texts])


def test_verify_reuses_the_judge_that_generate_fitted(tiny_masked, monkeypatch):
    options = {"target": by_keywords, "judge": ["words", "tuned"], "set": {"judging.encoder": tiny_masked}}
    made = natadv.generate(REVIEWS, method="textfooler", count=4, **options)
    assert made.table.judged.notna().any()
    monkeypatch.setattr("natadv.verification.judges.tuned.tune", None)
    again = natadv.verify(made.folder / "candidates.jsonl", calibration=REVIEWS, **options)
    assert again.table.rejection.tolist() == made.table.rejection.tolist()


def test_the_target_cannot_judge_itself_and_functions_have_no_gradients():
    with pytest.raises(natadv.InputError, match="cannot judge itself"):
        natadv.verify(judge=SENTIMENT)
    for call in (
        lambda **o: natadv.explain(attribution="ig", **o),
        lambda **o: natadv.generate(method="hotflip", **o),
    ):
        with pytest.raises(natadv.InputError, match="needs gradients"):
            call(target=by_keywords)


@pytest.mark.parametrize("method", ["textfooler", "hotflip"])
def test_baselines_keep_to_their_budget_and_skip_texts_already_wrong(method):
    result = natadv.generate(method=method, count=6, set={"attack.queries": 12})
    source = pd.read_csv(REVIEWS).set_index("id").loc[result.table.source_id]
    assert natadv.evaluate(source, target=SENTIMENT).metrics["accuracy"] == 1
    assert (result.table.text.to_numpy() != source.text.to_numpy()).any() and result.table.method[0].startswith(method)
    assert result.counts["queries"] <= 6 * (12 + 3)


def test_textfooler_takes_a_vector_file_and_a_function(glove):
    result = natadv.generate(
        method="textfooler", target=by_keywords, judge="words", set={"attack.vectors": glove, "attack.similarity": 0.5}
    )
    assert set(result.table.method) == {"textfooler (word vectors)"}
    assert {key.lower() for keys in result.table["keys"] for key in keys} <= {"good", "great"}


@pytest.mark.parametrize("beams", [1, 2])
def test_pairs_keep_their_premise(tiny_causal, beams):
    people = ["man", "woman", "child", "cook", "pilot", "nurse", "farmer", "singer"]
    acts = ["sings", "runs", "reads", "swims"]
    rows = [
        {"premise": f"A {who} {act}.", "hypothesis": hypothesis, "label": label}
        for who in people
        for act in acts
        for hypothesis, label in [(f"A person {act}.", "entailment"), (f"The {who} is asleep.", "contradiction")]
    ]
    settings = {
        "generator.model": tiny_causal,
        "decoding.pair_tokens": 6,
        "decoding.pair_beams": beams,
        "decoding.opposites": beams > 1,
        "probe.rows": 20,
        "probe.keys": "random",
    }
    table = natadv.generate(rows, count=4, target=NLI, judge="cross-encoder/nli-MiniLM2-L6-H768", set=settings).table
    assert table.text.tolist() == [rows[int(source) - 1]["premise"] for source in table.source_id]
    assert set(table.requested) == {"entailment", "contradiction"} | ({"neutral"} if beams == 1 else set())


def test_evaluate_gates_on_accuracy_and_reports_groups(tmp_path):
    rows = [
        {"test_case": text, "label_gold": "positive", "functionality": kind}
        for text, kind in [("so good", "plain"), ("not bad", "negated")]
    ]
    (file := tmp_path / "suite.json").write_text(json.dumps(rows))
    groups = natadv.evaluate(file, target=by_keywords).tables["by_functionality"]
    assert dict(zip(groups.group, groups.accuracy, strict=True)) == {"negated": 0, "plain": 1}
    assert natadv.evaluate(file, target=by_keywords, fail_under=0.5).counts["passed"]
    alike = [row | {"age group": "young", "age_group": "old"} for row in rows]
    tables = natadv.evaluate(alike, target=by_keywords, group_column=["age group", "age_group"]).tables
    assert [table.group[0] for name, table in tables.items() if name.startswith("by_")] == ["young", "old"]
    assert (
        command(
            "natadv", "evaluate", "--data", file, "--target", "python:support:by_keywords", "--fail-under", 0.6
        ).returncode
        == 1
    )


def test_a_paired_test_gates_on_the_baseline():
    rows = [{"text": f"row {n}", "label": "ab"[n % 2], "half": n // 20} for n in range(40)]

    def model(wrong, names="ab"):
        return lambda texts: [
            {names[(n + (n in wrong)) % 2]: 0.75, names[(n + 1 + (n in wrong)) % 2]: 0.25}
            for n in (int(t.split()[1]) for t in texts)
        ]

    options = {"baseline": model({0}, "AB"), "fail_if_worse": True, "group_column": "half"}
    noise = natadv.evaluate(rows, target=model({1, 2}), **options)
    assert (noise.counts["fixed"], noise.counts["broken"], noise.metrics["p_worse"]) == (1, 2, 0.5)
    assert noise.table.iloc[0].to_dict() == {
        "id": "1",
        "label": "a",
        "predicted": "a",
        "confidence": 0.75,
        "baseline": "b",
        "text": "row 0",
    }
    with pytest.raises(natadv.GateFailed, match="breaks 8") as missed:
        natadv.evaluate(rows, target=model(set(range(30, 38))), **options)
    assert missed.value.result.metrics["p_worse"] == pytest.approx(10 / 2**9)
    assert missed.value.result.tables["by_half"][["group", "fixed", "broken"]].values.tolist() == [
        ["1", 0, 8],
        ["0", 1, 0],
    ]


def test_a_function_gets_the_rows_to_refit_on():
    result = natadv.harden(
        [{"text": "Not good.", "label": "negative"}], replay=REVIEWS, target=by_keywords, format="csv"
    )
    rows = pd.read_json(result.folder / "training.jsonl", lines=True)
    assert rows.origin.tolist() == ["failure", *["replayed"] * 3] and rows.text[0] == "Not good."
    assert not list(result.folder.glob("*.safetensors"))


def test_the_control_is_the_same_tuning_without_the_failures(tiny_classifier, monkeypatch):
    tuned_on, tune = [], harden.tune
    monkeypatch.setattr(harden, "tune", lambda *given: tuned_on.append([row.text for row in given[2]]) or tune(*given))
    failures = [{"text": f"Not good at all, {n} times.", "label": "negative"} for n in range(4)]
    result = natadv.harden(failures, replay=REVIEWS, target=tiny_classifier)
    ours, control = tuned_on
    assert len(ours) == len(set(control)) == 16 and ours[4:] == control[4:] and not set(ours[:4]) & set(control)
    assert not set(result.table.text) & {*ours, *control}
    assert result.metrics["gain_over_control"] == pytest.approx(
        result.metrics["after.macro_f1"] - result.metrics["control.macro_f1"]
    )
    assert (
        "control"
        not in natadv.harden(failures, replay=REVIEWS, target=tiny_classifier, set={"hardening.control": False}).table
    )


def test_harden_reports_on_the_failures_that_it_left_out_and_hides_abuse(tmp_path):
    labels = ["toxic", "rude", "kind"]
    target = random_model(tmp_path, "roberta", "SequenceClassification", id2label=dict(enumerate(labels)))
    rows = [{"text": f"{text} {n}", "label": labels[n % 3]} for n, text in enumerate(pd.read_csv(REVIEWS).text)]
    settings = {"examples": 6, "keep_worse": True, "training": {"learning_rate": 0.01}}
    result = natadv.harden(rows[:20], replay=rows[20:], target=target, set={"hardening": settings})
    tuned_on = set(result.tables["training"].text)
    unused = [row for row in rows[:20] if row["text"] not in tuned_on]
    assert result.counts["unused_failures"] == len(unused) == 14
    assert (
        result.metrics["after.unused_failures_passed"]
        == natadv.evaluate(unused, target=result.folder).metrics["accuracy"]
    )
    assert "hidden until clicked" in (result.folder / "report.html").read_text()


def test_a_hardened_model_loads_with_from_pretrained_and_has_learnt(verified, hardened):
    failures = verified.tables["failures"]
    answers = pipeline("text-classification", str(hardened.folder))(failures.text.tolist())
    assert sum(answer["label"].lower() == label for answer, label in zip(answers, failures.label, strict=True)) > 0
    assert {"before.accuracy.positive", "after.accuracy.negative"} <= set(hardened.metrics)


def test_harden_never_tests_on_the_premise_of_a_failure(tiny_classifier):
    def rows(*premises, hypothesis):
        return [
            {"premise": premise, "hypothesis": f"{hypothesis} {label}", "label": label}
            for premise in premises
            for label in ("negative", "positive")
        ]

    result = natadv.harden(
        rows("One.", hypothesis="Old"),
        replay=rows("Six.", hypothesis="Any"),
        test=rows("One.", "Two.", hypothesis="New"),
        target=tiny_classifier,
    )
    assert result.table.id.tolist() == ["3", "4"]


def test_harden_never_tests_on_the_source_of_a_failure(tiny_classifier):
    rows = [
        {"id": n, "text": f"a {n} play", "label": "negative", "split": split}
        for n, split in [("dull", "train"), ("long", "test"), ("slow", "test"), ("7", "test")]
    ]
    failures = [
        {"source_id": "long", "keys": ["long"], "text": "a lengthy play", "label": "negative"},
        {"source_id": "7", "keys": ["soup"], "text": "from another file", "label": "positive"},
    ]
    assert sorted(natadv.harden(failures, replay=rows, target=tiny_classifier).table.id) == ["7", "slow"]


def test_a_model_that_got_worse_is_not_handed_over(tmp_path):
    rows = pd.read_csv(REVIEWS)
    reversed_rule = rows[:40].assign(label=rows.label.map({"positive": "negative", "negative": "positive"}))
    settings = {"hardening": {"replay": 0, "layers": 1, "training": {"learning_rate": 1e-3, "epochs": 3}}}
    with pytest.raises(natadv.InputError, match="clearly worse"):
        natadv.harden(reversed_rule, test=rows[40:], target=SENTIMENT, set=settings, out=tmp_path / "model")
    assert not (tmp_path / "model").exists()


def negative(texts):
    return [{"negative": 1.0, "positive": 0.0} for _ in texts]


def test_verify_leaves_peoples_verdicts_and_the_users_labels_standing(tmp_path):
    labelled = pd.read_csv(REVIEWS)
    labelled.loc[len(labelled)] = ["x", "The staff were kind and the food was good.", "positive", ""]
    rows = [
        {"Text": "The room was good.", "Label": "negative"},
        {"Text": "The view was good.", "Label": "negative", "rejection": "people disagree"},
        {"Text": "The bed was good.", "Label": "negative", "rejection": "people find it unnatural"},
        {"Text": "The staff were kind and the wine was good.", "Label": "negative"},
        {"Text": "The staff were kind and the food was not good.", "Label": "negative"},
    ]
    settings = {"judging.threshold": 0.5, "checks": {"natural": 1, "overlap": 1}}
    result = natadv.verify(rows, calibration=labelled, target=by_keywords, judge=negative, set=settings)
    assert result.table.rejection.fillna("").tolist() == [
        *("", "people disagree", "people find it unnatural", "a labelled row agrees with target", "")
    ]
    for flags in ({}, {"text_column": "Text", "label_column": "Label"}):
        assert natadv.evaluate(result.folder / "failures.jsonl", target=by_keywords, **flags).counts["wrong"] == 2


def test_the_label_filter_runs_on_the_sample(tiny_masked):
    result = natadv.verify(set={"judging.use_filter": True, "judging.filter.model": tiny_masked})
    assert result.counts["failures"] + result.counts.get("rejected.likelihood ratio", 0) >= 3


def test_a_report_stays_small_with_150_classes():
    def sure_of(shift):
        return lambda texts: [f"intent {(int(text.split()[-1]) + shift) % 150}" for text in texts]

    rows = [{"text": f"please help with {number}", "label": f"intent {number % 150}"} for number in range(300)]
    new = [{"text": f"what about number {number}"} for number in range(150)]
    result = natadv.verify(new, calibration=rows, target=sure_of(0), judge=sure_of(1), set={"checks.natural": 1})
    assert (result.folder / "report.html").stat().st_size < 200_000 and len(str(result.summary["notes"])) < 2000


def test_harmless_mentions_keep_their_share_when_more_are_wanted_than_exist(tiny_classifier):
    rows = [{"text": "A dull play.", "label": "negative"}, {"text": "A fine play.", "label": "positive"}]
    settings = {"harmless_label": "positive", "hardening.mentions": 1000, "hardening.training.epochs": 1}
    settings |= {"hardening.replay": 0, "hardening.keep_worse": True}
    assert natadv.harden(rows, test=REVIEWS, target=tiny_classifier, set=settings).counts["mentions"] == 2000


def test_a_scikit_learn_pipeline_goes_through_every_command_that_needs_no_gradients(tiny_causal):
    options = {"target": "python:support:by_pipeline", "config": "sample"}
    explained = natadv.explain([{"text": "the coffee was excellent"}], **options)
    assert explained.table["keys"][0] == ["excellent"]
    options["judge"] = by_keywords
    small = {"generator.model": tiny_causal, "probe.rows": 20, "decoding.tokens": 6}
    for method in ("natadv", "textfooler"):
        made = natadv.generate(REVIEWS, count=4, method=method, set=small, **options).table
        assert made.predicted.tolist() == fitted_pipeline().predict(made.text).tolist()
    failures = natadv.verify(set={"judging.threshold": 0.5}, **options).folder / "failures.jsonl"
    assert natadv.evaluate(failures, **options).metrics["accuracy"] == 0


def test_review_is_blind_and_people_override_the_judge(verified, tmp_path):
    data, before = verified.folder / "candidates.jsonl", verified.table.set_index("text")
    exported = natadv.review_export(data).folder / "review.xlsx"
    sheet = list(openpyxl.load_workbook(exported).active.values)
    assert sheet[0] == ("item", "text", "label", "natural") and {row[2:] for row in sheet[1:]} == {(None, None)}
    assert (
        sorted(row[1] for row in sheet[1:])
        == sorted(before.index)
        != [row[1] for row in sheet[1:]]
        != list(before.index)
    )
    (kept, overturned, *_) = before[before.confirmed].index
    added = before[~before.confirmed & (before.predicted == "negative")].index[0]
    votes = {
        kept: [before.judged[kept]] * 3,
        overturned: [before.predicted[overturned].upper()] * 3,
        added: ["positive", "negative", "negative"],
    }
    for reviewer in range(3):
        book = openpyxl.load_workbook(exported)
        for row in book.active.iter_rows(min_row=2):
            if row[1].value in votes:
                row[2].value, row[3].value = votes[row[1].value][reviewer], "Yes"
        book.save(tmp_path / f"{reviewer}.xlsx")
    books = sorted(tmp_path.glob("*.xlsx"))
    majority = natadv.review_import(data, workbooks=books)
    assert majority.table.set_index("text").confirmed[[kept, overturned, added]].tolist() == [True, False, False]
    assert majority.metrics["judge_precision"] == 0.5 and majority.metrics["fleiss_kappa"] < 1
    anyone = natadv.review_import(data, workbooks=books, set={"review.any_label": "positive"})
    assert anyone.tables["failures"].set_index("text").label[added] == "positive"
    assert (
        natadv.verify(anyone.folder / "candidates.jsonl", calibration=REVIEWS, config="sample")
        .table.set_index("text")
        .confirmed[added]
    )
