"""The commands as Python functions. Each checks its settings, data and models before anything slow is imported."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

from advcommon import runs
from advcommon.config import Options, resolve, split_assignment
from advcommon.errors import GateFailed, InputError
from advcommon.models.references import Model, ModelRef, find_model, model_name
from advcommon.models.vectors import find_vectors
from advcommon.records import Result
from advcommon.tables import columns
from advcommon.tables.read import Data, read_table, source_name, sources
from natadv.config import Config
from natadv.datasets import NLI, Dataset, load_dataset

READING = ("pair_column", "label_column", "unlabelled", "files")
TARGET = (*READING, "target", "label_map", "harmless_label")
VERIFYING = (*TARGET, "judge", "judging", "checks")
SUITE_GROUPS = ("functionality", "target_ident")


class TaskOptions(Options, total=False):
    target: Model | None
    label_map: Mapping[str, str] | Sequence[str] | None
    pair_column: str | None
    label_column: str | None


def explain(
    data: Data = None, *, attribution: Literal["ig", "lime"] | None = None, **options: Unpack[TaskOptions]
) -> Result:
    """Weigh each word of each text by its part in the target's prediction."""
    config, given = _settings({**options, "attribution": attribution}, data=data)
    dataset = load_dataset(given["data"], config, labelled=False)
    target = _target(config, dataset, gradients="--attribution ig" if config.attribution == "ig" else None)
    uses = (*TARGET, "attribution", "explain")
    with runs.start("natadv explain", config, uses, dataset.tables, {"target": target}, dataset.notes) as run:
        from natadv.pipelines import explain

        explain.explain(run, dataset, run.models["target"], config)
    return run.result


def generate(
    data: Data = None,
    *,
    count: int | None = None,
    method: Literal["natadv", "textfooler", "hotflip"] | None = None,
    attribution: Literal["ig", "lime"] | None = None,
    judge: Model | Sequence[Model] | None = None,
    **options: Unpack[TaskOptions],
) -> Result:
    """Make `count` candidates that the target may get wrong, and confirm those that it does."""
    config, given = _settings(
        {**options, "count": count, "method": method, "attribution": attribution, "judge": judge}, data=data
    )
    dataset = load_dataset(given["data"], config)
    gradients = {"natadv": "--attribution ig" if config.attribution == "ig" else None, "hotflip": "--method hotflip"}
    models = {"target": _target(config, dataset, gradients.get(config.method))} | _verifying_models(config, dataset)
    if config.method == "natadv":
        models["generator"] = find_model(config.generator.model)
    else:
        models["similarity"] = find_model(config.attack.similarity_model)
    if config.method == "textfooler":
        vectors = config.attack.vectors
        models["substitutes"] = find_vectors(vectors) if vectors else find_model(config.attack.masked_model)
    generating = ("attribution", "explain", "generator", "decoding", "relearn_after")
    own = generating if config.method == "natadv" else ("attack",)
    uses = (*VERIFYING, "count", "method", "probe", *own)
    with runs.start("natadv generate", config, uses, dataset.tables, models, dataset.notes) as run:
        from natadv.pipelines import generate

        generate.generate(run, dataset, run.models, config)
    return run.result


def verify(
    data: Data = None,
    *,
    calibration: Data = None,
    judge: Model | Sequence[Model] | None = None,
    **options: Unpack[TaskOptions],
) -> Result:
    """Confirm or reject candidates from any source, with a judge calibrated on labelled rows."""
    config, given = _settings({**options, "judge": judge}, data=data, calibration=calibration)
    if given["data"] and not given["calibration"]:
        raise InputError("verify needs labelled rows to calibrate its judge on. Pass --calibration FILE.")
    candidates = _load_ours(given["data"], config, labelled=False)
    labelled = load_dataset(given["calibration"], config)
    _check_same_kind(candidates, labelled)
    models = {"target": _target(config, labelled)} | _verifying_models(config, labelled)
    tables, notes = candidates.tables + labelled.tables, candidates.notes + labelled.notes
    with runs.start("natadv verify", config, (*VERIFYING, "calibration"), tables, models, notes) as run:
        from natadv.pipelines import verify

        verify.verify(run, candidates, labelled, run.models, config)
    return run.result


def evaluate(
    data: Data = None,
    *,
    fail_under: float | None = None,
    group_column: str | Sequence[str] | None = None,
    **options: Unpack[TaskOptions],
) -> Result:
    """Score the target on labelled rows. With `fail_under`, a lower accuracy raises `GateFailed`."""
    config, given = _settings({**options, "fail_under": fail_under, "group_column": group_column}, data=data)
    dataset = _load_ours(given["data"], config)
    groups = [columns.named(dataset.tables[0], name, "--group-column") for name in config.group_column]
    groups = list(dict.fromkeys(groups)) or [name for name in SUITE_GROUPS if name in dataset.tables[0].columns]
    target, uses = _target(config, dataset), (*TARGET, "fail_under", "group_column")
    with runs.start("natadv evaluate", config, uses, dataset.tables, {"target": target}, dataset.notes) as run:
        from natadv.pipelines import evaluate

        evaluate.evaluate(run, dataset, groups, run.models["target"], config)
    if not run.counts.get("passed", True):
        raise GateFailed(run.result)
    return run.result


