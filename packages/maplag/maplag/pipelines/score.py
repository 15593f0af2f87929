"""`maplag score`."""

from collections.abc import Sequence

from advcommon.models.references import ModelRef
from advcommon.records import Row
from advcommon.runs import Run
from maplag.config import Config
from maplag.data.essays import Essay, by_prompt, of_prompt
from maplag.pipelines.score_report import report_scores
from maplag.scorers.opening import open_scorer


def score(run: Run, essays: Sequence[Essay], ref: ModelRef, config: Config) -> None:
    rows = dict[tuple[str, str], Row]()
    for prompt, group in by_prompt(essays).items():
        with run.stage("score"):
            scorer = open_scorer(ref, prompt, config)
            found = scorer.score([essay.text for essay in group], config.lower_flagged)
        if scorer.entry and not scorer.off_topic:
            run.note(f"The scorer holds no record of its topic{of_prompt(prompt)}, so it cannot flag off-topic essays.")
        columns = (found.predictions.tolist(), found.raw.tolist(), found.flags)
        for essay, prediction, raw, flags in zip(group, *columns, strict=True):
            rows[prompt, essay.id] = {"id": essay.id, "prediction": prediction, "raw": round(raw, 4), "flags": flags}
            rows[prompt, essay.id] |= {"prompt": prompt} if prompt else {}
    report_scores(run, [rows[essay.prompt, essay.id] for essay in essays], not ref.is_function, config.lower_flagged)
