"""Step 5 of MA-PLAG: turn passing fills into new essays, until each score has its quota."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from advcommon.execution.shards import run_shards, text_chunks
from advcommon.records import Row
from advcommon.text import splice
from maplag.data.essays import Essay
from maplag.rewriting import quotas
from maplag.rewriting.proposals import Fill, Request, propose
from maplag.rewriting.rewriter import Rewriter

SHARD_ESSAYS, SHARD_CHARACTERS = 48, 40_000


@dataclass(frozen=True)
class Rewrite:
    source: Essay
    fills: list[Fill]
    edits_wanted: int

    @property
    def text(self) -> str:
        return splice(self.source.text, [(fill.start, fill.end, fill.after) for fill in self.fills])

    @property
    def edits(self) -> list[Row]:
        return [
            {"start": f.start, "end": f.end, "before": self.source.text[f.start : f.end], "after": f.after}
            | {"keyword": f.keyword, **f.scores}
            for f in sorted(self.fills, key=lambda fill: fill.start)
        ]


@dataclass(frozen=True)
class Rewrites:
    """`verdicts` counts fills by rejection, None for those that passed. `not_rewritten` has a reason per essay id."""

    made: list[Rewrite]
    verdicts: Counter[str | None]
    not_rewritten: dict[str, str]


@dataclass
class _Source:
    essay: Essay
    request: Request
    spare: list[Fill] = field(default_factory=list)
    rounds: int = 0
    made: int = 0


def rewrite(essays: Sequence[Essay], total: int, rewriter: Rewriter, per_source: int, taken: set[str]) -> Rewrites:
    """Up to `total` new essays, rarest scores first. Each differs from the texts in `taken`, and joins them.

    Each score's essays wait in a seeded queue of shards. A visit to a shard yields at most one rewrite per essay, and
    a score whose queue runs dry passes the rest of its quota on.
    """
    order = np.random.default_rng(rewriter.proposer.seed).permutation(len(essays))
    sources = [
        _Source(essays[index], Request(essays[index].text, rewriter.filter.band(essays[index].scored)))
        for index in order
    ]
    counts = dict(sorted(Counter(essay.scored for essay in essays).items()))
    queues = {score: _queue([source for source in sources if source.essay.score == score]) for score in counts}
    made: dict[float, list[Rewrite]] = {score: [] for score in counts}
    verdicts = Counter[str | None]()
    while True:
        room = {score: per_source * count if queues[score] else len(made[score]) for score, count in counts.items()}
        quota = quotas.level(counts, room, total)
        visits = [(score, shard) for score in counts for shard in _take(queues[score], quota[score] - len(made[score]))]
        if not visits:
            break
        shards = [[source.request for source in shard] for _, shard in visits]
        for (score, shard), proposals in zip(
            visits, run_shards("rewrite/4", propose, shards, rewriter.proposer), strict=True
        ):
            for source, proposal in zip(shard, proposals, strict=True):
                verdicts.update(map(rewriter.rejection, proposal.fills))
                source.spare += [fill for fill in proposal.fills if not rewriter.rejection(fill)]
                source.request = replace(source.request, tried=proposal.tried, ranked=proposal.ranked)
                source.rounds += 1
                if source.made < per_source and (
                    new := _compose(source, proposal.edits_wanted, taken, rewriter.wants_phrases)
                ):
                    made[score].append(new)
            if shard[0].rounds <= per_source:
                queues[score].append(shard)
    not_rewritten = {
        source.essay.id: "no fill passed" if source.request.tried else "no phrase to rewrite"
        for source in sources
        if source.rounds and not source.made
    }
    return Rewrites([new for score in counts for new in made[score][: quota[score]]], verdicts, not_rewritten)


def _queue(sources: list[_Source]) -> deque[list[_Source]]:
    return deque(text_chunks(sources, [source.essay.text for source in sources], SHARD_ESSAYS, SHARD_CHARACTERS))


def _take(queue: deque[list[_Source]], essays: int) -> Iterator[list[_Source]]:
    """Shards from the front, until they hold this many essays."""
    while queue and essays > 0:
        essays -= len(queue[0])
        yield queue.popleft()


def _compose(source: _Source, edits: int, taken: set[str], phrases: bool) -> Rewrite | None:
    """A new essay from the latest sentences' unused fills: in each, the one with the highest likelihood ratio.

    With `phrases`, that is among the fills that change most words, and one-word fills serve only when no other is left.
    """

    def merit(fill: Fill) -> tuple[float, float]:
        return phrases * fill.scores.get("words", 0), fill.scores.get("log_ratio", 0)

    while source.spare:
        usable = [fill for fill in source.spare if merit(fill)[0] > 1] or source.spare
        sentences = list(dict.fromkeys(fill.sentence for fill in reversed(usable)))[:edits]
        fills = [max((fill for fill in source.spare if fill.sentence == sentence), key=merit) for sentence in sentences]
        source.spare = [fill for fill in source.spare if fill not in fills]
        if (new := Rewrite(source.essay, fills, edits)).text not in taken:
            taken.add(new.text)
            source.made += 1
            return new
    return None