def harden(data: Data = None, *, replay: Data = None, test: Data = None, **options: Unpack[TaskOptions]) -> Result:
    """Fine-tune the target on failures. The result's folder loads with `from_pretrained`."""
    config, given = _settings(dict(options), data=data, replay=replay, test=test)
    failures = _load_ours(given["data"], config)
    if given["data"] and not given["replay"] and config.hardening.replay:
        raise InputError(
            "Tuned on failures alone, a model learns the reverse of its old rule and gets worse elsewhere. "
            "Pass --replay FILE, with ordinary labelled rows such as those that the failures were found from."
        )
    replayed = load_dataset(given["replay"], config) if given["replay"] or not given["data"] else None
    held_out = load_dataset(given["test"], config) if given["test"] else None
    datasets = [dataset for dataset in (failures, replayed, held_out) if dataset]
    _check_same_kind(*datasets)
    target = _target(config, failures, gradients="harden")
    tables = [t for dataset in datasets for t in dataset.tables]
    notes = [n for dataset in datasets for n in dataset.notes]
    with runs.start(
        "natadv harden", config, (*TARGET, "replay", "test", "hardening"), tables, {"target": target}, notes
    ) as run:
        from natadv.pipelines import harden

        harden.harden(run, failures, replayed, held_out, target, config)
    return run.result


def review_export(data: Data = None, **options: Unpack[TaskOptions]) -> Result:
    """Write the candidates as a shuffled workbook that hides their method and every model's opinion."""
    config, given = _settings(dict(options), data=data)
    candidates = _load_ours(given["data"], config, labelled=False)
    with runs.start(
        "natadv review export", config, (*READING, "review"), candidates.tables, {}, candidates.notes
    ) as run:
        from natadv.pipelines import review

        review.export(run, candidates, config)
    return run.result


def review_import(data: Data = None, *, workbooks: Data = None, **options: Unpack[TaskOptions]) -> Result:
    """Merge filled-in workbooks, one per reviewer, into the candidates that were exported."""
    config, given = _settings(dict(options), data=data, workbooks=workbooks)
    if not given["workbooks"]:
        raise InputError("review import needs at least one filled-in workbook. Name it after the command.")
    candidates = _load_ours(given["data"], config, labelled=False)
    books = [read_table(source, ["item", "natural"]) for source in given["workbooks"]]
    uses = (*READING, "review", "workbooks")
    with runs.start("natadv review import", config, uses, candidates.tables + books, {}, candidates.notes) as run:
        from natadv.pipelines import review

        review.import_reviews(run, candidates, books, config)
    return run.result


def _settings(options: dict[str, Any], **inputs: Data) -> tuple[Config, dict[str, Sequence[Any]]]:
    """The resolved settings, and each input's sources: those passed in, or else those that the settings name."""
    given = {name: sources(data) for name, data in inputs.items()}
    options |= {name: tuple(map(source_name, found)) for name, found in given.items()}
    judges = options.get("judge") or ()
    options["judge"] = tuple(map(model_name, judges if isinstance(judges, list | tuple) else [judges]))
    options["target"] = model_name(options.get("target"))
    pairs = options.get("label_map") or {}
    if not isinstance(pairs, Mapping):
        pairs = dict(
            split_assignment(pair, "--label-map", "DATA_LABEL=MODEL_LABEL")
            for pair in ([pairs] if isinstance(pairs, str) else pairs)
        )
    config = resolve(Config, "natadv", options | {"label_map": {str(k): str(v) for k, v in pairs.items()}})
    return config, {name: found or getattr(config, name) for name, found in given.items()}


def _load_ours(found: Sequence[Any], config: Config, labelled: bool = True) -> Dataset:
    return load_dataset(found, config, labelled, sample="candidates")


def _check_same_kind(*datasets: Dataset) -> None:
    if odd := [dataset for dataset in datasets if dataset.pairs != datasets[0].pairs]:
        raise InputError(
            f"One of {datasets[0].source} and {odd[0].source} holds pairs and the other does not. Pass one kind."
        )


def _target(config: Config, dataset: Dataset, gradients: str | None = None) -> ModelRef:
    """`gradients` names what needs them, if anything does."""
    if config.target is None:
        raise InputError("Name the model to test with --target: a hub name, a folder or python:module:function.")
    target = find_model(config.target, dataset.texts)
    if gradients and target.is_function:
        raise InputError(
            f"{gradients} needs gradients, and the function {target.name} has none. "
            "Pass the model's folder as --target; a function works with LIME, TextFooler, verify and evaluate."
        )
    return target


def _verifying_models(config: Config, dataset: Dataset) -> dict[str, ModelRef]:
    """Pairs are judged by NLI models unless their labels have names of their own. Otherwise a judge is fitted."""
    labels = {str(config.label_map.get(str(e.label), e.label)).casefold() for e in dataset.labelled}
    usual = [name for name in config.judging.pair_judges if name != config.target]
    names = config.judge or (usual if dataset.pairs and labels <= set(NLI.values()) else ())
    models = {f"judge_{at}": find_model(name, dataset.texts) for at, name in enumerate(names, 1)}
    models = models or {"encoder": find_model(config.judging.encoder)}
    if config.judging.use_filter:
        models["filter"] = find_model(config.judging.filter.model)
    return models | {"fluency": find_model(config.checks.fluency_model)}
