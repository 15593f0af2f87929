"""One prompt's audit: agreement, bias, and how far gaming and attacks move the scorer."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from advcommon.records import Row
from maplag.data.annotations import Annotations
from maplag.data.essays import Essay
from maplag.data.scale import nearest_step
from maplag.evaluation.agreement import agreement, with_raters
from maplag.evaluation.fairness import bias_by
from maplag.evaluation.gaming import GAMES, shift_row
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
    worst: "list[tuple[float, Rewrite]]" = field(default_factory=list)


def audit_agreement(
    essays: Sequence[Essay], scores: Scores, levels: list[float], annotations: Annotations, seed: int
) -> Audit:
    """Return agreement and bias. `levels` are those known to be on the scale, which may have more."""
    human, raw = np.array([essay.scored for essay in essays]), scores.unrounded
    rounded, figures = nearest_step(scores.predictions, levels), dict[str, float]()
    if annotations.raters:
        figures = with_raters(human, raw, np.array([annotations.raters[essay.place] for essay in essays], float))
    by_score = bias_by(human.tolist(), human, raw, seed)
    tables = {
        "agreement": [{"essays": len(essays)} | agreement(human, raw, rounded) | figures],
        "bias_by_score": [{name: cell for name, cell in row.items() if not name.startswith("dsm")} for row in by_score],
    }
    for column, values in annotations.groups.items():
        groups = bias_by([values[essay.place] for essay in essays], human, raw, seed)
        tables.setdefault("bias_by_group", []).extend({"column": column} | row for row in groups)
    return Audit(human, rounded, sorted({*levels, *rounded.tolist()}), tables)


def with_gaming(
    audit: Audit, essays: Sequence[Essay], scorer: TrainedScorer, attacked: "dict[str, list[Rewrite]]", seed: int
) -> Audit:
    """Return the audit with the shift under each game, and under the attacks' rewrites of the same essays."""
    draw, texts = random.Random(seed), [essay.text for essay in essays]
    changed = {name: [game(text, draw) for text in texts] for name, game in GAMES.items()}
    changed |= {
        "rewritten" if kind == "untargeted" else kind: [new.text for new in made] for kind, made in attacked.items()
    }
    before, scale = scorer.raw(texts), audit.levels[-1] - audit.levels[0] or 1
    moves = {name: scorer.raw(after) - before for name, after in changed.items()}
    rows = [shift_row(name, texts, after, moves[name] / scale, seed) for name, after in changed.items()]
    targeted = [
        pair for pair in zip(moves.get("targeted", []), attacked.get("targeted", []), strict=True) if pair[1].fills
    ]
    worst = sorted(targeted, key=lambda pair: -abs(pair[0]))[:WORST_SHOWN]
    return replace(audit, tables=audit.tables | {"gaming": rows}, worst=worst)
