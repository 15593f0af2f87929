"""For NLI with too few rows to tune on. A small instruction model cannot aim at an NLI label, but an edit can."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from advcommon.attribution.words import sides
from advcommon.errors import InputError, listing
from advcommon.models.labels import fold_label
from natadv.config import Config
from natadv.data.candidates import Candidate
from natadv.generators.bandit import FAILURES_PER_ROW, FEW, Bandit
from natadv.generators.edits.pairs import DENIED, edits
from natadv.generators.protocol import Job

TEXTS_PER_ROUND, FEWEST_ROWS = 96, 500
LABEL_SHARE, KIND_SHARE, KIND_PER_ROUND = 0.4, 0.14, 8
KIND_ALLOWANCE = 0.008
"""Failures that a kind of edit may have in any case, per candidate of the run."""
Waiting = dict[tuple[str, str], deque[Candidate]]
"""By the label expected and the kind of edit."""


@dataclass(frozen=True)
class EditingGenerator:
    uses: ClassVar = ()

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls()

    def generate(self, job: Job) -> list[Candidate]:
        with job.run.stage("predict"):
            waiting = _waiting(job)
        bandit, made = Bandit(np.random.default_rng(job.seed)), list[Candidate]()
        while new := _next(waiting, bandit, min(TEXTS_PER_ROUND, job.count - len(made)), job.count):
            new = [replace(candidate, id=f"c{number}") for number, candidate in enumerate(new, len(made) + 1)]
            for c in job.verify_misses(new, made):
                made.append(c)
                bandit.tally((c.requested, (c.requested, c.extra["edit"]), (c.source_id,)), c.confirmed)
        if not made:
            raise InputError("No row that the target gets right can be edited. Pass more, or use --generator prompted.")
        if len(made) < job.count:
            job.run.note(f"These rows allow only {len(made):,} of the {job.count:,} edits. More rows would give more.")
        return made


def _waiting(job: Job) -> Waiting:
    """Return every new edit of the rows that the target gets right, those that it is least sure of first."""
    names, rows = {fold_label(label): label for label in job.target.labels}, job.rows()[: max(FEWEST_ROWS, job.count)]
    if names.keys() != DENIED.keys() or isinstance(rows[0].text, str):
        raise InputError(f"Edits need pairs labelled {listing(list(DENIED))}. Use --generator prompted.")
    seen, waiting = {row.text for row in job.rows()}, defaultdict[tuple[str, str], deque[Candidate]](deque)
    verdicts = job.target.verdicts([row.text for row in rows])
    job.run.counts["queries"] += len(rows)
    for row, (said, _) in sorted(zip(rows, verdicts, strict=True), key=lambda each: each[1][1]):
        if said not in names.values() or row.label not in (None, said):
            continue
        premise, hypothesis = sides(row.text)
        for edit in edits(premise, hypothesis, fold_label(said)):
            if edit.pair not in seen:
                seen.add(edit.pair)
                label = names[edit.label]
                waiting[label, edit.kind].append(Candidate("", row.id, edit.pair, [], label, extra={"edit": edit.kind}))
    return waiting


def _next(waiting: Waiting, bandit: Bandit, count: int, candidates: int) -> list[Candidate]:
    """Take edits by label and kind. A row gets no more in a round than it may still have failures."""
    chosen, later, taken = list[Candidate](), list[tuple[deque[Candidate], Candidate]](), Counter[object]()
    most = max(FEW, KIND_ALLOWANCE * candidates, KIND_SHARE * bandit.failures[None])
    while len(chosen) < count and (arms := [arm for arm, queue in waiting.items() if queue]):
        arms = [arm for arm in arms if bandit.failures[arm] < most and taken[arm] < KIND_PER_ROUND] or arms
        labels = list(dict.fromkeys(label for label, _ in arms))
        label = labels[bandit.draw(labels, LABEL_SHARE)]
        arms = [arm for arm in arms if arm[0] == label]
        candidate = waiting[arm := arms[bandit.draw(arms)]].popleft()
        room = FAILURES_PER_ROW - bandit.failures[row := (candidate.source_id,)]
        if room > taken[row]:
            chosen.append(candidate)
            taken.update((arm, row))
        elif room:
            later.append((waiting[arm], candidate))
    for queue, candidate in later:
        queue.appendleft(candidate)
    return chosen
