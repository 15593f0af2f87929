"""`maplag augment`: MA-PLAG (section 3), with the paper's quotas (5.3), prompt by prompt."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from advcommon.errors import InputError
from advcommon.records import Row
from advcommon.runs import Run
from advcommon.tables.columns import fold
from maplag.config import Config
from maplag.data.essays import Essay
from maplag.data.pooling import prompt_groups
from maplag.pipelines.augment_report import Augmented, report_augmented
from maplag.rewriting.rewriter import RewritingPlan
from maplag.rewriting.selection import Rewrite, Rewrites, rewrite


def augment(run: Run, essays: Sequence[Essay], plan: RewritingPlan, config: Config) -> None:
    scored = prompt_groups(run, essays, config)
    results = {prompt: augment_prompt(run, group, plan, config) for prompt, group in scored.items()}
    made = [new for result in results.values() for new in result.rewrites.made]
    originals: list[Row] = [essay.row | {"source_id": None, "edits": []} for essay in essays]
    run.table("augmented", [*originals, *_rows(made, {essay.id for essay in essays}, config)])
    report_augmented(run, results, len(essays), config.seed)


def augment_prompt(run: Run, essays: list[Essay], plan: RewritingPlan, config: Config) -> Augmented:
    """Fit on the training rows, then rewrite each split within itself."""
    training = [essay for essay in essays if essay.split in (None, "train")]
    if not training:
        raise InputError(f"Prompt '{essays[0].prompt}' has no scored rows in the train split. Mark some as train.")
    rewriter = plan.fit(training, essays, run)
    taken, parts, seen = {essay.text for essay in essays}, [], 0
    with run.stage("rewrite"):
        for split in (None, "train", "dev", "test"):
            if group := [essay for essay in essays if essay.split == split]:
                total = round(config.size * (seen + len(group))) - round(config.size * seen)
                parts.append(rewrite(group, total, rewriter, config.per_source, taken))
                seen += len(group)
    merged = Rewrites(
        [new for part in parts for new in part.made],
        sum((part.verdicts for part in parts), Counter()),
        {name: reason for part in parts for name, reason in part.not_rewritten.items()},
    )
    return Augmented(essays, round(config.size * len(essays)), merged, rewriter.filter, rewriter.delta)


def _rows(made: Sequence[Rewrite], ids: set[str], config: Config) -> Iterator[Row]:
    """A rewrite keeps its source's columns, except the raters' scores: no rater read it."""
    raters = {fold(column) for column in config.rater_columns}
    for new in made:
        source = replace(new.source, id=new.source.row[new.source.roles["id"]])  # pooling may have lengthened it
        name = next(name for number in count(1) if (name := f"{source.id}-r{number}") not in ids)
        ids.add(name)
        unrated = {
            column: None
            for column in source.row
            if (re.search(r"(?<![a-z])(rater|marker|grader)", column, re.IGNORECASE) or fold(column) in raters)
            and column not in source.roles.values()
        }
        edits = [edit | {"fitted_on": "train" if source.split else "all"} for edit in new.edits]
        yield (
            source.row
            | unrated
            | {source.roles["id"]: name, source.roles["text"]: new.text}
            | {"source_id": source.id, "edits": edits}
        )
