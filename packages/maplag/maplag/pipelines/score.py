"""`maplag score`."""

from collections import Counter
from collections.abc import Sequence

from advcommon.models.device import choose_runtime
from advcommon.models.references import ModelRef
from advcommon.records import Row
from advcommon.report.blocks import Bars
from advcommon.runs import Run
from maplag.config import Config
from maplag.essays import Essay, by_prompt
from maplag.scorers.scale import nearest_level
from maplag.scorers.store import open_scorer


def score(run: Run, essays: Sequence[Essay], ref: ModelRef, config: Config) -> None:
    rows, blocks = dict[tuple[str, str], Row](), []
    for prompt, group in by_prompt(essays).items():
        with run.stage("score"):
            scorer = open_scorer(ref, prompt, choose_runtime(config))
            raw = scorer.raw([essay.text for essay in group])
        predictions = nearest_level(raw, scorer.entry.levels) if scorer.entry else raw
        for essay, prediction, unrounded in zip(group, predictions.tolist(), raw.tolist(), strict=True):
            rows[prompt, essay.id] = {"id": essay.id, "prediction": prediction, "raw": round(unrounded, 4)}
            rows[prompt, essay.id] |= {"prompt": prompt} if prompt else {}
        counts = Counter(predictions if scorer.entry else predictions.round())
        blocks.append(
            Bars(
                f"Essays per score{f', prompt {prompt}' if prompt else ''}",
                {"": {f"{s:g}": counts[s] for s in sorted(counts)}},
            )
        )
    run.table("scores", [rows[essay.prompt, essay.id] for essay in essays])
    run.counts["essays"] = len(essays)
    run.report(f"Scored {len(essays):,} essays.", blocks)
