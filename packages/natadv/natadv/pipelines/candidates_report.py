"""Figures and report blocks that several commands share."""

from collections import Counter
from collections.abc import Iterable, Sequence

from advcommon.attribution.words import sides
from advcommon.errors import listing
from advcommon.metrics import wilson
from advcommon.records import Text
from advcommon.report.blocks import Bars, Block, Grid, Passage, Passages, Piece
from advcommon.runs import Run
from natadv.data.candidates import Candidate, write_candidates
from natadv.evaluation.patterns import patterns
from natadv.verification.calibration import Direction

SHOWN = 2000
HIDDEN = "Texts may be abusive, so each stays hidden until clicked."


def failure_passages(title: str, ids: Sequence[str], texts: Sequence[Text], names: Sequence[str]) -> Passages:
    """Failures in groups by pattern, the largest first. A group's name may quote a word, so only its kind is shown."""
    groups: dict[str, list[Passage]] = {}
    for number, (name, size) in enumerate(Counter(names).most_common(), 1):
        direction, _, feature = name.rpartition(": ")
        quoted = feature.startswith("“")
        members = [index for index in range(min(len(ids), SHOWN)) if names[index] == name]
        lead = [Piece(f"Shared word {feature}\n")] if quoted else []
        heading = f"{number}. {direction}: {'a shared word' if quoted else feature} ({size})"
        groups[heading] = [Passage(ids[index], [*lead, Piece("\n⇒ ".join(sides(texts[index])))]) for index in members]
    return Passages(
        title, groups, hidden=True, caption=HIDDEN + (f" The first {SHOWN} are shown." if len(ids) > SHOWN else "")
    )


def report_candidates(run: Run, candidates: Sequence[Candidate], blocks: Sequence[Block]) -> None:
    """Write both tables, the funnel's figures, and the report."""
    write_candidates(run, candidates)
    failures = [candidate for candidate in candidates if candidate.confirmed]
    texts = [failure.text for failure in failures]
    names = patterns(texts, [failure.label for failure in failures], [failure.predicted for failure in failures])
    rejections = Counter(str(candidate.rejection) for candidate in candidates if not candidate.confirmed)
    run.counts |= {"candidates": len(candidates), "failures": len(failures)}
    run.counts |= {f"rejected.{reason}": count for reason, count in rejections.items()}
    run.counts |= Counter(f"failures.{failure.label}" for failure in failures)
    run.metrics["yield"] = len(failures) / len(candidates)
    largest = max(Counter(name for name in names if not name.endswith(": other")).values(), default=0)
    run.metrics["largest_pattern"] = largest / max(1, len(failures))
    funnel = {"candidates": len(candidates)} | {f"− {reason}": count for reason, count in rejections.most_common()}
    run.report(
        f"{len(failures):,} of {len(candidates):,} candidates ({run.metrics['yield']:.0%}) are confirmed failures.",
        [
            Bars("From candidates to confirmed failures", {"": funnel | {"= confirmed": len(failures)}}),
            *blocks,
            failure_passages("Confirmed failures, by pattern", [failure.id for failure in failures], texts, names),
        ],
    )


def calibration_grid(run: Run, directions: Iterable[Direction], candidates: Sequence[Candidate], fixed: bool) -> Grid:
    """The judges' precision on the calibration rows. Generated text is harder, so it is an upper estimate."""
    rows, used, unproven = [], [], []
    disputed = Counter((c.predicted, c.judged) for c in candidates)
    confirmed = Counter((c.predicted, c.judged) for c in candidates if c.confirmed)
    for direction in directions:
        key = direction.predicted, direction.judged
        used += [direction] if direction.threshold is not None else []
        if direction.rows or disputed[key]:
            low, high = wilson(direction.right, direction.rows)
            rows.append(
                {"target says": direction.predicted, "judge says": direction.judged, "threshold": direction.threshold}
                | {"rows": direction.rows, "right": direction.right, "95% low": low, "95% high": high}
                | {"confirmed": confirmed[key]}
            )
        if direction.threshold is None and disputed[key]:
            unproven.append(
                f"{direction.judged} against the target's {direction.predicted} ({direction.right} of {direction.rows})"
            )
    if waiting := sum(candidate.rejection == "precision out of reach" for candidate in candidates):
        run.note(
            f"{waiting} candidates that the judge calls failures stay unconfirmed. On the calibration rows it was "
            f"right too seldom to show `judging.precision` when it said {listing(unproven, 4)}. Add labelled rows, "
            "name a stronger --judge, use `natadv review`, or take its word above a fixed `judging.threshold`."
        )
    right, total = sum(direction.right for direction in used), sum(direction.rows for direction in used)
    run.metrics["judge_precision"] = right / total if total else float("nan")
    run.metrics["judge_precision_low"], run.metrics["judge_precision_high"] = wilson(right, total)
    if fixed:
        run.note(
            f"The judge's threshold is fixed, not calibrated. It is right on {right} of {total} labelled rows over it."
        )
    caption = "Measured on labelled rows where the judge contradicts the target. Generated text is harder to judge."
    return Grid("How far the judge can be trusted", rows, caption=caption)
