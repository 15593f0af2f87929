"""`natadv generate` from a cold cache, and its confirmed failures against those of word and character attacks."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import natadv
from advcommon.config import resolve
from advcommon.models.references import find_model
from advcommon.models.transformer import TransformerClassifier
from advcommon.records import Row
from benchmark import peers
from benchmark.timing import cold_cache, command
from natadv.config import Config
from natadv.data.datasets import load_dataset
from natadv.data.examples import text_cells
from natadv.data.splits import partition

FILES = {"dynahate": ["dynahate/dynahate.csv.gz"], "anli": ["anli", "snli/train_sample.csv"]}
ONE_OFF, EACH = ("probe", "train"), ("seeds", "relearn", "decode", "attack", "verify")


def failures(data: Path, preset: str, count: int, attacked: int) -> Iterator[Row]:
    """One judge and one set of checks serve every method, so fitting and calibrating it is charged to none.

    A judge that is already fitted is reused.
    """
    given: dict[str, Any] = {"config": preset, "data": [str(data / file) for file in FILES[preset]]}
    given["judge"] = ["words", "tuned"] if preset == "dynahate" else list(Config().judging.pair_judges)
    with cold_cache(but=("judge", "word-judge")):
        seconds, peak = command("natadv", "generate", given | {"count": 150, "out": "first"})
        first = json.loads(Path("first/summary.json").read_bytes())
        yield {
            "work": f"generate 150, {preset}, cold",
            "ours": seconds - first["seconds"]["fit_judge"],
            "stages": first["seconds"],
            "peak_gb": peak,
            "training_rows": first["counts"]["training_rows"],
            "failures": first["counts"]["failures"],
        }
        seconds, _ = command("natadv", "generate", given | {"count": 150, "set": "judging.precision=0.95"})
        yield {"work": f"generate 150, {preset}, new threshold", "ours": seconds}
        ours = natadv.generate(count=count, quiet=True, **given).summary
        # The second run finds some of its work in the cache, so it is charged for the first run's too.
        cost = _spent(first, EACH) + _spent(ours, EACH), ours["counts"]["queries"], ours["counts"]["failures"]
        one_off = _spent(first, ONE_OFF), first["counts"]["training_queries"]
        for method in ("textfooler", "hotflip"):
            theirs = natadv.generate(count=attacked, method=method, quiet=True, **given).summary
            counts = theirs["counts"]
            yield _compare(preset, method, cost, (_spent(theirs, EACH), counts["queries"], counts["failures"]), one_off)
        if preset == "dynahate":
            yield _compare(preset, "deepwordbug", cost, _deepwordbug(given, attacked), one_off)


def _spent(summary: Mapping[str, Any], stages: tuple[str, ...]) -> float:
    return sum(summary["seconds"].get(stage, 0) for stage in stages)


def _compare(
    preset: str, peer: str, ours: tuple[float, int, int], theirs: tuple[float, int, int], one_off: tuple[float, int]
) -> Row:
    """Each side is (seconds, queries, failures). A peer that finds none is credited with one."""
    mine, other = ([side[0] / max(1, side[2]), side[1] / max(1, side[2])] for side in (ours, theirs))
    return {
        "work": f"generate, {preset}, per failure",
        "peer": peer,
        "ours": mine[0],
        "theirs": other[0],
        "queries": [mine[1], other[1]],
        "failures": [ours[2], theirs[2]],
        "one_off": one_off,
        "break_even": [math.ceil(c / (b - a)) if b > a else None for a, b, c in zip(mine, other, one_off, strict=True)],
    }


def _test_rows(given: Mapping[str, Any]) -> list[Row]:
    config = resolve(Config, "natadv", given)
    examples = partition(load_dataset(config.data, config).labelled, config.seed).test
    return [text_cells(e.text) | {"label": e.label} for e in examples]


def _verify(rows: list[Row], given: Mapping[str, Any]) -> Any:
    return natadv.verify(rows, calibration=given["data"], config=given["config"], judge=given["judge"], quiet=True)


def _deepwordbug(given: Mapping[str, Any], count: int) -> tuple[float, int, int]:
    """TextAttack's recipe, on short test rows that the target gets right. Choosing those rows is not charged."""
    config = resolve(Config, "natadv", given)
    rows = [row for row in _test_rows(given) if len(row["text"].split()) <= (config.probe.longest or math.inf)]
    predicted = natadv.evaluate(rows[: 3 * count], config=given["config"], quiet=True).table
    rows = [row for row, right in zip(rows, predicted.label == predicted.predicted, strict=False) if right][:count]
    request = {
        "model": config.target,
        "sigmoid": TransformerClassifier.find_outputs(find_model(str(config.target))).names.index(
            config.label_map["hate"]
        ),
        "queries": config.attack.queries,
        "texts": [row["text"] for row in rows],
        "labels": [int(row["label"] != "hate") for row in rows],
    }
    answer = peers.ask("deepwordbug", request)
    checked = _verify([{"text": text} for text in answer["texts"]], given).summary
    return answer["seconds"] + _spent(checked, EACH), answer["queries"], checked["counts"]["failures"]
