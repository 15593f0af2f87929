"""The commands as Python functions. Each checks its settings and data before anything slow is imported."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

from advcommon import runs
from advcommon.chat import CHAT
from advcommon.config import Options, resolve, split_assignment
from advcommon.errors import GateFailed, InputError
from advcommon.models.references import Model, ModelRef, find_model, model_name
from advcommon.parts import models_of
from advcommon.records import Result
from advcommon.tables import columns
from advcommon.tables.read import Data, read_table, source_name, sources
from natadv.config import Config
from natadv.data.candidates import read_candidates
from natadv.data.datasets import check_same_kind, load_dataset
from natadv.data.examples import Dataset
from natadv.data.task import require_gradients
from natadv.generators import GENERATORS
from natadv.generators.choice import generator_name

READING = ("pair_column", "label_column", "unlabelled", "files")
TARGET = (*READING, "target", "label_map", "harmless_label")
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
    if config.attribution == "ig":
        require_gradients(config.target, "--attribution ig")
    target = _target(config, dataset)
    uses = _uses(config, "attribution", "explain")
    with runs.start("natadv explain", config, uses, dataset.tables, {"target": target}, dataset.notes) as run:
        from natadv.pipelines import explain

        explain.explain(run, dataset, target, config)
    return run.result


def generate(
    data: Data = None,
    *,
    count: int | None = None,
    method: str | None = None,
    generator: Model | None = None,
    attribution: Literal["ig", "lime"] | None = None,
    judge: Model | Sequence[Model] | None = None,
    **options: Unpack[TaskOptions],
) -> Result:
    """Make `count` candidates that the target may get wrong, and confirm those that it does."""
    config, given = _settings(
        {
            **options,
            "count": count,
            "method": method,
            "attribution": attribution,
            "judge": judge,
            "generator.kind": model_name(generator),
        },
        data=data,
    )
    dataset = load_dataset(given["data"], config, labelled=False)
    target = _target(config, dataset)
    maker = GENERATORS[generator_name(dataset, target, config)].from_config(config)
    from natadv.pipelines import generate
    from natadv.verification.verifier import VerifyingPlan

    plan = VerifyingPlan.from_config(dataset, target, config, generated=True)
    models = {"target": target} | models_of(plan) | models_of(maker, "generator")
    uses = _uses(config, "count", "method", *plan.uses, *maker.uses)
    with runs.start("natadv generate", config, uses, dataset.tables, models, dataset.notes) as run:
        generate.generate(run, dataset, target, maker, plan, config)
    return run.result


def verify(
    data: Data = None,
    *,
    calibration: Data = None,
    judge: Model | Sequence[Model] | None = None,
    **options: Unpack[TaskOptions],
) -> Result:
    """Find the failures among texts from any source. `calibration` rows, if any, fit and measure the judges."""
    config, given = _settings({**options, "judge": judge}, data=data, calibration=calibration)
    candidates = _load_ours(given["data"], config, labelled=False)
    labelled = load_dataset(given["calibration"], config) if given["calibration"] or not given["data"] else None
    datasets = [candidates, labelled] if labelled else [candidates]
    check_same_kind((dataset.source, dataset.examples) for dataset in datasets)
    target = _target(config, datasets[-1])
    from natadv.pipelines import verify
    from natadv.verification.verifier import VerifyingPlan

    found = read_candidates(candidates)
    generated = any(c.source_id or c.keys for c in found)
    plan = VerifyingPlan.from_config(labelled or candidates.without_labels(), target, config, generated)
    tables, notes = (
        [t for dataset in datasets for t in dataset.tables],
        [n for dataset in datasets for n in dataset.notes],
    )
    models, uses = {"target": target} | models_of(plan), _uses(config, "calibration", *plan.uses)
    with runs.start("natadv verify", config, uses, tables, models, notes) as run:
        verify.verify(run, candidates, found, labelled, target, plan, config)
    return run.result


def evaluate(
    data: Data = None,
    *,
    fail_under: float | None = None,
    baseline: Model | None = None,
    fail_if_worse: bool | None = None,
    group_column: str | Sequence[str] | None = None,
    **options: Unpack[TaskOptions],
) -> Result:
    """Score the target on labelled rows. A missed gate, `fail_under` or `fail_if_worse`, raises `GateFailed`."""
    flags = {
        "fail_under": fail_under,
        "baseline": model_name(baseline),
        "fail_if_worse": fail_if_worse,
        "group_column": group_column,
    }
    config, given = _settings({**options, **flags}, data=data)
    if config.fail_if_worse and not config.baseline:
        raise InputError("--fail-if-worse needs a model to compare with. Pass --baseline MODEL.")
    dataset = _load_ours(given["data"], config)
    groups = [columns.named(dataset.tables[0], name, "--group-column") for name in config.group_column]
    groups = list(dict.fromkeys(groups)) or [name for name in SUITE_GROUPS if name in dataset.tables[0].columns]
    target, uses = _target(config, dataset), _uses(config, *flags)
    models = {"target": target} | ({"baseline": find_model(config.baseline, dataset.texts)} if config.baseline else {})
    with runs.start("natadv evaluate", config, uses, dataset.tables, models, dataset.notes) as run:
        from natadv.pipelines import evaluate

        evaluate.evaluate(run, dataset, groups, target, models.get("baseline"), config)
    if not run.counts.get("passed", True):
        raise GateFailed(run.result)
    return run.result


def harden(data: Data = None, *, replay: Data = None, test: Data = None, **options: Unpack[TaskOptions]) -> Result:
    """Write the rows to tune on, and tune the target if it has weights. The result's folder is then the model."""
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
    check_same_kind((dataset.source, dataset.examples) for dataset in datasets)
    target = _target(config, failures)
    tables = [t for dataset in datasets for t in dataset.tables]
    notes = [n for dataset in datasets for n in dataset.notes]
    with runs.start(
        "natadv harden", config, _uses(config, "replay", "test", "hardening"), tables, {"target": target}, notes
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


def _uses(config: Config, *more: str) -> tuple[str, ...]:
    """Return the settings that a command reads. A chat model adds its own, and the labels' descriptions."""
    chats = any(
        str(name).startswith(CHAT)
        for name in (config.target, config.baseline, config.generator.kind, *config.judge, *config.judging.text_judges)
    )
    return (*TARGET, *more, *(("chat", "judging") if chats else ()))


def _load_ours(found: Sequence[Any], config: Config, labelled: bool = True) -> Dataset:
    return load_dataset(found, config, labelled, sample="candidates")


def _target(config: Config, dataset: Dataset) -> ModelRef:
    if config.target is None:
        raise InputError("Name the model to test with --target: a hub name, a folder or python:module:function.")
    return find_model(config.target, dataset.texts)
