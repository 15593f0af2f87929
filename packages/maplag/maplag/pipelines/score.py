"""`maplag score`."""

from collections.abc import Iterator, Sequence

from advcommon.models.references import ModelRef
from advcommon.records import Row
from advcommon.runs import Run
from maplag.config import Config
from maplag.data.essays import Essay, of_prompt
from maplag.pipelines.score_report import report_scores
from maplag.scorers.certainty import for_review
from maplag.scorers.manifest import Entry
from maplag.scorers.opening import groups_for, open_scorer
from maplag.scorers.trained import Scores


def score(run: Run, essays: Sequence[Essay], ref: ModelRef, sources: Sequence[str], config: Config) -> None:
    rows, entries = dict[tuple[str, str], Row](), dict[str, Entry]()
    for prompt, group in groups_for(ref, essays).items():
        texts = [essay.text for essay in group]
        with run.stage("score"):
            scorer = open_scorer(ref, prompt, config, sources)
            found = scorer.score(texts, config.lower_flagged, [essay.prompt for essay in group])
        entries |= {prompt: scorer.entry} if scorer.entry else {}
        if scorer.entry and not scorer.off_topic:
            run.note(f"The scorer holds no record of its topic{of_prompt(prompt)}, so it cannot flag off-topic essays.")
        for essay, row in zip(group, _rows(found, config.review_share), strict=True):
            rows[essay.prompt, essay.id] = {"id": essay.id} | row | ({"prompt": essay.prompt} if essay.prompt else {})
    report_scores(run, [rows[essay.prompt, essay.id] for essay in essays], entries, config.lower_flagged)


def _rows(found: Scores, share: float) -> Iterator[Row]:
    for index, review in enumerate(for_review(found.flags, found.doubt, share).tolist()):
        low, high = (float(ends[index]) for ends in found.interval) if found.interval else (None, None)
        row = _pair(found, index, "") | {"flags": found.flags[index], "low": low, "high": high, "review": review}
        for name, trait in found.traits.items():
            row |= _pair(trait, index, f".{name}")
        yield row


def _pair(found: Scores, index: int, suffix: str) -> Row:
    return {f"prediction{suffix}": float(found.predictions[index]), f"raw{suffix}": round(float(found.raw[index]), 4)}
