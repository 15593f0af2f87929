"""Steps 1 to 4 of MA-PLAG for a shard of essays: sentences, phrases, fills, and every fill's scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from advcommon import cmlm
from advcommon.models.encoders import Encoder
from advcommon.records import Span
from maplag.config import Guards, Phrases, Sentences
from maplag.guards import ModelGuards, Scores, score_fault, wording_fault
from maplag.infill import Infiller
from maplag.lexicon import Lexicon
from maplag.phrases import Gap, find_gaps
from maplag.sentences import rank_sentences, wanted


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
    infiller: Infiller
    guards: ModelGuards | None
    filter: cmlm.ClassModel | None
    filter_rejects: bool
    sentences: Sentences
    phrases: Phrases
    ratio: float
    seed: int

    def gaps(self, essay: str, sentences: list[Span]) -> list[Gap]:
        return find_gaps(essay, sentences, self.lexicon, self.ratio, self.phrases)

    def fill(self, gaps: Sequence[Gap], bands: Sequence[int]) -> list[list[Fill]]:
        """Each gap's fills, scored by the guards, and by the filter where it has something to decide."""
        limits, groups, fills, wordings = self.infiller.settings, [], [], []
        for group, texts in enumerate(
            self.infiller.fills(gaps, self.lexicon if self.phrases.anchored else None, self.seed)
        ):
            gap = gaps[group]
            left, right = gap.context(limits.context)
            for text in texts:
                fault = wording_fault(left, gap.phrase, text, right, limits, self.guards is not None)
                groups.append(group)
                fills.append(Fill(gap.sentence, gap.start, gap.end, text, gap.keyword, fault, {}))
                wordings.append((left + gap.phrase + right, left + text + right, (len(left), len(left + text))))
        rows = [at for at, fill in enumerate(fills) if not fill.fault]
        if self.guards:
            scores = self.guards.score([wordings[at][:2] for at in rows])
            for at, found in zip(rows, scores, strict=True):
                fills[at] = replace(fills[at], scores=found)
            rows = [at for at in rows if not score_fault(fills[at].scores, self.guards.floors)]
        if self.filter:
            rivals = Counter(groups[at] for at in rows)
            rows = [at for at in rows if self.filter_rejects or rivals[groups[at]] > 1]
            likelihoods = self.filter.log_likelihoods([wordings[at][1:] for at in rows])
            for at, ratio in zip(rows, cmlm.log_ratios(likelihoods, [bands[groups[at]] for at in rows]), strict=True):
                fills[at] = replace(fills[at], scores=fills[at].scores | {"log_ratio": round(float(ratio), 3)})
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
    usual = Guards(enabled=proposer.guards is not None)  # when to stop looking must not depend on the user's thresholds
    for _ in range(proposer.sentences.tries):
        batch: list[tuple[int, Gap]] = []
        for at, gaps in enumerate(waiting):
            busy = {fill.sentence for fill in fills[at] if not fill.fault and not score_fault(fill.scores, usual)}
            for gap in gaps:
                if (
                    len(busy) < edits[at]
                    and gap.sentence not in busy
                    and (gap.start, gap.end, gap.keyword) not in tried[at]
                ):
                    busy.add(gap.sentence)
                    tried[at].append((gap.start, gap.end, gap.keyword))
                    batch.append((at, gap))
        found = proposer.fill([gap for _, gap in batch], [requests[at].band for at, _ in batch])
        for (at, _), new in zip(batch, found, strict=True):
            fills[at] += new
    return [Proposal(*fields) for fields in zip(fills, edits, map(tuple, tried), ranked, strict=True)]
