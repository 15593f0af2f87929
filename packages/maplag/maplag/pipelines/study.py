"""`maplag study`: the paper's experiment (sections 5 and 6), split first, with a copies-only control."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from advcommon.errors import InputError
from advcommon.models.device import choose_runtime
from advcommon.models.references import folder_ref
from advcommon.records import Row, Table
from advcommon.runs import Run
from advcommon.tables import columns
from advcommon.text import words
from maplag.config import Config
from maplag.data.essays import Essay
from maplag.data.pooling import prompt_groups
from maplag.data.scale import fit_stretch
from maplag.data.splits import split_essays
from maplag.evaluation.attack import AttackPlan, Attacks
from maplag.evaluation.study_figures import Trial, cells
from maplag.pipelines.study_report import KEY, report_study
from maplag.rewriting.selection import Rewrite, rewrite
from maplag.scorers import SCORERS
from maplag.scorers.fitting import Trainer
from maplag.scorers.reading import rereading
from maplag.scorers.store import open_folder


def study(run: Run, essays: Sequence[Essay], folds: Table | None, config: Config) -> None:
    rows: list[Row] = []
    prompts = prompt_groups(run, [essay for essay in essays if not essay.source_id], config)
    for number, (prompt, group) in enumerate(prompts.items(), 1):
        trials = defaultdict(list)
        with rereading([essay.text for essay in group]):
            for parts in _folds(run, group, folds, config):
                for key, trial in _trials(run, group, parts, config):
                    trials[key].append(trial)
        for key, found in trials.items():
            figures = cells(found, config.seed)
            run.child(dict(zip(("prompt_number", *KEY[1:]), (number, *key), strict=True)), figures)
            rows.append(dict(zip(KEY, (prompt or "all", *key), strict=True)) | figures)
    report_study(run, rows)


def _folds(run: Run, essays: list[Essay], folds: Table | None, config: Config) -> Iterator[dict[str, list[Essay]]]:
    """Yield each fold's parts. An essay is tested once, or pooling the folds would make intervals too narrow."""
    tested = set[str]()
    for fold in config.study.folds:
        parts = split_essays(_in_fold(essays, folds, fold), config.seed, fold)
        if not parts["test"]:
            raise InputError(
                f"Prompt '{essays[0].prompt}' has no test rows. Mark some as test, or drop the split column."
            )
        parts |= {"train": parts["train"][: config.study.training_essays]}
        if config.study.training_essays:  # dev rows would join them
            parts |= {"dev": parts["dev"][: config.study.training_essays // 3 * _needs_dev(config)]}
        if fresh := [essay for essay in parts["test"] if essay.id not in tested]:
            tested.update(essay.id for essay in fresh)
            yield parts | {"test": fresh}
        else:
            run.note(f"Fold {fold} has the same test rows as an earlier one, and is left out.")
    run.counts["test_essays"] = run.counts.get("test_essays", 0) + len(tested)


def _needs_dev(config: Config) -> bool:
    return any(SCORERS[name].needs_dev for name in config.study.models)


def _trials(
    run: Run, essays: list[Essay], parts: dict[str, list[Essay]], config: Config
) -> Iterator[tuple[tuple[str, float | None, float | None], Trial]]:
    """One fold's trials. Rewrites come from fixed shards, so every size and model reuses the same generation."""
    train, test = parts["train"], parts["test"]
    if not config.study.settings:
        yield from (
            ((name, None, None), _trial(run, name, {"clean": train}, parts, [], None, config))
            for name in config.study.models
        )
    for ratio, size in config.study.settings:
        plan = AttackPlan.from_config(config.model_copy(update={"ratio": ratio}))
        rewriter, chosen = plan.untargeted.fit(train, essays, run), test[: config.study.attacked_essays]
        afresh = plan.prepare(chosen, rewriter, train, essays, run) if chosen else None
        with run.stage("rewrite"):
            taken = {essay.text for essay in essays}
            added, attacks = (
                rewrite(part, round(size * len(part)), rewriter, config.per_source, taken).made
                for part in (train, test)
            )
        rewrites = [
            replace(new.source, id=f"{new.source.id}-r{index}", source_id=new.source.id, text=new.text)
            for index, new in enumerate(added)
        ]
        copies = [replace(essay, text=new.source.text) for essay, new in zip(rewrites, added, strict=True)]
        sets = {"clean": train, "augmented": train + rewrites, "copies": train + copies}
        sets |= {"weighted": train + copies} if config.consistency else {}
        for name in config.study.models:
            yield (name, ratio, size), _trial(run, name, sets, parts, attacks, afresh, config)


def _trial(
    run: Run,
    name: str,
    sets: Mapping[str, list[Essay]],
    parts: Mapping[str, list[Essay]],
    attacks: Sequence[Rewrite],
    afresh: Attacks | None,
    config: Config,
) -> Trial:
    test, runtime = parts["test"], choose_runtime(config)
    levels = sorted({essay.scored for essay in parts["train"] + parts["dev"]})
    raw, shifts = defaultdict(list), defaultdict(list)
    for trained, rows in sets.items():
        changes = {"consistency": 0} if trained == "weighted" else {}  # or a copy would add nothing
        for seed in config.study.seeds:
            with run.stage(f"fit_{name}"):
                trainer = Trainer.from_config(name, config.model_copy(update=changes | {"seed": seed}))
                scorer = open_folder(folder_ref(trainer.fit(rows, parts["dev"], runtime)), "", runtime)
                raw[trained].append(
                    np.concatenate([scorer.raw([each.text for each in part]) for part in (test, attacks)])
                )
            if afresh:
                with run.stage("attack"):
                    for kind, shift in afresh.shifts(scorer).items():
                        shifts[f"{trained}_{kind}_shift"].append(shift / (levels[-1] - levels[0]))
    index = {essay.id: position for position, essay in enumerate(test)}
    return Trial(
        np.array([essay.scored for essay in test]),
        np.array([index[new.source.id] for new in attacks], int),
        levels,
        {trained: np.array(each) for trained, each in raw.items()},
        _length_only(parts["train"], test),
        {column: float(np.mean(each)) for column, each in shifts.items()},
    )


def _length_only(train: Sequence[Essay], test: Sequence[Essay]) -> np.ndarray:
    """A line through the root of the word count."""
    known, unknown = (np.sqrt([len(words(essay.text)) for essay in part]) for part in (train, test))
    scores = np.array([essay.scored for essay in train])
    line = np.polynomial.Polynomial.fit(known, scores, 1)
    slope, offset = fit_stretch(line(known), scores)
    return slope * line(unknown) + offset


def _in_fold(essays: Sequence[Essay], folds: Table | None, fold: int) -> Sequence[Essay]:
    if folds is None:
        return essays
    parts = columns.splits(folds, columns.named(folds, f"fold_{fold}", "study.folds_file"))
    where = dict(zip(columns.ids(folds, columns.require(folds, "id")), parts, strict=True))
    if missing := [essay.id for essay in essays if essay.id not in where]:
        raise InputError(
            f"{folds.source} has no row for essay '{missing[0]}'. Add it, or leave `study.folds_file` empty."
        )
    return [replace(essay, split=where[essay.id]) for essay in essays]
