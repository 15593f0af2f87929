"""The prompted generator on a user's few rows, from a cold cache, and what its failures add to a repair."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import natadv
from advcommon.records import Row
from benchmark.judges import SENTIMENT, second_half, set_up, shuffled, table
from benchmark.timing import cold_cache, command

YELP_ROWS, SNLI_ROWS, REPAIR_FAILURES, SEEDS = 200, 500, 150, (0, 1, 2)


def prompted(data: Path, case: str, count: int) -> Iterator[Row]:
    with cold_cache():
        seconds, peak = command("natadv", "generate", _options(data, case) | {"count": count, "out": "found"})
    summary, failures = (
        json.loads(Path("found/summary.json").read_bytes()),
        pd.read_json("found/failures.jsonl", lines=True),
    )
    labels = failures.label.value_counts() if len(failures) else pd.Series()
    yield {
        "work": f"generate {count}, {case}, cold",
        "ours": seconds,
        "peak_gb": peak,
        "failures": len(failures),
        "labels": labels.to_dict() if len(labels) <= 3 else len(labels),
        "largest_pattern": summary["metrics"]["largest_pattern"],
        "queries": summary["counts"]["queries"],
        "stages": summary["seconds"],
    }


def repair(data: Path) -> Iterator[Row]:
    """Run it with `prompted-yelp`, whose failures it takes. The control is `harden`'s own."""
    _yelp(data)[YELP_ROWS:].to_json("unused.jsonl", orient="records", lines=True)
    accuracies = []
    for seed in SEEDS:
        options: Any = {
            "target": SENTIMENT,
            "seed": seed,
            "quiet": True,
            "set": {"hardening.examples": REPAIR_FAILURES},
        }
        result = natadv.harden(
            "../prompted-yelp/found/failures.jsonl",
            replay="../prompted-yelp/labelled.jsonl",
            test="unused.jsonl",
            **options,
        )
        sst = table(data / "sst2/dev.tsv", text="sentence", label="label").replace(
            {"label": {"0": "negative", "1": "positive"}}
        )
        change = natadv.evaluate(sst, target=result.folder, baseline=SENTIMENT, quiet=True).metrics["change"]
        accuracies.append([*(result.metrics[f"{when}.accuracy"] for when in ("before", "control", "after")), change])
    means = np.mean(np.array(accuracies, float), axis=0).tolist()
    yield {"work": "harden, yelp", "rows": result.counts["test_rows"], "failures": result.counts["failures"]} | dict(
        zip(("before", "control", "after", "sst2_change"), means, strict=True)
    )


def _yelp(data: Path) -> pd.DataFrame:
    rows = second_half(table(data / "dynasent/yelp_dev.csv", text="sentence", label="gold_label"))
    return rows[rows.label != "neutral"]


def _options(data: Path, case: str) -> dict[str, Any]:
    if case in ("banking77", "sms"):
        return {"target": set_up(data, case)[1]["target"], "data": "labelled.jsonl"}
    rows, target = _yelp(data)[:YELP_ROWS], SENTIMENT
    if case == "snli":
        rows = table(
            data / "snli/snli_1.0_dev.jsonl.gz", premise="sentence1", hypothesis="sentence2", label="gold_label"
        )
        rows, target = shuffled(rows[rows.label != "-"])[:SNLI_ROWS], "cross-encoder/nli-deberta-v3-small"
    rows.to_json("labelled.jsonl", orient="records", lines=True)
    return {"target": target, "data": "labelled.jsonl"}
