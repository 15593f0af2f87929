"""The commands as Python functions. Each checks its settings and its data before anything slow is imported."""

from collections.abc import Sequence
from os import PathLike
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
from maplag.data.scale import Scale
from maplag.data.source_texts import read_source_texts
from maplag.scorers.manifest import find_scorer, manifest_of

COLUMNS = ("score_column", "prompt_column", "prompt")
Files = str | PathLike[str] | Sequence[str] | None


class EssayOptions(Options, total=False):
    score_column: str | Sequence[str] | None
    prompt_column: str | None
    prompt: str | int | Sequence[str | int] | None


def augment(
    data: Data = None,
    *,
    ratio: float | None = None,
    size: float | None = None,
    rewriter: Model | None = None,
    pool: bool | None = None,
    **options: Unpack[EssayOptions],
) -> Result:
    """Add `size` label-preserving rewrites per essay, each changing `ratio` of some sentences' words."""
    config, given = _load(
        data, {**options, "ratio": ratio, "size": size, "rewriter": model_name(rewriter), "pool": pool}
    )
    for table in given.tables:
        if clash := {"source_id", "edits"} & set(table.columns):
            raise InputError(f"{table.source} already has a '{min(clash)}' column. Pass the originals, or rename it.")
    from maplag.pipelines import augment
    from maplag.rewriting.rewriter import RewritingPlan

    plan = RewritingPlan.from_config(config)
    uses = (*COLUMNS, *plan.uses, "size", "per_source", "rater_columns", "pool")
    with runs.start("maplag augment", config, uses, given.tables, models_of(plan), given.notes) as run:
        augment.augment(run, given.essays, plan, config)
    return run.result


def train(
    data: Data = None,
    *,
    model: str | None = None,
    pool: bool | None = None,
    scale: Scale | None = None,
    **options: Unpack[EssayOptions],
) -> Result:
    """Train a scorer of each `score_column`, for each prompt or for all as one. The result's folder is the model."""
    config, given = _load(data, {**options, "model": model, "pool": pool, "scale": scale}, traits=True)
    from maplag.scorers.fitting import Trainer

    trainer = Trainer.from_config(config.model, config)
    uses = (*COLUMNS, "model", "pool", "hold_out", "lower_flagged", *trainer.uses)
    with runs.start("maplag train", config, uses, given.tables, models_of(trainer), given.notes) as run:
        from maplag.pipelines import train

        train.train(run, given.essays, trainer, config)
    return run.result


def score(
    model: Model | None = None,
    data: Data = None,
    *,
    review_share: float | None = None,
    source_text: Files = None,
    **options: Unpack[EssayOptions],
) -> Result:
    """Score essays with a model folder or a function, and mark those that a person should read."""
    flags = {"scorer": model_name(model), "review_share": review_share, "source_text": source_text}
    config, given = _load(data, {**options, **flags}, scored=False)
    scorer, prompts = find_scorer(config.scorer, given.essays), read_source_texts(config)
    uses = (*COLUMNS, *flags, "lower_flagged")
    with runs.start("maplag score", config, uses, given.tables + prompts, {"scorer": scorer}, given.notes) as run:
        from maplag.pipelines import score

        score.score(run, given.essays, scorer, [table.rows[0]["text"] for table in prompts], config)
    return run.result


def explain(model: Model | None = None, data: Data = None, **options: Unpack[EssayOptions]) -> Result:
    """Say which sentences and which plain features raised or lowered each essay's score."""
    config, given = _load(data, {**options, "scorer": model_name(model)}, scored=False)
    scorer, uses = find_scorer(config.scorer, given.essays), (*COLUMNS, "scorer", "lower_flagged")
    with runs.start("maplag explain", config, uses, given.tables, {"scorer": scorer}, given.notes) as run:
        from maplag.pipelines import explain

        explain.explain(run, given.essays, scorer, config)
    return run.result


def audit(
    model: Model | None = None,
    data: Data = None,
    *,
    machine_column: str | Sequence[str] | None = None,
    baseline: Model | None = None,
    rater_columns: Sequence[str] | None = None,
    group_column: str | Sequence[str] | None = None,
    rewriter: Model | None = None,
    pool: bool | None = None,
    scale: Scale | None = None,
    source_text: Files = None,
    **options: Unpack[EssayOptions],
) -> Result:
    """Check a scorer's agreement with raters, its bias, and how far gaming and rewrites move it."""
    flags = {
        "scorer": model_name(model),
        "machine_column": machine_column,
        "baseline": model_name(baseline),
        "rater_columns": rater_columns,
        "group_column": group_column,
        "rewriter": model_name(rewriter),
        "pool": pool,
        "scale": scale,
        "source_text": source_text,
    }
    config, given = _load(data, {**options, **flags})
    names = {role: name for role, name in {"scorer": config.scorer, "baseline": config.baseline}.items() if name}
    if not (config.scorer or config.machine_column) or len(names) + len(config.machine_column) > 2:
        raise InputError(
            "Name the scorer: a folder from `maplag train`, python:module:function, or a --machine-column. "
            "One more of these may be its baseline."
        )
    annotations, prompts, plan = read_annotations(given, config), read_source_texts(config), None
    scorers = {role: find_scorer(name, given.essays) for role, name in names.items()}
    if config.scorer and config.audit.queries and config.audit.essays:
        from maplag.evaluation.attack import AttackPlan

        plan = AttackPlan.from_config(config)
    models = scorers | models_of(plan and plan.untargeted)
    uses = (*COLUMNS, *flags, "audit", "lower_flagged", *(plan.untargeted.uses if plan else ()))
    with runs.start("maplag audit", config, uses, given.tables + prompts, models, given.notes) as run:
        from maplag.pipelines import audit

        texts = [table.rows[0]["text"] for table in prompts]
        audit.audit(run, given.essays, annotations, [*scorers.values()], texts, plan, config)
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
    uses = (*COLUMNS, "per_source", "audit", "study", "pool", *(name for part in parts for name in part.uses))
    with runs.start("maplag study", config, uses, given.tables + folds, models, given.notes) as run:
        from maplag.pipelines import study

        study.study(run, given.essays, folds[0] if folds else None, config)
    return run.result


def _load(data: Data, options: dict[str, Any], scored: bool = True, traits: bool = False) -> tuple[Config, EssaySet]:
    given = sources(data)
    config = resolve(Config, "maplag", options | {"data": tuple(map(source_name, given))})
    if len(config.score_column) > 1 and not traits:
        raise InputError("Only `maplag train` takes several score columns. Pass one --score-column.")
    return config, load_essays(given or config.data, config, scored, manifest_of(config.scorer).columns)
