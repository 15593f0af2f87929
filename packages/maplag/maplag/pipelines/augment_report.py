"""The figures and page of `maplag augment`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from advcommon.errors import listing
from advcommon.report.blocks import Bars, Block, Grid, Passage, Passages
from advcommon.runs import Run
from maplag.data.essays import Essay
from maplag.pipelines.edits import marked_edits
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
    finding = f"Added {len(made):,} rewrites, with {run.counts['edits']:,} edits, to {originals:,} essays."
    run.report(finding, list(_blocks(results, made, seed)))


def _summarise(run: Run, results: Mapping[str, Augmented], originals: int) -> None:
    counts = Counter(originals=originals, requested=0, new=0, edits=0, edits_wanted=0)
    for prompt, result in results.items():
        made, not_rewritten, skill = result.rewrites.made, result.rewrites.not_rewritten, result.filter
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
    shown = [made[index] for index in np.random.default_rng(seed).permutation(len(made))[:SHOWN]]
    passages = [Passage(f"Essay {new.source.id}, score {new.source.scored:g}", marked_edits(new)) for new in shown]
    yield Passages("Edits in their essays", {"": passages}, caption=f"{len(shown)} rewrites, drawn at random.")
