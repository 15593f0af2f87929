"""`maplag augment` against the literal method, nlpaug and TextAttack."""

import json
import random
import resource
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import maplag
from advcommon.models.encoders import Encoder
from advcommon.models.fluency import surprisal
from advcommon.models.references import find_model
from advcommon.models.runtime import Runtime
from advcommon.records import Row
from advcommon.text import folded_words, sentence_spans
from benchmark import peers
from benchmark.judges import table
from benchmark.literal import literal_seconds
from benchmark.timing import RSS_PER_GB, Operations, cold_cache, command
from maplag.rewriting.changes import words_changed as changed
from maplag.rewriting.phrases import Gap

SIZES = ("words_per_edit", "multi_word_edits", "words_changed")
PEER_MODEL = "FacebookAI/roberta-base"
MEANING, FLUENCY = "sentence-transformers/all-mpnet-base-v2", "HuggingFaceTB/SmolLM2-135M-Instruct"


def rewriting(
    data: Path, prompt: str, size: float, essays: int, sentences: int, slow_essays: int, fp32: bool = False
) -> Iterator[Row]:
    """Our time covers everything but reading the file and fitting the filter. The peers' leaves out loading too.

    TextAttack tries every word of an essay for each change, so it gets only the `slow_essays` shortest essays.
    With `fp32` we compute as the peers do, and then make the same number of essays at our usual precision.
    """
    given: Any = {"data": data / "asap/training_set_rel3.tsv", "prompt": prompt, "size": size, "quiet": True}
    with cold_cache(), Operations() as operations:
        result = maplag.augment(out="out", set={"precision": "fp32" if fp32 else "auto"}, **given)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / RSS_PER_GB  # of the process so far
    stages, table = result.summary["seconds"], result.table
    source, new = dict(zip(table.essay_id, table.essay, strict=True)), table[table.source_id.notna()]
    seconds = stages["rewrite"] + stages["lexicon"]
    pairs = [(source[s], text) for s, text in zip(new.source_id, new.essay, strict=True)]
    per_edit = seconds / result.counts["edits"]
    per_word = seconds / sum(changed(*pair) for pair in pairs)
    rows = random.Random(0).sample(range(len(pairs)), min(essays, len(pairs)))
    gaps = [_gap(pairs[index][0], new.edits.iloc[index][0]) for index in rows[:sentences]]
    classes = min(5, table.domain1_score.nunique())
    literal = literal_seconds(gaps, classes) / len(gaps)  # as if every phrase were accepted
    facts = {
        "filter_auc": result.metrics["filter_auc"],
        "filter_seconds": stages["filter"],
        "edits": result.counts["edits"],
    } | {name: result.metrics[name] for name in SIZES}
    facts |= {
        "essays": [result.counts["new"], result.counts["requested"]],
        "whole_run_seconds": stages["total"],
        "peak_gb": peak,
    }
    facts["gflops"] = operations.rate(seconds + stages["filter"])
    if fp32:
        with cold_cache():
            usual = maplag.augment(out="usual", **given).summary
        facts["at_usual_precision"] = (usual["seconds"]["rewrite"] + usual["seconds"]["lexicon"]) / usual["counts"][
            "edits"
        ]
    yield {
        "work": f"augment, prompt {prompt}, per edit",
        "peer": "literal method",
        "ours": per_edit,
        "theirs": literal,
    } | facts
    for peer, chosen in [
        ("nlpaug", rows),
        ("textattack", sorted(rows, key=lambda index: len(pairs[index][0]))[:slow_essays]),
    ]:
        if not chosen:
            continue
        originals, words = [pairs[index][0] for index in chosen], [changed(*pairs[index]) for index in chosen]
        ours = _quality(originals, [pairs[index][1] for index in chosen])
        answer = peers.ask(peer, {"model": PEER_MODEL, "texts": originals, "words": words})
        made = sum(map(changed, originals, answer["texts"]))
        row = {
            "work": f"augment, prompt {prompt}, per word",
            "peer": peer,
            "ours": per_word,
            "theirs": answer["seconds"] / max(made, sum(words)),
        }
        yield (
            row
            | {"words": [sum(words), made]}
            | {name: [ours[name], value] for name, value in _quality(originals, answer["texts"]).items()}
        )


