"""Whole commands on a small input and on ten times as many rows, from a cold cache, in processes of their own."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from advcommon.records import Row
from advcommon.tables.read import read_table
from advcommon.tables.write import write_table
from benchmark.attribution import TASKS
from benchmark.timing import cold_cache, command

SENTIMENT = {"target": TASKS["sst2"][1], "label_map": ["0=NEGATIVE", "1=POSITIVE"]}


def essay_commands(data: Path) -> Iterator[Row]:
    essays = [row for row in read_table(data / "asap/training_set_rel3.tsv").rows if row["essay_set"] == "3"][:600]
    yield _sizes("maplag", "augment", essays, {"size": 0.1})
    yield _sizes("maplag", "train", essays, {})
    model = {"set": ["scorer=train-large", "audit.essays=3"]}
    yield _sizes("maplag", "score", essays, model)
    yield _sizes("maplag", "explain", essays[:100], {"set": ["scorer=train-large"]})
    yield _sizes("maplag", "audit", essays, model)
    yield _sizes("maplag", "study", essays, {"set": ["study.settings=[[0.3, 0.05]]"]})


def classifier_commands(data: Path) -> Iterator[Row]:
    rows = read_table(data / "sst2/train_sample.tsv").rows
    write_table(Path("labelled.jsonl"), rows[-300:])
    yield _sizes("natadv", "explain", rows[:200], SENTIMENT)
    yield _sizes("natadv", "evaluate", rows[:2000], SENTIMENT)
    yield _sizes("natadv", "harden", rows[:100], SENTIMENT | {"replay": "labelled.jsonl"})
    yield _sizes("natadv", "generate", rows[:800], SENTIMENT | {"count": 32})
    yield _sizes("natadv", "verify", rows[:1000], SENTIMENT)


def _sizes(package: str, verb: str, rows: list[Row], options: dict[str, Any]) -> Row:
    """The small input goes through the command line and the Python API, and the large one through the command line."""
    found = {}
    for name, part in [("small", rows[: len(rows) // 10]), ("python", rows[: len(rows) // 10]), ("large", rows)]:
        write_table(Path("rows.jsonl"), part)
        with cold_cache():
            given = options | {"data": "rows.jsonl", "out": f"{verb}-{name}"}
            found[name] = command(package, verb, given, python=name == "python")
    return {
        "work": f"{verb}, {len(rows) // 10} rows",
        "large_rows": len(rows),
        "ours": found["small"][0],
        "large": found["large"][0],
        "from_python": found["python"][0],
        "peak_gb": [found["small"][1], found["large"][1]],
    }
