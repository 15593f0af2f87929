"""The targeted attack: of the fills that pass every guard, those that move one scorer most.

It works under the same guards as the paper's untargeted attack, but weighs more fills, and may edit every sentence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from advcommon.attribution import surrogate
from advcommon.config import Attribution
from advcommon.execution.shards import map_rows
from advcommon.records import Span
from advcommon.runs import Run
from advcommon.text import sentence_spans
from maplag.config import Config
from maplag.data.essays import Essay
from maplag.rewriting.proposals import Fill, Proposer
from maplag.rewriting.rewriter import Rewriter, RewritingPlan
from maplag.rewriting.selection import Rewrite, rewrite
from maplag.scorers.trained import TrainedScorer

FILLS, NEARNESS = 5, 0.35
"""Fills per phrase and least nearness of a synonym, chosen on ASAP's dev rows."""
OWN_QUERIES = 3
"""The essay itself, and the best upward and downward sets of edits."""


@dataclass(frozen=True)
class Attacks:
    """Essays on which scorers are compared."""

    essays: list[Essay]
    untargeted: list[Rewrite]
    attacker: Rewriter
    budget: int

    def attacked(self, scorer: TrainedScorer) -> dict[str, list[Rewrite]]:
        return {"untargeted": self.untargeted, "targeted": targeted(self.essays, scorer, self.attacker, self.budget)}

    def shifts(self, scorer: TrainedScorer) -> dict[str, float]:
        """Return each attack's mean absolute shift, over the essays that it could edit."""
        before, shifts = scorer.raw([essay.text for essay in self.essays]), {}
        for kind, made in self.attacked(scorer).items():
            moves = abs(scorer.raw([new.text for new in made]) - before)[[bool(new.fills) for new in made]]
            shifts[kind] = float(moves.mean()) if len(moves) else np.nan
        return shifts


@dataclass(frozen=True)
class AttackPlan:
    """The rewriters of the untargeted and the targeted attack, and the latter's queries per essay."""

    untargeted: RewritingPlan
    targeted: RewritingPlan
    budget: int

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(RewritingPlan.from_config(config), RewritingPlan.from_config(widened(config)), config.audit.queries)

    def prepare(
        self, essays: list[Essay], rewriter: Rewriter, training: Sequence[Essay], everything: Sequence[Essay], run: Run
    ) -> Attacks:
        """Return both attacks on `essays`. The paper's, by the fitted untargeted `rewriter`, is one rewrite of each."""
        attacker = self.targeted.fit(training, everything, run)
        with run.stage("attack"):
            made = {new.source.id: new for new in rewrite(essays, len(essays), rewriter, 1, set()).made}
        return Attacks(essays, [made.get(e.id, Rewrite(e, [], 0)) for e in essays], attacker, self.budget)


def widened(config: Config) -> Config:
    """The settings of the targeted attack's rewriter: more synonyms, and more fills. The guards stay as they are.

    An anchored phrase shrinks to its keyword, so that every word with a synonym is tried.
    """
    infill, phrases = config.infill, config.phrases
    fills = {"fills": max(FILLS, infill.fills), "beams": max(FILLS, infill.beams), "within": None}
    words = (
        {"reach": 0, "nearness": min(NEARNESS, phrases.nearness)}
        if phrases.anchored and config.rewriter == "synonym"
        else {}
    )
    return config.model_copy(
        update={"infill": infill.model_copy(update=fills), "phrases": phrases.model_copy(update=words)}
    )


def targeted(essays: Sequence[Essay], scorer: TrainedScorer, rewriter: Rewriter, budget: int) -> list[Rewrite]:
    """Ask the scorer about at most `budget` texts per essay."""
    proposer = rewriter.proposer
    plans = [_plan(essay.text, scorer, proposer, budget - OWN_QUERIES) for essay in essays]
    asks = [
        (essay.text, spans, rewriter.filter.band(essay.scored), left)
        for essay, (spans, left) in zip(essays, plans, strict=True)
    ]
    found = map_rows("attack/3", _fills, asks, proposer, size=8)
    singles = [
        [Rewrite(essay, [fill], 1) for fill in fills if not rewriter.rejection(fill)][:left]
        for essay, fills, (_, left) in zip(essays, found, plans, strict=True)
    ]
    before = scorer.raw([essay.text for essay in essays])
    moved = np.split(
        scorer.raw([new.text for each in singles for new in each]), np.cumsum([len(each) for each in singles])
    )
    finalists = [
        _combine(essay, own, sign * (after - start))
        for essay, own, after, start in zip(essays, singles, moved, before, strict=False)
        for sign in (1, -1)
    ]
    shifts = abs(scorer.raw([new.text for new in finalists]).reshape(-1, 2) - before[:, None])
    best = [finalists[2 * index + side] for index, side in enumerate(shifts.argmax(1))]
    # An edit that moves nothing is still an edit, and counts as a shift of zero.
    return [new if new.fills or not own else own[0] for new, own in zip(best, singles, strict=True)]


def _plan(text: str, scorer: TrainedScorer, proposer: Proposer, budget: int) -> tuple[list[Span], int]:
    """Sentences in the order to edit them, and the queries left. With too many phrases to try, LIME ranks them."""
    spans, samples = sentence_spans(text), budget // 3
    if len(proposer.gaps(text, spans)) <= budget or samples < 8:
        return spans, max(0, budget)
    settings, units = Attribution(samples=samples, settle=False), [[(0, span) for span in spans]]
    found = surrogate.explain(
        [text], [0], lambda texts: scorer.raw([*map(str, texts)])[:, None], settings, proposer.seed, units
    )[0]
    return [spans[index] for index in np.argsort(-np.abs(found.weights), kind="stable")], budget - found.queries


def _fills(asks: list[tuple[str, list[Span], int, int]], proposer: Proposer) -> list[list[Fill]]:
    gaps = [
        (index, gap) for index, (text, spans, _, most) in enumerate(asks) for gap in proposer.gaps(text, spans)[:most]
    ]
    fills: list[list[Fill]] = [[] for _ in asks]
    for (index, _), own in zip(
        gaps, proposer.fill([gap for _, gap in gaps], [asks[index][2] for index, _ in gaps]), strict=True
    ):
        fills[index] += own
    return fills


def _combine(essay: Essay, singles: Sequence[Rewrite], gains: np.ndarray) -> Rewrite:
    """The edits with the largest gains, one per sentence."""
    best: dict[Span, Fill] = {}
    for index in np.argsort(-gains, kind="stable"):
        if gains[index] > 0:
            best.setdefault(singles[index].fills[0].sentence, singles[index].fills[0])
    return Rewrite(essay, list(best.values()), len(best))
