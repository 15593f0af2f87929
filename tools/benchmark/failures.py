"""`natadv generate` from a cold cache, on a user's few rows and on the paper's corpora."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from advcommon.records import Row
from benchmark.judges import SENTIMENT, second_half, set_up, shuffled, table
from benchmark.timing import cache_in, command

YELP_ROWS, SNLI_ROWS = 200, 500
OTHER_MODEL = "checks.fluency_model=HuggingFaceTB/SmolLM2-135M-Instruct"
"""The usual fluency model is what DynaHate's generator is tuned from."""


def failures(data: Path, case: str, count: int) -> Iterator[Row]:
    Path("cache").mkdir()  # new, and kept so that the attacks find their judges fitted
    with cache_in(Path("cache")):
        seconds, peak = command("natadv", "generate", options(data, case) | {"count": count, "out": "found"})
    summary = json.loads(Path("found/summary.json").read_bytes())
    found = pd.read_json("found/failures.jsonl", lines=True).reindex(columns=["label", "source_id"])
    labels = found.label.value_counts()
    yield {
        "work": f"generate, {case}, cold",
        "ours": seconds,
        "peak_gb": peak,
        "candidates": summary["counts"]["candidates"],
        "failures": len(found),
        "labels": labels.to_dict() if len(labels) <= 3 else len(labels),
        "largest_pattern": summary["metrics"]["largest_pattern"],
        "with_a_source_row": int(found.source_id.notna().sum()),
        "stages": summary["seconds"],
    }


def yelp_rows(data: Path) -> pd.DataFrame:
    rows = second_half(table(data / "dynasent/yelp_dev.csv", text="sentence", label="gold_label"))
    return rows[rows.label != "neutral"]


def options(data: Path, case: str) -> dict[str, Any]:
    """Return the options of the case's run, after writing any file that they name."""
    if case == "dynahate":
        return {
            "config": case,
            "data": str(data / "dynahate/dynahate.csv.gz"),
            "judge": "encoder",
            "set": [OTHER_MODEL],
        }
    if case == "anli":
        return {"config": case, "data": [str(data / "anli"), str(data / "snli/train_sample.csv")]}
    if case in ("banking77", "sms"):
        return {"target": set_up(data, case)[1]["target"], "data": "labelled.jsonl"}
    rows, target = yelp_rows(data)[:YELP_ROWS], SENTIMENT
    if case == "snli":
        rows = table(
            data / "snli/snli_1.0_dev.jsonl.gz", premise="sentence1", hypothesis="sentence2", label="gold_label"
        )
        rows, target = shuffled(rows[rows.label != "-"])[:SNLI_ROWS], "cross-encoder/nli-deberta-v3-small"
    rows.to_json("labelled.jsonl", orient="records", lines=True)
    return {"target": target, "data": "labelled.jsonl"}
