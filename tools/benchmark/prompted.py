"""The prompted generator on a user's few rows, from a cold cache, and word attacks on the same target."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import natadv
from advcommon.records import Row
from benchmark import peers
from benchmark.judges import SENTIMENT, second_half, set_up, shuffled, table
from benchmark.timing import cold_cache, command
from natadv.config import Config

YELP_ROWS, SNLI_ROWS = 200, 500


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
        "edited_rows": int(failures.source_id.notna().sum()) if len(failures) and case != "snli" else None,
        "queries": summary["counts"]["queries"],
        "stages": summary["seconds"],
    }


def attacks(data: Path, methods: Sequence[str], count: int) -> Iterator[Row]:
    """Run it after `prompted-yelp`. Every method has the same judge and checks, and only ours is charged start-up."""
    ours = json.loads(Path("../prompted-yelp/found/summary.json").read_bytes())
    rows = yelp_rows(data)
    labelled, others = rows[:YELP_ROWS].assign(split="train"), rows[YELP_ROWS:].assign(split="test")
    given: Any = {"target": SENTIMENT, "judge": "zero-shot", "quiet": True}

    def row(peer: str, seconds: float, queries: int, checked: Row) -> Row:
        found = [ours["counts"]["failures"], checked["counts"]["failures"]]
        return {
            "work": "generate, yelp, per failure",
            "peer": peer,
            "ours": ours["seconds"]["total"] / found[0],
            "theirs": (seconds + checked["seconds"]["verify"]) / max(1, found[1]),
            "queries": [ours["counts"]["queries"] / found[0], queries / max(1, found[1])],
            "failures": found,
            "texts": count,
        }

    with cold_cache():
        for method in [each for each in methods if each != "deepwordbug"]:
            made = natadv.generate(pd.concat([labelled, others]), method=method, count=count, out=method, **given)
            yield row(method, made.summary["seconds"]["attack"], made.counts["queries"], made.summary)
        if "deepwordbug" not in methods:
            return
        said = natadv.evaluate(others[: 2 * count], target=SENTIMENT, quiet=True).table
        right = said[said.label == said.predicted][:count]
        request = {"model": SENTIMENT, "sigmoid": None, "queries": Config().attack.queries, "texts": [*right.text]}
        answer = peers.ask("deepwordbug", request | {"labels": [int(each == "positive") for each in right.label]})
        texts = [{"text": text} for text in answer["texts"]]
        checked = natadv.verify(texts, calibration=labelled, set={"checks.all_texts": True}, out="deepwordbug", **given)
        yield row("deepwordbug", answer["seconds"], answer["queries"], checked.summary)


def yelp_rows(data: Path) -> pd.DataFrame:
    rows = second_half(table(data / "dynasent/yelp_dev.csv", text="sentence", label="gold_label"))
    return rows[rows.label != "neutral"]


def _options(data: Path, case: str) -> dict[str, Any]:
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
