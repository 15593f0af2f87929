"""`maplag audit`: agreement, bias, gaming and attacks, prompt by prompt."""

import random
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from advcommon.errors import InputError
from advcommon.models.references import ModelRef
from advcommon.runs import Run
from maplag.config import Config
from maplag.data.annotations import Annotations
from maplag.data.essays import Essay, by_prompt, of_prompt
from maplag.data.pooling import pooled, prompt_groups
from maplag.data.scale import scale_levels
from maplag.evaluation.audit import audit_agreement, with_gaming
from maplag.pipelines.audit_report import report_audit
from maplag.scorers.manifest import manifest_of, text_hash
from maplag.scorers.opening import open_scorer
from maplag.scorers.reading import rereading
from maplag.scorers.trained import Scores, TrainedScorer

if TYPE_CHECKING:
    from maplag.evaluation.attack import AttackPlan


def audit(
    run: Run,
    essays: Sequence[Essay],
    annotations: Annotations,
    refs: Sequence[ModelRef],
    sources: Sequence[str],
    plan: "AttackPlan | None",
    config: Config,
) -> None:
    """`refs` has the scorer and its baseline, where they are models. Machine columns take the places that are left."""
    audits, originals = {}, [essay for essay in essays if essay.score is not None and not essay.source_id]
    for prompt, group in _groups(run, originals, refs, config).items():
        scorers = [open_scorer(ref, prompt, config, sources) for ref in refs]
        unseen = _unseen(run, _machine_scored(run, group, annotations, prompt), scorers, prompt)
        texts, prompts = [essay.text for essay in unseen], [essay.prompt for essay in unseen]
        levels = scale_levels(
            config.scale, [*(e.scored for e in group), *(level for s in scorers for level in s.levels)]
        )
        with rereading(texts):
            with run.stage("agreement"):
                machines = [scorer.score(texts, config.lower_flagged, prompts) for scorer in scorers]
                given = (np.array([scores[essay.place] for essay in unseen]) for scores in annotations.machines)
                in_file = [Scores(each, each, each, [[] for _ in each]) for each in given]
                machines = machines + in_file if config.scorer else in_file + machines
                audits[prompt] = audit_agreement(unseen, machines, levels, annotations, config)
            if config.scorer and (
                sample := random.Random(config.seed).sample(unseen, min(len(unseen), config.audit.essays))
            ):
                attacks = plan and plan.prepare(sample, plan.untargeted.fit(group, group, run), group, group, run)
                with run.stage("attack"):
                    attacked = attacks.attacked(scorers[0]) if attacks else {}
                with run.stage("gaming"):
                    audits[prompt] = with_gaming(audits[prompt], sample, scorers[0], attacked, config)
    report_audit(run, audits)


def _groups(run: Run, essays: list[Essay], refs: Sequence[ModelRef], config: Config) -> dict[str, list[Essay]]:
    """A model folder was trained prompt by prompt or pooled, and is audited the same way."""
    manifests = [manifest_of(ref.name) for ref in refs if not ref.is_function]
    if not manifests:
        return prompt_groups(run, essays, config)
    together = config.pool is not False and all(manifest.pooled for manifest in manifests)
    return {"": pooled(essays)} if together else by_prompt(essays)


def _machine_scored(run: Run, essays: list[Essay], annotations: Annotations, prompt: str) -> list[Essay]:
    kept = [essay for essay in essays if all(scores[essay.place] is not None for scores in annotations.machines)]
    if not kept:
        raise InputError(f"No essay has both a human and a machine score{of_prompt(prompt)}. Check --machine-column.")
    if len(kept) < len(essays):
        run.note(f"Left out {len(essays) - len(kept):,} essays that have no machine score{of_prompt(prompt)}.")
    return kept


def _unseen(run: Run, essays: list[Essay], scorers: Sequence[TrainedScorer], prompt: str) -> list[Essay]:
    """Return the essays that no model was fitted on. Agreement on the others would flatter it."""
    seen, where = {each for scorer in scorers if scorer.entry for each in scorer.entry.seen}, of_prompt(prompt)
    unseen = [essay for essay in essays if text_hash(essay.text) not in seen]
    if not unseen:
        raise InputError(
            f"The model was fitted on every one of these essays{where}. Audit it on essays that it has not seen."
        )
    if len(unseen) < len(essays):
        run.note(f"Left out {len(essays) - len(unseen):,} essays that the model was fitted on{where}.", warn=False)
    return unseen
