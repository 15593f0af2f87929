"""What `generate` and `verify` say of their judges: at once, and again in the report."""

from collections import Counter
from collections.abc import Sequence

from advcommon.metrics import wilson
from advcommon.report.blocks import Grid, interval_of
from advcommon.runs import Run
from natadv.data.candidates import Candidate
from natadv.data.task import is_about_abuse
from natadv.pipelines.candidates_report import report_candidates
from natadv.verification.choice import Choice
from natadv.verification.verifier import Verifier

DIRECTIONS_SHOWN = 40


def announce_judges(run: Run, choice: Choice, precision: float) -> None:
    """Say which judges were chosen and why, how good they are, and whether they can confirm anything."""
    trust, confirmed = choice.trust, choice.trust.confirmed
    right, errors = sum(row.right for row in confirmed), sum(row.predicted != row.gold for row in trust.rows)
    run.counts["calibration_rows"] = len(trust.rows)
    measured = trust.basis in ("measured", "fixed") and confirmed
    run.metrics["judge_precision"] = right / len(confirmed) if measured else float("nan")
    run.metrics["judge_precision_low"], run.metrics["judge_precision_high"] = wilson(
        right, len(confirmed) if measured else 0
    )
    tried = ", ".join(f"{name} {accuracy:.0%}" for name, accuracy in choice.accuracies.items())
    why = f" Accuracy on labelled rows that they did not learn from: {tried}." if tried else ""
    run.note(f"Judges: {choice.panel.name}.{why}", warn=False)
    found = (
        f"on {len(trust.rows):,} labelled rows they would confirm {len(confirmed):,} failures, {right:,} of them real"
    )
    default = f"Precision was not measured on your data, so the default threshold of {trust.shared or 0:g} applies"
    messages = {
        "measured": f"Failures can be confirmed: {found}, of the target's {errors:,} errors.",
        "fixed": "The judges' threshold is fixed, not calibrated" + (f": {found}." if confirmed else "."),
        "no rows": f"{default}: there are no labelled rows.",
        "few rows": f"{default}: your rows are too few" + (f" ({found})." if confirmed else "."),
        "memorised": f"{default}: the target gets only {errors} of {len(trust.rows):,} rows wrong, as if it had learnt "
        "them. If it did not, it is better than the judges can check, and many confirmed failures may be false.",
        "too poor": f"Nothing can be confirmed: of {len(trust.rows):,} labelled rows, the judges are right on under "
        f"{precision:.0%} of those where they contradict the target. The run will rank suspects. To confirm some, add "
        "labelled rows, name a stronger --judge, or lower `judging.precision`.",
    }
    run.note(messages[trust.basis], warn=trust.basis != "measured")


def report_verified(run: Run, verifier: Verifier, candidates: Sequence[Candidate]) -> None:
    trust = verifier.choice.trust
    over = Counter(row.direction for row in trust.confirmed)
    right = Counter(row.direction for row in trust.confirmed if row.right)
    failures = Counter((str(c.predicted), str(c.judged)) for c in candidates if c.confirmed and not c.human)
    rows = [
        {
            "The model says": key[0],
            "The judges say": key[1],
            "Confirmed here": failures[key],
            "Judges must be this sure": "never enough" if (limit := trust.threshold(key)) is None else f"{limit:.0%}",
            "Right on your labelled rows": f"{right[key]:,} of {over[key]:,}" if over[key] else "not measured",
        }
        for key, _ in (failures + over).most_common(DIRECTIONS_SHOWN)
    ]
    caption = "Where the judges contradict the model, and how often they are right. Generated text is harder to judge."
    obstacle = "the judges measure worse than required on your labelled rows" * (trust.basis == "too poor")
    share = interval_of(run.metrics, "judge_precision", ".0%")
    summary = f"On your labelled rows, {share} of such verdicts were right."
    summary = "How many are real was not measured on your data." if share == "–" else summary
    blocks = [Grid("How far the judges can be trusted", rows, caption=caption)] * bool(rows)
    abusive = is_about_abuse(verifier.target.labels, verifier.plan.harmless)
    report_candidates(run, candidates, blocks, abusive, summary, obstacle)
