"""What `generate` and `verify` say of their judges: at once, and again in the report."""

from collections import Counter
from collections.abc import Sequence

from advcommon.metrics import wilson
from advcommon.report.blocks import Grid
from advcommon.runs import Run
from natadv.data.candidates import Candidate
from natadv.pipelines.candidates_report import report_candidates
from natadv.verification.choice import Choice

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
        "few rows": f"{default}: your rows are too few ({found}).",
        "memorised": f"{default}: the target gets only {errors} of {len(trust.rows):,} rows wrong, as if it had learnt "
        "them. If it did not, it is better than the judges can check, and many confirmed failures may be false.",
        "too poor": f"Nothing can be confirmed: of {len(trust.rows):,} labelled rows, the judges are right on under "
        f"{precision:.0%} of those where they contradict the target. The run will rank suspects. To confirm some, add "
        "labelled rows, name a stronger --judge, or lower `judging.precision`.",
    }
    run.note(messages[trust.basis], warn=trust.basis != "measured")


def report_verified(run: Run, choice: Choice, candidates: Sequence[Candidate]) -> None:
    trust = choice.trust
    disputed, over = (
        Counter(row.direction for row in trust.rows if row.disputed),
        Counter(row.direction for row in trust.confirmed),
    )
    right = Counter(row.direction for row in trust.confirmed if row.right)
    failures = Counter((str(c.predicted), str(c.judged)) for c in candidates if c.confirmed and not c.human)
    rows = [
        {
            "target says": key[0],
            "judges say": key[1],
            "threshold": trust.threshold(key),
            "confirmed here": failures[key],
        }
        | {"labelled rows": disputed[key], "over the threshold": over[key], "real": right[key]}
        | dict(zip(("95% low", "95% high"), wilson(right[key], over[key]), strict=True))
        for key, _ in (failures + disputed).most_common(DIRECTIONS_SHOWN)
    ]
    caption = (
        f"The {len(rows)} commonest ways in which the judges contradict the target, and how often they are right on "
        "labelled rows. Generated text is harder to judge."
    )
    obstacle = "the judges measure worse than required on your labelled rows" * (trust.basis == "too poor")
    report_candidates(run, candidates, [Grid("How far the judges can be trusted", rows, caption=caption)], obstacle)
