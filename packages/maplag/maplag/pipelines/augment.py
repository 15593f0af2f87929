"""`maplag augment`: MA-PLAG (section 3), with the paper's quotas (5.3), prompt by prompt."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from advcommon.errors import InputError, listing
from advcommon.models.references import ModelRef
from advcommon.records import Row
from advcommon.report.blocks import Bars, Block, Grid, Passage, Passages, Piece
from advcommon.runs import Run
from advcommon.tables.columns import fold
from maplag.bands import BandFilter
from maplag.config import Config
from maplag.essays import Essay, by_prompt
from maplag.rewrite import Rewrite, Rewrites, rewrite
from maplag.rewriter import fit_rewriter

SHOWN = 40


@dataclass(frozen=True)
class Augmented:
    """One prompt's result."""

    originals: list[Essay]
    requested: int
    rewrites: Rewrites
    filter: BandFilter
    delta: float | None


def augment(run: Run, essays: Sequence[Essay], models: Mapping[str, ModelRef], config: Config) -> None:
    scored = by_prompt([essay for essay in essays if essay.score is not None])
    results = {prompt: augment_prompt(run, group, models, config) for prompt, group in scored.items()}
    made = [new for result in results.values() for new in result.rewrites.made]
    originals: list[Row] = [essay.row | {"source_id": None, "edits": []} for essay in essays]
    run.table("augmented", [*originals, *_rows(made, {essay.id for essay in essays}, config)])
    _summarise(run, results, len(essays))
    finding = f"Added {len(made):,} rewrites, with {run.counts['edits']:,} edits, to {len(essays):,} essays."
    run.report(finding, list(_blocks(results, made, config.seed)))


def augment_prompt(run: Run, essays: list[Essay], models: Mapping[str, ModelRef], config: Config) -> Augmented:
    """Fit on the training rows, then rewrite each split within itself."""
    training = [essay for essay in essays if essay.split in (None, "train")]
    if not training:
        raise InputError(f"Prompt '{essays[0].prompt}' has no scored rows in the train split. Mark some as train.")
    rewriter = fit_rewriter(training, essays, models, config, run)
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
        {name: reason for part in parts for name, reason in part.barren.items()},
    )
    return Augmented(essays, round(config.size * len(essays)), merged, rewriter.filter, rewriter.delta)


def _rows(made: Sequence[Rewrite], ids: set[str], config: Config) -> Iterator[Row]:
    """A rewrite keeps its source's columns, except the raters' scores: no rater read it."""
    raters = {fold(column) for column in config.rater_columns}
    for new in made:
        source = new.source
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


def _summarise(run: Run, results: Mapping[str, Augmented], originals: int) -> None:
    counts = Counter(originals=originals, requested=0, new=0, edits=0, edits_wanted=0)
    for prompt, result in results.items():
        made, barren, skill = result.rewrites.made, result.rewrites.barren, result.filter
        where = f" for prompt {prompt}" if prompt else ""
        counts.update(requested=result.requested, new=len(made), edits=sum(len(new.fills) for new in made))
        counts.update(edits_wanted=sum(new.edits_wanted for new in made))
        counts.update({f"fills.{cause or 'passed'}": n for cause, n in result.rewrites.verdicts.items()})
        counts.update(f"not_rewritten.{reason}" for reason in barren.values())
        if len(made) < result.requested:
            run.note(
                f"Made {len(made)} of the {result.requested} essays requested{where}. The sources ran out of phrases "
                f"whose fills pass, or reached `per_source`; {len(barren)} gave none ({listing(list(barren)) or '-'})."
            )
        measured = f"AUC {skill.auc:.2f}" if np.isfinite(skill.auc) else "not measurable"
        role = f"rejects fills under δ = {result.delta:g}" if result.delta else "only ranks fills"
        run.note(f"The filter's skill on {skill.phrases} held-out phrases{where} is {measured}; it {role}.", warn=False)
    run.counts |= counts
    if counts["edits"] < counts["edits_wanted"]:
        short = f"{counts['edits']:,} of the {counts['edits_wanted']:,} edits wanted were made"
        run.note(f"{short}; in the other sentences tried, no fill passed the guards.", warn=False)
    for name in ("auc", "accuracy"):
        values = [value for result in results.values() if np.isfinite(value := getattr(result.filter, name))]
        run.metrics[f"filter_{name}"] = float(np.mean(values)) if values else np.nan


def _blocks(results: Mapping[str, Augmented], made: Sequence[Rewrite], seed: int) -> Iterator[Block]:
    for prompt, result in results.items():
        before = Counter(essay.scored for essay in result.originals)
        after = before + Counter(new.source.scored for new in result.rewrites.made)
        series = {name: {f"{s:g}": n[s] for s in sorted(before)} for name, n in [("before", before), ("after", after)]}
        yield Bars(f"Essays per score, prompt {prompt}" if prompt else "Essays per score", series)
    verdicts = sum((result.rewrites.verdicts for result in results.values()), Counter())
    yield Bars(
        "Fills, by the first check that they failed", {"": {c or "passed": n for c, n in verdicts.most_common()}}
    )
    skills = [
        {
            "prompt": prompt or "all",
            "phrases": f.phrases,
            "AUC": f.auc,
            "true band wins": f.accuracy,
            "chance": 1 / (len(f.edges) + 1),
        }
        for prompt, f in ((prompt, result.filter) for prompt, result in results.items())
    ]
    yield Grid("The filter's held-out skill", skills, caption="AUC: the top score band against the lower half.")
    shown = [made[at] for at in np.random.default_rng(seed).permutation(len(made))[:SHOWN]]
    passages = [Passage(f"Essay {new.source.id}, score {new.source.scored:g}", marked(new)) for new in shown]
    yield Passages("Edits in their essays", {"": passages}, caption=f"{len(shown)} rewrites, drawn at random.")


def marked(new: Rewrite) -> list[Piece]:
    pieces, position = [], 0
    for edit in new.edits:
        pieces += [
            Piece(new.source.text[position : edit["start"]]),
            Piece(edit["before"], "del"),
            Piece(edit["after"], "ins"),
        ]
        position = edit["end"]
    return [*pieces, Piece(new.source.text[position:])]
