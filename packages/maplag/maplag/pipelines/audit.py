"""`maplag audit`: agreement, bias, gaming and attacks, prompt by prompt."""

import random
from collections.abc import Sequence
from typing import TYPE_CHECKING

from advcommon.errors import InputError
from advcommon.models.references import ModelRef
from advcommon.runs import Run
from maplag.config import Config
from maplag.data.annotations import Annotations
from maplag.data.essays import Essay, by_prompt, of_prompt
from maplag.evaluation.audit import audit_agreement, with_gaming
from maplag.pipelines.audit_report import report_audit
from maplag.scorers.manifest import text_hash
from maplag.scorers.opening import open_scorer
from maplag.scorers.reading import rereading
from maplag.scorers.trained import TrainedScorer

if TYPE_CHECKING:
    from maplag.evaluation.attack import AttackPlan


def audit(
    run: Run,
    essays: Sequence[Essay],
    annotations: Annotations,
    ref: ModelRef,
    plan: "AttackPlan | None",
    config: Config,
) -> None:
    audits = {}
    for prompt, group in by_prompt([e for e in essays if e.score is not None and not e.source_id]).items():
        scorer = open_scorer(ref, prompt, config)
        unseen = _unseen(run, group, scorer, prompt)
        texts = [essay.text for essay in unseen]
        levels = sorted({essay.scored for essay in group} | set(scorer.entry.levels if scorer.entry else ()))
        with rereading(texts):
            with run.stage("agreement"):
                scores = scorer.score(texts, config.lower_flagged)
                audits[prompt] = audit_agreement(unseen, scores, levels, annotations, config.seed)
            if sample := random.Random(config.seed).sample(unseen, min(len(unseen), config.audit.essays)):
                attacks = plan.prepare(sample, group, group, run) if plan else None
                with run.stage("attack"):
                    attacked = attacks.attacked(scorer) if attacks else {}
                with run.stage("gaming"):
                    audits[prompt] = with_gaming(audits[prompt], sample, scorer, attacked, config.seed)
    report_audit(run, audits)


def _unseen(run: Run, essays: list[Essay], scorer: TrainedScorer, prompt: str) -> list[Essay]:
    """Return the essays that the model was not fitted on. Agreement on the others would flatter it."""
    seen, where = set(scorer.entry.seen if scorer.entry else ()), of_prompt(prompt)
    unseen = [essay for essay in essays if text_hash(essay.text) not in seen]
    if not unseen:
        raise InputError(
            f"The model was fitted on every one of these essays{where}. Audit it on essays that it has not seen."
        )
    if len(unseen) < len(essays):
        run.note(f"Left out {len(essays) - len(unseen):,} essays that the model was fitted on{where}.", warn=False)
    return unseen
