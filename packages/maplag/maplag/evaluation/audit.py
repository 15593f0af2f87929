"""One prompt's audit: agreement, bias, and how far gaming and attacks move the scorer."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from advcommon.records import Row
from maplag.config import Config
from maplag.data.annotations import Annotations
from maplag.data.essays import Essay
from maplag.data.scale import nearest_level, nearest_step
from maplag.evaluation.agreement import agreement, compared, coverage, qwk_interval, with_raters
from maplag.evaluation.fairness import bias_by, variance_explained
from maplag.evaluation.gaming import GAMES, copied, shift_row
from maplag.scorers.certainty import review_curves, review_order
from maplag.scorers.trained import Scores, TrainedScorer

if TYPE_CHECKING:
    from maplag.rewriting.selection import Rewrite

WORST_SHOWN = 10


@dataclass(frozen=True)
class Audit:
    """`tables` has the rows of each output table. `worst` has the targeted rewrites that moved most, and how far."""

    human: np.ndarray
    rounded: np.ndarray
    levels: list[float]
    tables: dict[str, list[Row]]
    review: dict[str, dict[float, float]] | None
    worst: "list[tuple[float, Rewrite]]" = field(default_factory=list)


def audit_agreement(
    essays: Sequence[Essay], machines: Sequence[Scores], levels: list[float], annotations: Annotations, config: Config
) -> Audit:
    """Return the first scorer's agreement and bias; a second is its baseline. The scale may exceed `levels`."""
    human, seed = np.array([essay.scored for essay in essays]), config.seed
    pairs = [(s.unrounded, (nearest_level if config.scale else nearest_step)(s.predictions, levels)) for s in machines]
    (raw, rounded), scores = pairs[0], machines[0]
    figures = agreement(human, raw, rounded) | qwk_interval(human, rounded, seed)
    if annotations.raters:
        figures |= with_raters(human, raw, np.array([annotations.raters[essay.place] for essay in essays], float))
    if scores.interval:
        figures["coverage"] = coverage(human, scores.interval)
    by_score = bias_by(human.tolist(), human, raw, seed)
    tables = {
        "agreement": [{"essays": len(essays)} | figures],
        "bias_by_score": [{name: cell for name, cell in row.items() if not name.startswith("dsm")} for row in by_score],
    }
    tables |= {"comparison": compared(human, pairs[0], pairs[1], seed)} if len(pairs) > 1 else {}
    for column, values in annotations.groups.items():
        groups, own = [values[essay.place] for essay in essays], {"column": column}
        for row in bias_by(groups, human, raw, seed):
            members = np.array(groups) == row["group"]
            tables.setdefault("bias_by_group", []).append(
                own | row | qwk_interval(human[members], rounded[members], seed)
            )
        tables.setdefault("fairness", []).extend(own | row for row in variance_explained(groups, human, raw))
    review = None if scores.doubt is None else review_curves(human, rounded, review_order(scores.flags, scores.doubt))
    return Audit(human, rounded, sorted({*levels, *rounded.tolist()}), tables, review)


def with_gaming(
    audit: Audit, essays: Sequence[Essay], scorer: TrainedScorer, attacked: "dict[str, list[Rewrite]]", config: Config
) -> Audit:
    """Return the audit with the shift under each game, and under the attacks' rewrites of the same essays.

    A game is measured on the score that a student would get, so a flag that catches it counts.
    """
    draw, texts, prompts = random.Random(config.seed), [e.text for e in essays], [e.prompt for e in essays]
    changed = {name: [game(text, draw) for text in texts] for name, game in GAMES.items()}
    sources = [" ".join(scorer.sources) or prompt * (len(prompt.split()) > 1) for prompt in prompts]
    if any(sources):
        changed["copied"] = [
            copied(text, source) if source else text for text, source in zip(texts, sources, strict=True)
        ]
    before, scale = scorer.score(texts, config.lower_flagged, prompts), audit.levels[-1] - audit.levels[0] or 1
    moves = {
        name: scorer.score(after, config.lower_flagged, prompts).unrounded - before.unrounded
        for name, after in changed.items()
    }
    for kind, made in attacked.items():
        changed[name := "rewritten" if kind == "untargeted" else kind] = [new.text for new in made]
        moves[name] = scorer.raw(changed[name]) - before.raw
    rows = [shift_row(name, texts, after, moves[name] / scale, config.seed) for name, after in changed.items()]
    targeted = [
        pair for pair in zip(moves.get("targeted", []), attacked.get("targeted", []), strict=True) if pair[1].fills
    ]
    worst = sorted(targeted, key=lambda pair: -abs(pair[0]))[:WORST_SHOWN]
    return replace(audit, tables=audit.tables | {"gaming": rows}, worst=worst)
