"""The table, figures and page of `maplag score`."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from advcommon.records import Row
from advcommon.report.blocks import Bars
from advcommon.runs import Run
from maplag.data.essays import of_prompt


def report_scores(run: Run, rows: Sequence[Row], ours: bool, lower_flagged: bool) -> None:
    """Unless the scorer is `ours`, its scores are neither rounded nor lowered."""
    run.table("scores", rows)
    reasons = Counter(flag for row in rows for flag in row["flags"])
    run.counts |= {"essays": len(rows), "flagged": sum(bool(row["flags"]) for row in rows)}
    run.counts |= {f"flagged.{flag}": count for flag, count in reasons.items()}
    if reasons:
        outcome = "get the lowest score" if ours and lower_flagged else "keep the model's score"
        listed = ", ".join(f"{count:,} {flag}" for flag, count in reasons.most_common())
        run.note(f"{run.counts['flagged']:,} responses are flagged as unscorable ({listed}), and {outcome}.")
    counts = defaultdict[str, Counter[float]](Counter)
    for row in rows:
        counts[row.get("prompt", "")][row["prediction"] if ours else round(row["prediction"])] += 1
    blocks = [
        Bars(f"Essays per score{of_prompt(prompt)}", {"": {f"{score:g}": own[score] for score in sorted(own)}})
        for prompt, own in counts.items()
    ]
    run.report(f"Scored {len(rows):,} essays.", blocks)
