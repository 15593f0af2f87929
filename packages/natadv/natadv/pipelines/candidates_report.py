"""Figures and report blocks that several commands share."""

from collections import Counter
from collections.abc import Sequence

from advcommon.attribution.words import sides
from advcommon.records import Text
from advcommon.report.blocks import Bars, Block, Passage, Passages, Piece
from advcommon.runs import Run
from natadv.data.candidates import Candidate, suspect_ranks, write_candidates
from natadv.evaluation.patterns import patterns

SHOWN, SUSPECTS_SHOWN = 2000, 200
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


def report_candidates(run: Run, candidates: Sequence[Candidate], blocks: Sequence[Block], obstacle: str = "") -> None:
    """Write both tables, the funnel's figures, and the report. `obstacle` says why no verdict could confirm."""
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
    ranked = sorted((rank, c) for rank, c in zip(suspect_ranks(candidates), candidates, strict=True) if rank)
    suspects = [candidate for _, candidate in ranked]
    run.counts["suspects"] = len(suspects)
    finding = f"{len(failures):,} of {len(candidates):,} candidates ({run.metrics['yield']:.0%}) are confirmed failures"
    finding += f", and {len(suspects):,} more are suspects." if suspects else "."
    run.report(
        finding if failures else _nothing_confirmed(candidates, len(suspects), rejections, obstacle),
        [
            Bars("From candidates to confirmed failures", {"": funnel | {"= confirmed": len(failures)}}),
            *blocks,
            failure_passages("Confirmed failures, by pattern", [failure.id for failure in failures], texts, names),
            _suspect_passages(suspects),
        ],
    )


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


def _suspect_passages(suspects: Sequence[Candidate]) -> Passages:
    passages = [
        Passage(
            f"{rank}. {c.id}: the target says {c.predicted}, the judges {c.judged} "
            f"({c.judge_confidence or 0:.2f}; {c.rejection})",
            [Piece("\n⇒ ".join(sides(c.text)))],
        )
        for rank, c in enumerate(suspects[:SUSPECTS_SHOWN], 1)
    ]
    caption = f"Not confirmed, so many are no failure. The {len(passages)} that the judges are surest of. {HIDDEN}"
    return Passages("Suspects", {"": passages}, hidden=True, caption=caption)
