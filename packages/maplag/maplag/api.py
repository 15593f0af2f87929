"""The commands as Python functions. Each checks its settings and its data before anything slow is imported."""

from collections.abc import Sequence
from typing import Any, Unpack

from advcommon import runs
from advcommon.config import Options, resolve
from advcommon.errors import InputError
from advcommon.models.references import Model, model_name
from advcommon.parts import models_of
from advcommon.records import Result
from advcommon.tables.read import Data, read_table, source_name, sources
from maplag.config import Config
from maplag.data.annotations import read_annotations
from maplag.data.essays import EssaySet, load_essays
from maplag.scorers.manifest import find_scorer

COLUMNS = ("score_column", "prompt_column", "prompt")


class EssayOptions(Options, total=False):
    score_column: str | None
    prompt_column: str | None
    prompt: str | int | Sequence[str | int] | None


def augment(
    data: Data = None,
    *,
    ratio: float | None = None,
    size: float | None = None,
    rewriter: str | None = None,
    **options: Unpack[EssayOptions],
) -> Result:
    """Add `size` label-preserving rewrites per essay, each changing `ratio` of some sentences' words."""
    config, given = _load(data, {**options, "ratio": ratio, "size": size, "rewriter": rewriter})
    for table in given.tables:
        if clash := {"source_id", "edits"} & set(table.columns):
            raise InputError(f"{table.source} already has a '{min(clash)}' column. Pass the originals, or rename it.")
    from maplag.pipelines import augment
    from maplag.rewriting.rewriter import RewritingPlan

    plan = RewritingPlan.from_config(config)
    uses = (*COLUMNS, *plan.uses, "size", "per_source", "rater_columns")
    with runs.start("maplag augment", config, uses, given.tables, models_of(plan), given.notes) as run:
        augment.augment(run, given.essays, plan, config)
    return run.result


def train(data: Data = None, *, model: str | None = None, **options: Unpack[EssayOptions]) -> Result:
    """Train one scorer per prompt. The result's folder is the model."""
    config, given = _load(data, {**options, "model": model})
    from maplag.scorers.fitting import Trainer

    trainer = Trainer.from_config(config.model, config)
    uses = (*COLUMNS, "model", "hold_out", "lower_flagged", *trainer.uses)
    with runs.start("maplag train", config, uses, given.tables, models_of(trainer), given.notes) as run:
        from maplag.pipelines import train

        train.train(run, given.essays, trainer, config)
    return run.result


def score(model: Model | None = None, data: Data = None, **options: Unpack[EssayOptions]) -> Result:
    """Score essays with a model folder or a function."""
    config, given = _load(data, {**options, "scorer": model_name(model)}, scored=False)
    scorer = find_scorer(config.scorer, given.essays)
    with runs.start(
        "maplag score", config, (*COLUMNS, "scorer", "lower_flagged"), given.tables, {"scorer": scorer}, given.notes
    ) as run:
        from maplag.pipelines import score

        score.score(run, given.essays, scorer, config)
    return run.result


def audit(
    model: Model | None = None,
    data: Data = None,
    *,
    rater_columns: Sequence[str] | None = None,
    group_column: str | Sequence[str] | None = None,
    rewriter: str | None = None,
    **options: Unpack[EssayOptions],
) -> Result:
    """Check a scorer's agreement with raters, its bias, and how far gaming and rewrites move it."""
    flags = {
        "scorer": model_name(model),
        "rater_columns": rater_columns,
        "group_column": group_column,
        "rewriter": rewriter,
    }
    config, given = _load(data, {**options, **flags})
    annotations = read_annotations(given, config)
    scorer, plan = find_scorer(config.scorer, given.essays), None
    if config.audit.queries and config.audit.essays:
        from maplag.evaluation.attack import AttackPlan

        plan = AttackPlan.from_config(config)
    models = {"scorer": scorer} | models_of(plan and plan.untargeted)
    uses = (*COLUMNS, *flags, "audit", "lower_flagged", *(plan.untargeted.uses if plan else ()))
    with runs.start("maplag audit", config, uses, given.tables, models, given.notes) as run:
        from maplag.pipelines import audit

        audit.audit(run, given.essays, annotations, scorer, plan, config)
    return run.result


def study(data: Data = None, *, rewriter: str | None = None, **options: Unpack[EssayOptions]) -> Result:
    """The paper's experiment, with the controls that it lacks, over the grid in the `study` settings."""
    config, given = _load(data, {**options, "rewriter": rewriter})
    folds = [read_table(config.study.folds_file, ["fold_0"])] if config.study.folds_file else []
    from maplag.rewriting.rewriter import RewritingPlan
    from maplag.scorers.fitting import Trainer

    parts: list[Trainer | RewritingPlan] = [Trainer.from_config(name, config) for name in config.study.models]
    parts += [RewritingPlan.from_config(config)] if config.study.settings else []
    models = models_of(tuple(parts), "part")
    uses = (*COLUMNS, "per_source", "audit", "study", *(name for part in parts for name in part.uses))
    with runs.start("maplag study", config, uses, given.tables + folds, models, given.notes) as run:
        from maplag.pipelines import study

        study.study(run, given.essays, folds[0] if folds else None, config)
    return run.result


def _load(data: Data, options: dict[str, Any], scored: bool = True) -> tuple[Config, EssaySet]:
    given = sources(data)
    config = resolve(Config, "maplag", options | {"data": tuple(map(source_name, given))})
    return config, load_essays(given or config.data, config, scored)
