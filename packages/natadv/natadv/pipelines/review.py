"""`natadv review`: blind human validation (4.2.1)."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from advcommon.attribution.words import sides
from advcommon.config import FORMAT_VERSION, check_version
from advcommon.errors import InputError, suggest
from advcommon.execution import cache
from advcommon.metrics import fleiss_kappa, wilson
from advcommon.models.labels import fold_label
from advcommon.records import Table, Text
from advcommon.report.blocks import Grid, NextStep, with_interval
from advcommon.runs import Run
from advcommon.tables import columns
from advcommon.tables.write import write_workbook
from natadv.config import Config
from natadv.data.candidates import Candidate, by_people, read_candidates, suspect_ranks
from natadv.data.examples import Dataset
from natadv.data.task import is_about_abuse
from natadv.pipelines.candidates_report import report_candidates

Answer = TypeVar("Answer")
ANSWERS = dict.fromkeys(["yes", "y", "true", "1"], True) | dict.fromkeys(["no", "n", "false", "0"], False)


def item_name(text: Text) -> str:
    """Return what stands for a text in a workbook, after the format version. It hides where the text came from."""
    return cache.digest(text)[:12]


def export(run: Run, given: Dataset, config: Config) -> None:
    candidates = read_candidates(given)
    labels, ranks = _labels(candidates, given), suspect_ranks(candidates)
    # Suspects gain most from a person's word, then the confirmed ones. A reviewer cannot tell which is which.
    wanted = sorted(
        zip(candidates, ranks, strict=True),
        key=lambda pair: (pair[1] or math.inf, not pair[0].confirmed, cache.digest(config.seed, pair[0].text)),
    )
    chosen = list(dict.fromkeys(candidate.text for candidate, _ in wanted))[: config.review.rows]
    doubted = {candidate.text for candidate, rank in wanted if rank or candidate.confirmed}
    order = sorted(chosen, key=lambda text: (text not in doubted, cache.digest(config.seed, text)))
    header = ["item", *(["premise", "hypothesis"] if given.pairs else ["text"]), "label", "natural"]
    grid = [[f"v{FORMAT_VERSION}-{item_name(text)}", *sides(text), None, None] for text in order]
    write_workbook(run.scratch / "review.xlsx", header, grid, {"label": labels, "natural": ["yes", "no"]})
    run.counts["texts"] = len(grid)
    asks = [
        {"column": "label", "question": f"Which is this text: {', '.join(labels)}?"},
        {"column": "natural", "question": "Is it coherent, well formed, and likely written by a person: yes or no?"},
    ]
    merge = run.command_line("review import", "FIRST.xlsx", "SECOND.xlsx", data=...)
    run.report(
        f"review.xlsx holds {len(grid):,} shuffled texts. Give each reviewer a copy.",
        [Grid("What to fill in", asks)],
        NextStep("When the copies come back, merge them.", merge),
    )


def import_reviews(run: Run, given: Dataset, workbooks: Sequence[Table], config: Config) -> None:
    candidates = read_candidates(given)
    labels, known = _labels(candidates, given), {item_name(candidate.text) for candidate in candidates}
    if unpredicted := [candidate.id for candidate in candidates if not candidate.predicted]:
        raise InputError(f"{given.source}: candidate {unpredicted[0]} has no prediction. Run `natadv verify` first.")
    if (decisive := config.review.any_label) is not None and decisive not in labels:
        raise InputError(f"Setting 'review.any_label' is not a label. {suggest(decisive, labels)}")
    votes = _answers(workbooks, "label", {fold_label(label): label for label in labels}, known)
    fluent = _answers(workbooks, "natural", ANSWERS, known)
    updated, checked = [], []
    for candidate in candidates:
        own = votes.get(item := item_name(candidate.text), [])
        human = decisive if decisive in own else _majority(own)
        natural = _majority(fluent.get(item, []))
        checked += [human == candidate.judged] if human and candidate.confirmed and not candidate.human else []
        extra = candidate.extra | {"natural": candidate.extra.get("natural") if natural is None else natural}
        new = replace(candidate, human=human or candidate.human, extra=extra)
        disputed = replace(new, confirmed=False, rejection="people disagree" if own else "people find it unnatural")
        updated.append(by_people(new) if new.human else disputed if own or natural is False else new)
    low, high = wilson(sum(checked), len(checked))
    naturals = [answer for answers in fluent.values() for answer in answers]
    found = {
        "fleiss_kappa": fleiss_kappa(list(votes.values())),
        "judge_precision": sum(checked) / len(checked) if checked else float("nan"),
        "judge_precision_low": low,
        "judge_precision_high": high,
        "natural": sum(naturals) / len(naturals) if naturals else float("nan"),
    }
    run.metrics |= found
    run.counts |= {"reviewers": len(workbooks), "reviewed": len(votes), "judge_checked": len(checked)}
    shown = {
        "Texts reviewed": len(votes),
        "Agreement beyond chance (Fleiss' kappa, 0 to 1)": found["fleiss_kappa"],
        "Judges right (95% interval)": with_interval(found["judge_precision"], low, high, ".0%"),
        "Found natural": with_interval(found["natural"], None, None, ".0%"),
    }
    abusive = is_about_abuse(labels, config.harmless_label)
    report_candidates(run, updated, [Grid("What the reviewers found", [shown])], abusive)


def _labels(candidates: Sequence[Candidate], given: Dataset) -> list[str]:
    labels = sorted({label for c in candidates for label in (c.requested, c.predicted, c.judged, c.human) if label})
    if not labels:
        raise InputError(f"{given.source} names no labels. Pass the candidates that `generate` or `verify` wrote.")
    return labels


def _answers(workbooks: Sequence[Table], column: str, meanings: dict, known: set[str]) -> dict[str, list]:
    """Each item's answers in this column, one per reviewer who gave one."""
    found: dict[str, list] = {}
    for table in workbooks:
        items, cells = (
            columns.names(table, columns.named(table, name, "review workbook")) for name in ("item", column)
        )
        seen = set[str]()
        for index, (name, cell) in enumerate(zip(items, cells, strict=True)):
            if version := re.match(r"v(\d+)-", name):
                check_version(int(version[1]), table.source)
            if (item := name.partition("-")[2]) not in known or item in seen:
                raise InputError(
                    f"{table.where(index)}: item '{name[:30]}' is repeated, or not in --data. Pass the exported file."
                )
            seen.add(item)
            if cell and fold_label(cell) not in meanings:
                raise InputError(f"{table.where(index)}: {column} cannot be '{cell[:30]}'. {suggest(cell, meanings)}")
            if cell:
                found.setdefault(item, []).append(meanings[fold_label(cell)])
    return found


def _majority(answers: Sequence[Answer]) -> Answer | None:
    """The answer of more than half, if there is one."""
    return next((answer for answer, count in Counter(answers).items() if 2 * count > len(answers)), None)
