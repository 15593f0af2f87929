"""`maplag train`: one scorer per prompt or one for all, split and selected as in 5.2.1."""

from collections.abc import Iterator, Sequence

import numpy as np

from advcommon.models.device import choose_runtime
from advcommon.models.references import folder_ref
from advcommon.records import Row
from advcommon.runs import Run
from maplag.config import Config
from maplag.data.essays import Essay, of_prompt, trait_names
from maplag.data.pooling import prompt_groups
from maplag.data.splits import split_essays
from maplag.evaluation.agreement import agreement, coverage, qwk_interval
from maplag.pipelines.train_report import note_weaknesses, report_training
from maplag.scorers.fitting import Trainer
from maplag.scorers.reading import rereading
from maplag.scorers.store import assemble, open_folder
from maplag.scorers.trained import TrainedScorer

REMEMBERED = ("id", "text", "score", "prompt")


def train(run: Run, essays: Sequence[Essay], trainer: Trainer, config: Config) -> None:
    runtime, folders, rows, placed, curves = choose_runtime(config), {}, list[Row](), list[Row](), {}
    for prompt, group in prompt_groups(run, essays, config).items():
        all_seen = any(
            edit.get("fitted_on") == "all" for essay in group if essay.source_id for edit in essay.row["edits"]
        )
        parts = split_essays(group, config.seed, hold_out=config.hold_out and not all_seen)
        test = [] if all_seen else [essay for essay in parts["test"] if not essay.source_id]
        with rereading([essay.text for essay in group if not essay.source_id]):
            with run.stage("fit"):
                folders[prompt] = trainer.fit(parts["train"], parts["dev"], runtime)
            with run.stage("test"):
                scorer = open_folder(folder_ref(folders[prompt]), "", runtime)
                own = {"prompt": prompt or "all", "train": len(parts["train"])}
                rows += [own | row for row in _results(scorer, test, trait_names(group[0]), config)]
        assert scorer.entry
        note_weaknesses(run, scorer.entry, prompt)
        if all_seen:
            run.note("No test figure: the rewrites were fitted on every essay. For one, augment with a split column.")
        placed += [
            {"id": e.row[e.roles["id"]], "prompt": e.prompt or None, "split": part}
            for part in parts
            for e in parts[part]
        ]
        curves[of_prompt(prompt)] = scorer.entry.details["review"]
        # A prompt's name is the user's data, so its number stands for it in MLflow.
        history = scorer.entry.details.get("history", {})
        run.curves |= {f"{name}.{len(folders)}": curve for name, curve in history.items()}
    assemble(folders, {role: column for role, column in essays[0].roles.items() if role in REMEMBERED}, run.scratch)
    report_training(run, rows, placed, curves)


def _results(scorer: TrainedScorer, test: Sequence[Essay], traits: Sequence[str], config: Config) -> Iterator[Row]:
    """Yield each trait's figures."""
    assert scorer.entry
    details, found = scorer.entry.details, None
    if test:
        found = scorer.score([essay.text for essay in test], config.lower_flagged, [essay.prompt for essay in test])
    for index, trait in enumerate(traits):
        row = {"trait": trait, "validation_qwk": details["validation_qwks"][index]}
        row |= {"new_prompt_qwk": details["new_prompt_qwks"][index]} if "new_prompt_qwks" in details else {}
        if found:
            human, own = (
                np.array([(essay.scored, *essay.traits)[index] for essay in test]),
                found.traits.get(trait, found),
            )
            figures = agreement(human, own.unrounded, own.predictions) | qwk_interval(
                human, own.predictions, config.seed
            )
            assert own.interval
            figures["coverage"] = coverage(human, own.interval)
            names = ("qwk", "qwk_low", "qwk_high", "exact", "macro_error", "coverage")
            row |= {"test": len(test)} | {f"test_{name}": figures[name] for name in names}
        yield row
