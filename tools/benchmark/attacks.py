"""What a confirmed failure costs us, and costs word and character attacks. Run each after its `generate` case."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import binomtest

import natadv
from advcommon.records import Row
from benchmark import peers
from benchmark.failures import YELP_ROWS, options, yelp_rows
from benchmark.judges import SENTIMENT, shuffled, table
from benchmark.timing import cache_in
from natadv.config import Config

STAGES = ("predict", "probe", "train", "seeds", "decode", "attack", "verify")
"""Every method has the same judges and checks, so fitting and measuring those is charged to none."""


def attacks(data: Path, case: str, texts: Mapping[str, int]) -> Iterator[Row]:
    """`texts` says how many rows each attack gets. Our side includes attribution and any training."""
    ours = _cost(json.loads(Path(f"../generate-{case}/found/summary.json").read_bytes()))
    if case == "yelp":
        rows = yelp_rows(data).assign(split="test")
        rows.iloc[:YELP_ROWS, -1] = "train"
        given: Any = {"data": rows, "target": SENTIMENT, "judge": "zero-shot", "set": []}
    else:
        given = options(data, case)
        rows = shuffled(table(Path(given["data"]), text="text", label="label", split="split"))
    with cache_in(Path(f"../generate-{case}/cache")):
        for method, count in texts.items():
            if method == "deepwordbug":
                theirs = _deepwordbug(rows[rows.split == "test"], count, given)
            else:
                theirs = _cost(natadv.generate(method=method, count=count, out=method, quiet=True, **given).summary)
            yield {"work": f"generate, {case}, per failure", "peer": method, "texts": count} | _compared(ours, theirs)


def _cost(summary: Row) -> Row:
    counts = summary["counts"]
    return {
        "seconds": sum(summary["seconds"].get(stage, 0) for stage in STAGES),
        "queries": counts.get("queries", 0) + counts.get("training_queries", 0),
        "failures": counts["failures"],
    }


def _compared(ours: Row, theirs: Row) -> Row:
    """An attack that finds none is credited with one. The 95% interval takes both counts as Poisson."""
    found = [ours["failures"], max(1, theirs["failures"])]
    shares = binomtest(found[0], sum(found)).proportion_ci()
    return {
        "ours": ours["seconds"] / found[0],
        "theirs": theirs["seconds"] / found[1],
        "interval": [share / (1 - share) * theirs["seconds"] / ours["seconds"] for share in shares],
        "queries": [ours["queries"] / found[0], theirs["queries"] / found[1]],
        "failures": [ours["failures"], theirs["failures"]],
    }


def _deepwordbug(rows: pd.DataFrame, count: int, given: Mapping[str, Any]) -> Row:
    """TextAttack's recipe, on short rows that the target gets right. Choosing those rows is not charged."""
    task: Any = {name: value for name, value in given.items() if name in ("target", "config")} | {"quiet": True}
    short = rows[rows.text.str.split().str.len() <= Config().probe.longest]
    said = natadv.evaluate(short[: 3 * count], **task).table
    right, toxic = said[said.label == said.predicted][:count], "config" in given
    request = {
        "model": "unitary/toxic-bert" if toxic else SENTIMENT,
        "sigmoid": 0 if toxic else None,
        "queries": Config().attack.queries,
        "texts": [*right.text],
        "labels": [int(label in ("positive", "nothate")) for label in right.label],
    }
    answer = peers.ask("deepwordbug", request)
    checks: Any = {"judge": given.get("judge"), "set": [*given["set"], "checks.all_texts=true"], "out": "deepwordbug"}
    checked = natadv.verify([{"text": text} for text in answer["texts"]], calibration=given["data"], **checks, **task)
    cost = _cost(checked.summary)
    return cost | {"seconds": cost["seconds"] + answer["seconds"], "queries": answer["queries"]}
