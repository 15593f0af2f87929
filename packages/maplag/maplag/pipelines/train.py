"""`maplag train`: one scorer per prompt, split and selected as in 5.2.1."""

from collections.abc import Sequence

import numpy as np

from advcommon.models.device import choose_runtime
from advcommon.models.references import folder_ref
from advcommon.records import Row
from advcommon.runs import Run
from maplag.config import Config
from maplag.data.essays import Essay, by_prompt
from maplag.data.splits import split_essays
from maplag.evaluation.agreement import agreement
from maplag.pipelines.train_report import report_training
from maplag.scorers.fitting import Trainer
from maplag.scorers.store import assemble, open_folder


def train(run: Run, essays: Sequence[Essay], trainer: Trainer, config: Config) -> None:
    runtime, folders, rows, placed = choose_runtime(config), {}, list[Row](), list[Row]()
    for prompt, group in by_prompt([essay for essay in essays if essay.score is not None]).items():
        all_seen = any(
            edit.get("fitted_on") == "all" for essay in group if essay.source_id for edit in essay.row["edits"]
        )
        parts = split_essays(group, config.seed, hold_out=config.hold_out and not all_seen)
        with run.stage("fit"):
            folders[prompt] = trainer.fit(parts["train"], parts["dev"], runtime)
        scorer = open_folder(folder_ref(folders[prompt]), "", runtime)
        assert scorer.entry
        if scorer.entry.waived:
            run.note(
                f"Many essays that raters credited{f' in prompt {prompt}' * bool(prompt)} look "
                f"{' or '.join(scorer.entry.waived)}, so this scorer never flags that."
            )
        row = {
            "prompt": prompt or "all",
            "train": len(parts["train"]),
            "validation_qwk": scorer.entry.details["validation_qwk"],
        }
        test = [] if all_seen else [essay for essay in parts["test"] if not essay.source_id]
        if all_seen:
            run.note("No test figure: the rewrites were fitted on every essay. For one, augment with a split column.")
        if test:
            with run.stage("test"):
                found = scorer.score([essay.text for essay in test], config.lower_flagged)
            figures = agreement(np.array([essay.scored for essay in test]), found.unrounded, found.predictions)
            row |= {"test": len(test)} | {f"test_{name}": figures[name] for name in ("qwk", "exact", "macro_error")}
        rows.append(row)
        placed += [{"id": essay.id, "prompt": prompt or None, "split": part} for part in parts for essay in parts[part]]
        # A prompt's name is the user's data, so its number stands for it in MLflow.
        run.curves |= {f"{name}.{len(rows)}": curve for name, curve in scorer.entry.details.get("history", {}).items()}
    assemble(folders, run.scratch)
    report_training(run, rows, placed, trainer.name)
