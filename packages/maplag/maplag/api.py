"""The commands as Python functions. Each checks its settings, data and models before anything slow is imported."""

from collections.abc import Sequence
from typing import Any, Unpack

from advcommon import runs
from advcommon.config import Options, resolve
from advcommon.errors import InputError
from advcommon.models.references import Model, ModelRef, find_model, model_name
from advcommon.parts import models_of
from advcommon.records import Result
from advcommon.tables.read import Data, read_table, source_name, sources
from maplag.annotations import read_annotations
from maplag.config import Config
from maplag.essays import EssaySet, load_essays
from maplag.scorers.manifest import find_scorer

COLUMNS = ("score_column", "prompt_column", "prompt")
REWRITING = ("ratio", "sentences", "phrases", "infill", "guards", "filter")


class EssayOptions(Options, total=False):
    score_column: str | None
    prompt_column: str | None
    prompt: str | int | Sequence[str | int] | None


def augment(
    data: Data = None, *, ratio: float | None = None, size: float | None = None, **options: Unpack[EssayOptions]
) -> Result:
    """Add `size` label-preserving rewrites per essay, each changing `ratio` of some sentences' words."""
    config, given = _load(data, {**options, "ratio": ratio, "size": size})
    for table in given.tables:
        if clash := {"source_id", "edits"} & set(table.columns):
            raise InputError(f"{table.source} already has a '{min(clash)}' column. Pass the originals, or rename it.")
    models = rewriting_models(config)
    uses = (*COLUMNS, *REWRITING, "size", "per_source", "rater_columns")
    with runs.start("maplag augment", config, uses, given.tables, models, given.notes) as run:
        from maplag.pipelines import augment

        augment.augment(run, given.essays, models, config)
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
    **options: Unpack[EssayOptions],
) -> Result:
    """Check a scorer's agreement with raters, its bias, and how far gaming and rewrites move it."""
    flags = {"scorer": model_name(model), "rater_columns": rater_columns, "group_column": group_column}
    config, given = _load(data, {**options, **flags})
    annotations = read_annotations(given, config)
    models = {"scorer": find_scorer(config.scorer, given.essays)}
    models |= rewriting_models(config) if config.audit.queries and config.audit.essays else {}
    uses = (*COLUMNS, *REWRITING, *flags, "audit", "lower_flagged")
    with runs.start("maplag audit", config, uses, given.tables, models, given.notes) as run:
        from maplag.pipelines import audit

        audit.audit(run, given.essays, annotations, models, config)
    return run.result


def study(data: Data = None, **options: Unpack[EssayOptions]) -> Result:
    """The paper's experiment, with the controls that it lacks, over the grid in the `study` settings."""
    config, given = _load(data, dict(options))
    folds = [read_table(config.study.folds_file, ["fold_0"])] if config.study.folds_file else []
    from maplag.scorers.fitting import Trainer

    trainers = [Trainer.from_config(name, config) for name in config.study.models]
    models = models_of({trainer.name: trainer for trainer in trainers})
    models |= rewriting_models(config) if config.study.settings else {}
    uses = (*COLUMNS, *REWRITING, "per_source", "audit", "study", *(name for each in trainers for name in each.uses))
    with runs.start("maplag study", config, uses, given.tables + folds, models, given.notes) as run:
        from maplag.pipelines import study

        study.study(run, given.essays, folds[0] if folds else None, models, config)
    return run.result


def rewriting_models(config: Config) -> dict[str, ModelRef]:
    names = {"sentences": config.sentences.model, "infill": config.infill.model, "filter": config.filter.model}
    if config.guards.enabled:
        roles = ("similarity", "entailment", "synonym", "fluency")
        names |= {role: getattr(config.guards, f"{role}_model") for role in roles}
    return {role: find_model(name) for role, name in names.items()}


def _load(data: Data, options: dict[str, Any], scored: bool = True) -> tuple[Config, EssaySet]:
    given = sources(data)
    config = resolve(Config, "maplag", options | {"data": tuple(map(source_name, given))})
    return config, load_essays(given or config.data, config, scored)
