"""The tables, figures and page of the commands that confirm candidates."""

from collections import Counter
from collections.abc import Sequence

from advcommon.report.blocks import Bars, Block, NextStep, Passages
from advcommon.runs import Run
from natadv.data.candidates import Candidate, suspect_ranks, write_candidates
from natadv.evaluation.weaknesses import Trial, Weakness, find_weaknesses
from natadv.pipelines.failures_report import HIDDEN, text_passage, weakness_blocks

SUSPECTS_SHOWN = 200
NOT_TRIALS = ("duplicate", "near-duplicate", "empty", "cut off")


def report_candidates(
    run: Run,
    candidates: Sequence[Candidate],
    blocks: Sequence[Block],
    abusive: bool,
    trust: str = "",
    obstacle: str = "",
) -> None:
    """Write the tables, the figures and the page. `trust` says how many failures are real, and `obstacle` why none."""
    write_candidates(run, candidates)
    failures = [candidate for candidate in candidates if candidate.confirmed]
    tried = [candidate for candidate in candidates if candidate.rejection not in NOT_TRIALS]
    trials = [_trial(candidate) for candidate in tried]
    weaknesses = find_weaknesses(trials)
    named = [each for each in weaknesses if each.feature]
    run.table("weaknesses", [_row(each, tried) for each in weaknesses], ["label", "predicted", "feature"])
    rejections = Counter(str(candidate.rejection) for candidate in candidates if not candidate.confirmed)
    ranked = sorted((rank, c) for rank, c in zip(suspect_ranks(candidates), candidates, strict=True) if rank)
    suspects = [candidate for _, candidate in ranked]
    run.counts |= {"candidates": len(candidates), "failures": len(failures), "suspects": len(suspects)}
    run.counts |= {f"rejected.{reason}": count for reason, count in rejections.items()}
    run.counts |= Counter(f"failures.{failure.label}" for failure in failures)
    run.metrics["yield"] = len(failures) / len(candidates)
    run.metrics["largest_pattern"] = len(named[0].members) / len(failures) if named else 0
    finding = f"{len(failures):,} of {len(candidates):,} candidates ({run.metrics['yield']:.0%}) are confirmed failures"
    finding += f", and {len(suspects):,} more are suspects." if suspects else "."
    if named and not abusive:
        finding += f" The largest weakness: {named[0].label} with {named[0].feature} is taken for {named[0].predicted}."
    funnel = {"candidates": len(candidates)} | {f"− {reason}": count for reason, count in rejections.most_common()}
    run.report(
        f"{finding} {trust}".strip()
        if failures
        else _nothing_confirmed(candidates, len(suspects), rejections, obstacle),
        [
            *(
                weakness_blocks("Confirmed failures", weaknesses, trials, [c.id for c in tried], abusive)
                if failures
                else ()
            ),
            *blocks,
            _suspect_passages(suspects, abusive),
            Bars("From candidates to confirmed failures", {"": funnel | {"= confirmed": len(failures)}}),
        ],
        _next_step(run, bool(failures)),
    )


def _trial(c: Candidate) -> Trial:
    label = c.label if c.confirmed else c.requested or c.label or c.predicted
    return Trial(c.text, str(label), str(c.predicted), c.confirmed, c.keys, c.extra.get("edit"))


def _row(weakness: Weakness, tried: Sequence[Candidate]) -> dict[str, object]:
    return {
        "label": weakness.label,
        "predicted": weakness.predicted,
        "feature": weakness.feature,
        "failures": len(weakness.members),
        "fresh_failures": weakness.fresh[0],
        "fresh_texts": weakness.fresh[1],
        "ids": [tried[row].id for row in weakness.members],
    }


def _next_step(run: Run, found_any: bool) -> NextStep:
    if not found_any:
        export = run.command_line("review export", data=run.output("candidates"))
        return NextStep("Have people label the candidates, suspects first.", export)
    settings = run.config.model_dump()
    rows = settings["data" if run.command.endswith("generate") else "calibration"] or "YOUR_TRAINING_ROWS"
    target = settings["target"] or "YOUR_MODEL"
    harden = run.command_line("harden", data=run.output("failures"), replay=rows, target=target, label_map=...)
    return NextStep("Read a few failures, then tune the model on them, mixed with its ordinary labelled rows.", harden)


def _nothing_confirmed(candidates: Sequence[Candidate], suspects: int, rejections: Counter[str], obstacle: str) -> str:
    """Return one sentence that says why, and one that says what to do next."""
    reason, count = rejections.most_common(1)[0]
    if suspects:
        why = obstacle or "the judges doubt the target on some, but are not sure enough of any"
        step = f"Read the {suspects:,} ranked suspects, or have people label them with natadv review export."
    elif reason == "judge agrees with target":
        why, step = "the judges contradict the target on none", "Try more texts, or a stronger --judge."
    else:
        why, step = f"{count:,} were rejected as '{reason}'", "Read those rows in the candidates table."
    return f"None of the {len(candidates):,} candidates is a confirmed failure, because {why}. {step}"


def _suspect_passages(suspects: Sequence[Candidate], abusive: bool) -> Passages:
    passages = [
        text_passage(
            f"{rank}. {c.id}: the model says {c.predicted}, the judges {c.judged} "
            f"({c.judge_confidence or 0:.0%} sure; {c.rejection})",
            c.text,
        )
        for rank, c in enumerate(suspects[:SUSPECTS_SHOWN], 1)
    ]
    caption = f"Not confirmed, so many are no failure. The judges' surest come first. {HIDDEN * abusive}"
    return Passages("Suspects", {"": passages}, hidden=abusive, caption=caption)
