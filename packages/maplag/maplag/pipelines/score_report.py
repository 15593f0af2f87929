"""The table, figures and page of `maplag score`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from advcommon.records import Row
from advcommon.report.blocks import Bars, Block, Grid, NextStep
from advcommon.runs import Run
from maplag.data.essays import of_prompt
from maplag.pipelines.train_report import note_few_essays, review_chart
from maplag.scorers.manifest import Entry

SHOWN = 200


def report_scores(run: Run, rows: Sequence[Row], entries: Mapping[str, Entry], lower_flagged: bool) -> None:
    """A function has no `entries`, and its scores are neither rounded nor lowered."""
    ours = bool(entries)
    run.table("scores", rows)
    reasons = Counter(flag for row in rows for flag in row["flags"])
    run.counts |= {"essays": len(rows), "flagged": sum(bool(row["flags"]) for row in rows)}
    run.counts |= {f"flagged.{flag}": count for flag, count in reasons.items()}
    if reasons:
        outcome = "get the lowest score" if ours and lower_flagged else "keep the model's score"
        listed = ", ".join(f"{count:,} {flag}" for flag, count in reasons.most_common())
        run.note(f"{run.counts['flagged']:,} responses are flagged as unscorable ({listed}), and {outcome}.")
    for prompt, entry in entries.items():
        note_few_essays(run, entry, prompt)
    counts = defaultdict[str, Counter[float]](Counter)
    for row in rows:
        counts[row.get("prompt", "") * ("" not in entries)][
            row["prediction"] if ours else round(row["prediction"])
        ] += 1
    review = [row for row in rows if row["review"]]
    run.counts["review"] = len(review)
    queue = [
        {
            "Essay": row["id"],
            "Score": f"{row['prediction']:g}",
            "Why": ", ".join(row["flags"]) or "among the least certain",
        }
        | {"A person would likely give": _likely(row)}
        for row in sorted(review, key=lambda row: not row["flags"])[:SHOWN]
    ]
    blocks: list[Block] = [
        Bars(f"Essays per score{of_prompt(prompt)}", {"": {f"{score:g}": own[score] for score in sorted(own)}})
        for prompt, own in counts.items()
    ]
    blocks += [
        review_chart(e.details["review"], of_prompt(prompt)) for prompt, e in entries.items() if "review" in e.details
    ]
    blocks += [Grid("For a person to read", queue, caption=f"The first {SHOWN}." * (len(review) > SHOWN))]
    finding = f"Scored {len(rows):,} essays. A person should read {len(review):,} ({run.counts['flagged']:,} flagged)."
    explain = run.command_line("explain", run.config.model_dump()["scorer"], data=...)
    run.report(finding, blocks, NextStep("See why each essay got its score.", explain))


def _likely(row: Row) -> str:
    return "–" if row["low"] is None else " to ".join(f"{end:g}" for end in sorted({row["low"], row["high"]}))
