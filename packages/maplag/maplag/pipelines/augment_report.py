"""The figures and page of `maplag augment`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from advcommon.errors import listing
from advcommon.records import Row
from advcommon.report.blocks import Bars, Block, Grid, NextStep, Passage, Passages
from advcommon.runs import Run
from advcommon.text import words
from maplag.data.essays import Essay
from maplag.pipelines.edits import marked_edits
from maplag.rewriting.changes import words_changed
from maplag.rewriting.label_filter import BandFilter
from maplag.rewriting.selection import Rewrite, Rewrites

SHOWN = 40


@dataclass(frozen=True)
class Augmented:
    """One prompt's result."""

    originals: list[Essay]
    requested: int
    rewrites: Rewrites
    filter: BandFilter
    delta: float | None


def report_augmented(run: Run, results: Mapping[str, Augmented], originals: int, seed: int) -> None:
    made = [new for result in results.values() for new in result.rewrites.made]
    _summarise(run, results, originals)
    sizes = np.array([words_changed(edit["before"], edit["after"]) for new in made for edit in new.edits] or [0])
    share = sizes.sum() / max(1, sum(len(words(new.source.text)) for new in made))
    run.metrics |= {
        "words_per_edit": sizes.mean(),
        "multi_word_edits": (sizes > 1).mean(),
        "words_changed": share,
    }
    finding = f"Added {len(made):,} rewrites, with {run.counts['edits']:,} edits, to {originals:,} essays."
    finding += f" An edit changes {sizes.mean():.1f} words on average, and a rewrite {share:.1%} of its essay." * bool(
        made
    )
    train = run.command_line(
        "train", data=run.output("augmented"), score_column=..., text_column=..., prompt_column=...
    )
    step = NextStep("Read a few rewrites. Then train on them, so that rewording moves the scorer less.", train)
    run.report(finding, list(_blocks(results, made, seed)), step)


def _summarise(run: Run, results: Mapping[str, Augmented], originals: int) -> None:
    counts = Counter(originals=originals, requested=0, new=0, edits=0, edits_wanted=0)
    for prompt, result in results.items():
        made, not_rewritten = result.rewrites.made, result.rewrites.not_rewritten
        where = f" for prompt {prompt}" if prompt else ""
        counts.update(requested=result.requested, new=len(made), edits=sum(len(new.fills) for new in made))
        counts.update(edits_wanted=sum(new.edits_wanted for new in made))
        counts.update({f"fills.{cause or 'passed'}": n for cause, n in result.rewrites.verdicts.items()})
        counts.update(f"not_rewritten.{reason}" for reason in not_rewritten.values())
        if len(made) < result.requested:
            run.note(
                f"Made {len(made)} of the {result.requested} essays requested{where}. The sources ran out of phrases "
                f"whose fills pass, or reached `per_source`; {len(not_rewritten)} gave none "
                f"({listing(list(not_rewritten)) or '-'})."
            )
        if result.delta:
            run.note(f"The label filter rejects fills{where}, under δ = {result.delta:g}.", warn=False)
    run.counts |= counts
    if counts["edits"] < counts["edits_wanted"]:
        short = f"{counts['edits']:,} of the {counts['edits_wanted']:,} edits wanted were made"
        run.note(f"{short}; in the other sentences tried, no fill passed the guards.", warn=False)
    for name in ("auc", "accuracy"):
        values = [value for result in results.values() if np.isfinite(value := getattr(result.filter, name))]
        run.metrics[f"filter_{name}"] = float(np.mean(values)) if values else np.nan


def _blocks(results: Mapping[str, Augmented], made: Sequence[Rewrite], seed: int) -> Iterator[Block]:
    counts = list[Row]()
    for prompt, result in results.items():
        before, added = (
            Counter(e.scored for e in result.originals),
            Counter(n.source.scored for n in result.rewrites.made),
        )
        counts += [
            ({"Prompt": prompt} if prompt else {})
            | {"Score": f"{score:g}", "Originals": before[score], "Added": added[score], "Now": (before + added)[score]}
            for score in sorted(before)
        ]
    yield Grid("Essays that each score gained", counts, caption="The rarest scores are filled first.")
    shown = [made[index] for index in np.random.default_rng(seed).permutation(len(made))[:SHOWN]]
    passages = [Passage(f"Essay {new.source.id}, score {new.source.scored:g}", marked_edits(new)) for new in shown]
    caption = f"{len(shown)} rewrites, drawn at random. Struck words were removed, and green ones added."
    yield Passages("What changed", {"": passages}, caption=caption)
    verdicts = sum((result.rewrites.verdicts for result in results.values()), Counter())
    yield Bars(
        "New wordings, by the first check that they failed", {"": {c or "passed": n for c, n in verdicts.most_common()}}
    )
    skills = [
        {
            "Prompt": prompt or "all",
            "Held-out phrases": result.filter.phrases,
            "AUC": result.filter.auc,
            "Its part": "rejects wordings that suit another score" if result.delta else "only breaks ties",
        }
        for prompt, result in results.items()
    ]
    yield Grid("The label filter", skills, caption="How well it tells a top essay's phrase from a weak essay's.")
