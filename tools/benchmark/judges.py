"""How many of the failures that `verify` confirms are real, by people's labels that the run never sees.

Each test set is halved by seed. Settings were chosen on the first half, and the second is reported here.
"""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from advcommon.records import Row
from advcommon.tables.read import read_table

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
NLI = {"e": "entailment", "n": "neutral", "c": "contradiction"}
ANLI_ROWS, DYNAHATE_ROWS = 450, 1500


def judges(data: Path, case: str) -> Iterator[Row]:
    from benchmark.timing import cold_cache, command  # the target's process imports this module too

    with cold_cache():
        test, options = set_up(data, case)
        test.drop(columns="label").to_json("texts.jsonl", orient="records", lines=True)
        seconds, peak = command("natadv", "verify", options | {"data": "texts.jsonl", "out": "out"})
        found, summary = (
            pd.read_json("out/candidates.jsonl", lines=True),
            json.loads(Path("out/summary.json").read_bytes()),
        )
    said, judged = found.predicted.str.lower(), found.judged.str.lower()
    # A neutral or mixed text is no error of a model that has no such label.
    errors = (said != test.label.str.lower()) & test.label.str.lower().isin({*said, *judged})
    real = found.confirmed & (judged == test.label.str.lower())
    yield {
        "work": f"verify, {case}",
        "ours": seconds,
        "texts": len(test),
        "errors": int(errors.sum()),
        "confirmed": int(found.confirmed.sum()),
        "real": int(real.sum()),
        "fit_seconds": summary["seconds"]["fit_judge"],
        "texts_per_second": len(test) / summary["seconds"]["verify"],
        "peak_gb": peak,
        "notes": [note for note in summary["notes"] if "/" not in note],
    }


def tf_idf(texts: Sequence[str]) -> list[dict[str, float]]:
    """The target of the Banking77 and SMS cases: scikit-learn's defaults, fitted on rows that the judges never get."""
    return [dict(zip(_pipeline().classes_, row, strict=True)) for row in _pipeline().predict_proba(texts)]


@cache
def _pipeline() -> Any:
    return fit_tf_idf(pd.read_json("target.jsonl", lines=True, dtype=False))


def fit_tf_idf(rows: pd.DataFrame) -> Any:
    return make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(rows.text, rows.label)


def table(path: Path, **roles: str) -> pd.DataFrame:
    rows = pd.DataFrame(read_table(path, roles.values()).rows)
    return pd.DataFrame({role: rows[column] for role, column in roles.items()}).fillna("")


def shuffled(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sample(frac=1, random_state=0)


def second_half(rows: pd.DataFrame) -> pd.DataFrame:
    return shuffled(rows).iloc[1::2].reset_index(drop=True)


def set_up(data: Path, case: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the test rows, and the options of the run."""

    def against_tf_idf(rows: pd.DataFrame, size: int) -> dict[str, Any]:
        rows[:size].to_json("target.jsonl", orient="records", lines=True)
        rows[size : 2 * size].to_json("labelled.jsonl", orient="records", lines=True)
        return {"target": f"python:{__name__}:tf_idf", "calibration": "labelled.jsonl"}

    if case == "banking77":
        train, test = (
            table(data / f"banking77/{name}.csv", text="text", label="category") for name in ("train", "test")
        )
        return second_half(test), against_tf_idf(shuffled(train), 3000)
    if case == "sms":
        rows = shuffled(table(data / "sms/sms.tsv", text="2", label="1"))
        return second_half(rows[2400:]), against_tf_idf(rows, 1200)
    if case in ("yelp", "sst"):
        name = "yelp_dev" if case == "yelp" else "sst_dev_revalidated"
        return second_half(table(data / f"dynasent/{name}.csv", text="sentence", label="gold_label")), {
            "target": SENTIMENT
        }
    if case == "dynahate":
        rows = table(data / "dynahate/dynahate.csv.gz", text="text", label="label", split="split")
        test = second_half(rows[rows.split == "test"])[["text", "label"]]
        rows[rows.split != "test"].to_json("labelled.jsonl", orient="records", lines=True)
        return test[:DYNAHATE_ROWS], {
            "target": "unitary/toxic-bert",
            "label_map": "hate=toxic",
            "calibration": "labelled.jsonl",
        }
    options = {"target": "cross-encoder/nli-deberta-v3-small"}
    if case == "snli":
        rows = table(data / "snli/snli_1.0_dev.jsonl.gz", text="sentence1", pair="sentence2", label="gold_label")
        return second_half(rows[rows.label != "-"]), options
    rounds = [
        table(data / f"anli/R{number}/test.jsonl", text="context", pair="hypothesis", label="label") for number in "123"
    ]
    return second_half(pd.concat(rounds)).replace({"label": NLI})[:ANLI_ROWS], options
