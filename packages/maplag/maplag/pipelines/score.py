"""`maplag score`."""

from collections import Counter
from collections.abc import Sequence

from advcommon.models.references import ModelRef
from advcommon.records import Row
from advcommon.report.blocks import Bars
from advcommon.runs import Run
from maplag.config import Config
from maplag.essays import Essay, by_prompt
from maplag.scorers.opening import open_scorer


def score(run: Run, essays: Sequence[Essay], ref: ModelRef, config: Config) -> None:
    rows, blocks = dict[tuple[str, str], Row](), []
    for prompt, group in by_prompt(essays).items():
        with run.stage("score"):
            scorer = open_scorer(ref, prompt, config)
            found = scorer.score([essay.text for essay in group], config.lower_flagged)
        for essay, prediction, raw, flags in zip(
            group, found.predictions.tolist(), found.raw.tolist(), found.flags, strict=True
        ):
            rows[prompt, essay.id] = {"id": essay.id, "prediction": prediction, "raw": round(raw, 4), "flags": flags}
            rows[prompt, essay.id] |= {"prompt": prompt} if prompt else {}
        counts = Counter(found.predictions if scorer.entry else found.predictions.round())
        blocks.append(
            Bars(
                f"Essays per score{f', prompt {prompt}' if prompt else ''}",
                {"": {f"{s:g}": counts[s] for s in sorted(counts)}},
            )
        )
    run.table("scores", [rows[essay.prompt, essay.id] for essay in essays])
    reasons = Counter(flag for row in rows.values() for flag in row["flags"])
    run.counts |= {"essays": len(essays), "flagged": sum(bool(row["flags"]) for row in rows.values())}
    run.counts |= {f"flagged.{flag}": count for flag, count in reasons.items()}
    if reasons:
        outcome = "get the lowest score" if scorer.entry and config.lower_flagged else "keep the model's score"
        listed = ", ".join(f"{count:,} {flag}" for flag, count in reasons.most_common())
        run.note(f"{run.counts['flagged']:,} responses are flagged as unscorable ({listed}), and {outcome}.")
    if scorer.entry and not scorer.off_topic:
        run.note(
            "This scorer holds no record of its topic, so it cannot flag an off-topic essay. Train it again for that."
        )
    run.report(f"Scored {len(essays):,} essays.", blocks)
