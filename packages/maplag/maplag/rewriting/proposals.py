"""Steps 1 to 4 of MA-PLAG for a shard of essays: sentences, phrases, fills, and every fill's scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from advcommon.models import cmlm
from advcommon.models.encoders import Encoder
from advcommon.models.runtime import Runtime
from advcommon.records import Span
from maplag.config import Guards, Infill, Phrases, Sentences
from maplag.rewriting.changes import words_changed
from maplag.rewriting.fillers.protocol import Filler
from maplag.rewriting.guards import ModelGuards, Scores, level_fault, score_fault, wording_fault
from maplag.rewriting.lexicon import Lexicon
from maplag.rewriting.phrases import Gap, find_gaps
from maplag.rewriting.sentences import rank_sentences, wanted


@dataclass(frozen=True)
class Fill:
    """One way to rewrite a phrase, kept whether or not it passes. `fault` is a failed check on its wording."""

    sentence: Span
    start: int
    end: int
    after: str
    keyword: str
    fault: str | None
    scores: Scores


@dataclass(frozen=True)
class Request:
    """Asks for one essay's worth of edits, from the phrases (start, end, keyword) not yet `tried`.

    `ranked` is the essay's sentences in order of choice, once an earlier proposal has found it.
    """

    text: str
    band: int
    tried: tuple[tuple[int, int, str], ...] = ()
    ranked: list[Span] | None = None


@dataclass(frozen=True)
class Proposal:
    fills: list[Fill]
    edits_wanted: int
    tried: tuple[tuple[int, int, str], ...]
    ranked: list[Span]


@dataclass(frozen=True)
class Proposer:
    """The models and settings of one prompt. It holds no threshold, so a new one reuses cached proposals."""

    summariser: Encoder
    lexicon: Lexicon
    filler: Filler
    limits: Infill
    runtime: Runtime
    guards: ModelGuards | None
    filter: cmlm.ClassModel | None
    filter_rejects: bool
    sentences: Sentences
    phrases: Phrases
    ratio: float
    seed: int

    def gaps(self, essay: str, sentences: list[Span]) -> list[Gap]:
        return find_gaps(
            essay, sentences, self.lexicon, self.ratio, self.phrases, self.filler.can_rewrite, self.filler.reach
        )

    def fill(self, gaps: Sequence[Gap], bands: Sequence[int]) -> list[list[Fill]]:
        """Each gap's fills, scored by the guards, and by the filter where it has something to decide."""
        limits, groups, fills, wordings = self.limits, [], [], []
        for group, texts in enumerate(self.filler.fills(gaps, self.runtime, self.seed)):
            gap = gaps[group]
            left, right = gap.context(limits.context)
            for text in texts:
                fault = wording_fault(left, gap.phrase, text, right, limits, self.guards is not None)
                if not fault and self.guards:
                    fault = level_fault(gap.phrase, text, self.lexicon.misspelt, self.guards.floors)
                groups.append(group)
                fills.append(Fill(gap.sentence, gap.start, gap.end, text, gap.keyword, fault, {}))
                wordings.append((left + gap.phrase + right, left + text + right, (len(left), len(left + text))))
        rows = [index for index, fill in enumerate(fills) if not fill.fault]
        if self.guards:
            scores = self.guards.score([wordings[index][:2] for index in rows])
            for index, found in zip(rows, scores, strict=True):
                fills[index] = replace(
                    fills[index],
                    scores=found | {"words": words_changed(gaps[groups[index]].phrase, fills[index].after)},
                )
            rows = [index for index in rows if not score_fault(fills[index].scores, self.guards.floors)]
        if self.filter:
            rivals = Counter(groups[index] for index in rows)
            rows = [index for index in rows if self.filter_rejects or rivals[groups[index]] > 1]
            likelihoods = self.filter.log_likelihoods([wordings[index][1:] for index in rows])
            for index, ratio in zip(
                rows, cmlm.log_ratios(likelihoods, [bands[groups[index]] for index in rows]), strict=True
            ):
                fills[index] = replace(fills[index], scores=fills[index].scores | {"log_ratio": round(float(ratio), 3)})
        grouped: list[list[Fill]] = [[] for _ in gaps]
        for group, fill in zip(groups, fills, strict=True):
            grouped[group].append(fill)
        return grouped


def propose(requests: list[Request], proposer: Proposer) -> list[Proposal]:
    """Try each essay's best sentences, and fall back to the next best for those that cannot be rewritten."""
    unranked = [request.text for request in requests if request.ranked is None]
    rankings = iter(rank_sentences(unranked, proposer.summariser, proposer.sentences))
    ranked = [next(rankings) if request.ranked is None else request.ranked for request in requests]
    waiting = [proposer.gaps(request.text, spans) for request, spans in zip(requests, ranked, strict=True)]
    edits = [wanted(len(spans), proposer.sentences) for spans in ranked]
    tried, fills = [list(request.tried) for request in requests], [list[Fill]() for _ in requests]
    # When to stop looking must not depend on the user's thresholds.
    usual = Guards(enabled=proposer.guards is not None, level=bool(proposer.guards and proposer.guards.floors.level))
    for _ in range(proposer.sentences.tries):
        batch: list[tuple[int, Gap]] = []
        for index, gaps in enumerate(waiting):
            busy = {fill.sentence for fill in fills[index] if not fill.fault and not score_fault(fill.scores, usual)}
            for gap in gaps:
                if (
                    len(busy) < edits[index]
                    and gap.sentence not in busy
                    and (gap.start, gap.end, gap.keyword) not in tried[index]
                ):
                    busy.add(gap.sentence)
                    tried[index].append((gap.start, gap.end, gap.keyword))
                    batch.append((index, gap))
        found = proposer.fill([gap for _, gap in batch], [requests[index].band for index, _ in batch])
        for (index, _), new in zip(batch, found, strict=True):
            fills[index] += new
    return [Proposal(*fields) for fields in zip(fills, edits, map(tuple, tried), ranked, strict=True)]
