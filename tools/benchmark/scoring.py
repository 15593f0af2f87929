"""The default scorer on ELLIPSE: seven traits through the command line, then five folds and what a programme needs."""

import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import maplag
from advcommon.attribution.occlusion import occlusion, without
from advcommon.metrics import qwk
from advcommon.models.device import choose_runtime
from advcommon.models.references import folder_ref
from advcommon.records import Row
from advcommon.text import sentence_spans
from benchmark.timing import cold_cache, command
from maplag.config import Best, Config
from maplag.data.essays import Essay, by_prompt, load_essays
from maplag.data.splits import FOLDS, split_essays
from maplag.evaluation.gaming import shuffled
from maplag.scorers.certainty import for_review
from maplag.scorers.fitting import Trainer
from maplag.scorers.reading import rereading
from maplag.scorers.store import open_folder
from maplag.scorers.trained import TrainedScorer

TRAITS = ["Overall", "Cohesion", "Syntax", "Vocabulary", "Phraseology", "Grammar", "Conventions"]
CONTROL = Config(best=Best(order=0))
"""Trained on the first trait alone, and blind to order."""
PROBED, GAMED = 20, 30
"""Essays of each fold that are shuffled and explained, and test essays that are gamed."""


def scoring(data: Path) -> Iterator[Row]:
    """Later runs reuse the first one's vectors, so a run of one trait is charged the time that those took."""
    file = data / "ellipse/essays.csv"
    with cold_cache():
        seven, peak = command("maplag", "train", {"data": file, "score_column": TRAITS, "out": "model"})
        one, _ = command("maplag", "train", {"data": file, "score_column": TRAITS[0]})
        again, _ = command("maplag", "train", {"data": file, "score_column": TRAITS[::-1]})
        yield {"work": "train, seven traits", "ours": seven, "one_trait": seven - again + one, "peak_gb": peak}
        yield from _folds(file)
        splits, essays = pd.read_json("model/splits.jsonl", lines=True, dtype=False), pd.read_csv(file)
        unseen = essays[essays.text_id_kaggle.isin(splits.id[splits.split == "test"])][:GAMED]
        audit = maplag.audit("model", unseen, set={"audit.queries": 0}, out="audit", quiet=True)
        yield {"work": "audit", "essays_per_second": GAMED / audit.summary["seconds"]["agreement"]} | {
            name: value for name, value in audit.metrics.items() if name.startswith("gain.")
        }


def _folds(file: Path) -> Iterator[Row]:
    config = Config(score_column=tuple(TRAITS))
    essays, runtime = load_essays([file], config).essays, choose_runtime(config)
    essays = [essay for group in by_prompt(essays).values() for essay in group]  # as `train` has them
    rows, new_prompts, probes = [], [], list[tuple[float, bool]]()
    with rereading([essay.text for essay in essays]):
        for fold in range(FOLDS):
            parts = split_essays(essays, config.seed, fold)
            folder = Trainer.from_config("best", config).fit(parts["train"], parts["dev"], runtime)
            scorer, test = open_folder(folder_ref(folder), "", runtime), parts["test"]
            found = scorer.score([essay.text for essay in test], prompts=[essay.prompt for essay in test])
            plain = [
                [replace(essay, traits=(), roles={"score": TRAITS[0]}) for essay in parts[name]]
                for name in ("train", "dev")
            ]
            control = open_folder(
                folder_ref(Trainer.from_config("best", CONTROL).fit(plain[0], plain[1], runtime)), "", runtime
            )
            assert found.interval and scorer.entry
            columns = {"low": found.interval[0], "high": found.interval[1], "flagged": [*map(bool, found.flags)]}
            columns |= {"control": control.score([e.text for e in test], prompts=[e.prompt for e in test]).predictions}
            columns |= {"review": for_review(found.flags, found.doubt, config.review_share)}
            columns |= {f"human.{name}": [(e.scored, *e.traits)[n] for e in test] for n, name in enumerate(TRAITS)}
            rows.append(pd.DataFrame(columns | {name: each.predictions for name, each in found.traits.items()}))
            new_prompts.append(scorer.entry.details["new_prompt_qwks"])
            probes += _probes(scorer, [essay for essay in test if "\n" in essay.text.strip()][:PROBED])
    every, left_out = pd.concat(rows), np.mean(new_prompts, axis=0)
    kappas = np.mean([[qwk(fold[f"human.{name}"], fold[name]) for name in TRAITS] for fold in rows], axis=0)
    human, (falls, wins) = every["human.Overall"], np.mean(probes, axis=0)
    large = abs(every.Overall - human) >= 1
    yield {
        "work": "five folds, ellipse",
        "qwk": [kappas[0], kappas[1:].mean()],
        "control_qwk": np.mean([qwk(fold["human.Overall"], fold.control) for fold in rows]),
        "new_prompt_qwk": [left_out[0], left_out[1:].mean()],
        "flagged": int(every.flagged.sum()),
        "coverage": human.between(every.low, every.high).mean(),
        "width": (every.high - every.low).mean(),
        "large_errors": [int(large[every.review].sum()), int(large.sum())],
        "reviewed": every.review.mean(),
        "fall_when_shuffled": falls,
        "top_sentence_matters_more": wins,
    }


def _probes(scorer: TrainedScorer, essays: list[Essay]) -> Iterator[tuple[float, bool]]:
    """Yield the share of the scale that shuffling costs, and whether the top sentence outweighs one of like length."""
    draw = random.Random(0)
    for essay in essays:
        spans = sentence_spans(essay.text)
        top = spans.pop(int(np.argmax(occlusion([essay.text], [spans], lambda texts: scorer.raw(texts, False))[0])))
        like = sorted(spans, key=lambda span: abs(span[1] - span[0] - top[1] + top[0]))[:3] or [top]
        texts = [
            essay.text,
            shuffled(essay.text, draw),
            without(essay.text, top),
            without(essay.text, draw.choice(like)),
        ]
        whole, mixed, without_top, without_other = scorer.raw(texts)
        yield (whole - mixed) / (scorer.levels[-1] - scorer.levels[0]), without_top < without_other