def edit_sizes(data: Path, essays: int) -> Iterator[Row]:
    """How much an edit changes, on sets that no setting was chosen on. Each rewrites a few essays of every score."""
    asap = table(data / "asap/training_set_rel3.tsv", essay="essay", score="domain1_score", prompt="essay_set")
    ellipse = table(data / "ellipse/essays.csv", essay="full_text", score="Overall")
    for name, rows in {"prompt 3": asap[asap.prompt == "3"][: 4 * essays], "ellipse": ellipse[:essays]}.items():
        for ratio in (0.3, 0.6):
            result = maplag.augment(
                rows, ratio=ratio, size=1, out=f"{name}-{ratio}", set={"filter.test_phrases": 0}, quiet=True
            )
            row = {"work": f"augment, {name}, ratio {ratio}", "edits": result.counts["edits"]}
            yield row | {size: result.metrics[size] for size in SIZES}


def _gap(essay: str, edit: Row) -> Gap:
    sentence = next(span for span in sentence_spans(essay) if span[0] <= edit["start"] < span[1])
    return Gap(essay, sentence, edit["start"], edit["end"], edit["keyword"])


def _quality(old: Sequence[str], new: Sequence[str]) -> dict[str, float]:
    """By models that no guard uses. Both sides lose their spacing, which nlpaug does not keep."""
    encoder, model = Encoder(find_model(MEANING), Runtime()), find_model(FLUENCY)
    old, new = ([" ".join(folded_words(text)) for text in side] for side in (old, new))
    rise = surprisal(new, model, Runtime()) - surprisal(old, model, Runtime())
    return {
        "cosine": float(np.mean((encoder.units(old) * encoder.units(new)).sum(1))),
        "surprisal_rise": float(rise.mean()),
    }


def cluster(data: Path, prompt: str, size: float) -> Iterator[Row]:
    """Two one-thread workers against one, and both against a run in this process. Loading models is counted."""
    from distributed import LocalCluster

    def augment(**options: Any) -> tuple[float, bytes]:
        result = maplag.augment(data / "asap/training_set_rel3.tsv", prompt=prompt, size=size, quiet=True, **options)
        seconds = result.summary["seconds"]
        return seconds["rewrite"] + seconds["filter"] + seconds["lexicon"], (
            result.folder / "augmented.jsonl"
        ).read_bytes()

    import_module("maplag.pipelines.augment")  # or the first run would pay for it
    runs = []
    standing = {
        "threads_per_worker": 1,
        "preload": "maplag.pipelines.augment",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    for workers in (1, 2):
        with cold_cache(), LocalCluster(n_workers=workers, **standing) as local:
            runs.append(augment(scheduler=local.scheduler_address))
    with cold_cache():
        same = augment()[1] == runs[0][1] == runs[1][1]
    yield {
        "work": "augment on two workers",
        "peer": "one worker",
        "ours": runs[1][0],
        "theirs": runs[0][0],
        "same_file": same,
    }


def new_threshold(data: Path, prompt: str, size: float) -> Iterator[Row]:
    """Through the command line, start-up included."""

    given = {"data": data / "asap/training_set_rel3.tsv", "prompt": prompt, "size": size}
    strict = given | {"set": "guards.similarity=0.9"}
    with cold_cache():
        command("maplag", "augment", given)
        warm, _ = command("maplag", "augment", strict | {"out": "warm"})
    with cold_cache():
        cold, _ = command("maplag", "augment", strict | {"out": "cold"})
    same = len({Path(folder, "augmented.jsonl").read_bytes() for folder in ("warm", "cold")}) == 1
    new = json.loads(Path("warm/summary.json").read_bytes())["counts"]["new"]
    yield {
        "work": "augment, new threshold",
        "peer": "cold run",
        "ours": warm,
        "theirs": cold,
        "same_file": same,
        "essays": new,
    }
