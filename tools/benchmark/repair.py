"""What generated failures add to a repair, against as many ordinary rows. Run each after its `generate` case."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import natadv
from advcommon.records import Row
from benchmark.failures import YELP_ROWS, yelp_rows
from benchmark.judges import SENTIMENT, fit_tf_idf, set_up, table

FAILURES, SEEDS = 150, (0, 1, 2)


def repair_yelp(data: Path) -> Iterator[Row]:
    """The control is `harden`'s own."""
    yelp_rows(data)[YELP_ROWS:].to_json("unused.jsonl", orient="records", lines=True)
    sst = table(data / "sst2/dev.tsv", text="sentence", label="label")
    sst, found = sst.replace({"label": {"0": "negative", "1": "positive"}}), []
    for seed in SEEDS:
        options: Any = {"target": SENTIMENT, "seed": seed, "quiet": True, "set": {"hardening.examples": FAILURES}}
        result = natadv.harden(
            "../generate-yelp/found/failures.jsonl",
            replay="../generate-yelp/labelled.jsonl",
            test="unused.jsonl",
            **options,
        )
        change = natadv.evaluate(sst, target=result.folder, baseline=SENTIMENT, quiet=True).metrics["change"]
        shown = (".accuracy", ".unused_failures_passed")
        found.append({k: v for k, v in result.metrics.items() if k.endswith(shown)} | {"sst2_change": change})
    counts = {name: result.counts[name] for name in ("test_rows", "failures", "unused_failures")}
    yield {"work": "harden, yelp"} | counts | pd.DataFrame(found).mean().to_dict()


def repair_banking77(data: Path) -> Iterator[Row]:
    """The pipeline is refitted on its own rows and `training.jsonl`. The control has labelled rows for the failures."""
    test, options = set_up(data, "banking77")
    own, labelled = (pd.read_json(f"{name}.jsonl", lines=True) for name in ("target", "labelled"))
    accuracies = []
    for seed in SEEDS:
        added = natadv.harden(
            "../generate-banking77/found/failures.jsonl",
            replay="labelled.jsonl",
            target=options["target"],
            seed=seed,
            set={"hardening.examples": FAILURES},
            quiet=True,
        ).table
        replayed = added[added.origin == "replayed"]
        spare = labelled[~labelled.text.isin(replayed.text)].sample(len(added) - len(replayed), random_state=seed)
        mixes = [[own], [own, replayed], [own, replayed, spare], [own, added]]
        accuracies.append([fit_tf_idf(pd.concat(mix)).score(test.text, test.label) for mix in mixes])
    names = ("before", "replayed_only", "control", "after")
    yield {"work": "refit, banking77", "test_rows": len(test), "failures": len(added) - len(replayed)} | dict(
        zip(names, np.mean(accuracies, axis=0).tolist(), strict=True)
    )
