"""`maplag explain`: the sentences and the plain features that raised or lowered each score."""

from collections.abc import Sequence
from functools import partial

from advcommon.attribution.occlusion import occlusion
from advcommon.execution.shards import chunks
from advcommon.models.references import ModelRef
from advcommon.records import Row
from advcommon.runs import Run
from advcommon.text import sentence_spans
from maplag.config import Config
from maplag.data.essays import Essay, of_prompt
from maplag.pipelines.explain_report import report_explanations
from maplag.scorers.opening import groups_for, open_scorer
from maplag.scorers.plain_features import FEWEST_ESSAYS, contributions, fit_plain
from maplag.scorers.reading import rereading

ESSAYS_AT_ONCE = 40


def explain(run: Run, essays: Sequence[Essay], ref: ModelRef, config: Config) -> None:
    rows = dict[tuple[str, str], Row]()
    for prompt, group in groups_for(ref, essays).items():
        scorer, texts = open_scorer(ref, prompt, config), [essay.text for essay in group]
        spans = [sentence_spans(text) for text in texts]
        with run.stage("attribute"), rereading(texts):
            found = scorer.score(texts, config.lower_flagged, [essay.prompt for essay in group])
            # Trimmed scores would give no weight to any sentence of an essay at either end of the scale.
            batches = zip(chunks(texts, ESSAYS_AT_ONCE), chunks(spans, ESSAYS_AT_ONCE), strict=True)
            weights = [own for batch in batches for own in occlusion(*batch, partial(scorer.raw, trimmed=False))]
        if not (plain := (scorer.entry and scorer.entry.plain) or fit_plain(texts, found.raw)):
            run.note(f"To weigh this scorer's plain features, pass {FEWEST_ESSAYS} essays or more{of_prompt(prompt)}.")
        for index, essay in enumerate(group):
            weighted = zip(spans[index], weights[index], strict=True)
            rows[essay.prompt, essay.id] = {
                "id": essay.id,
                "raw": round(float(found.raw[index]), 4),
                "sentences": [{"start": a, "end": b, "weight": round(weight, 4)} for (a, b), weight in weighted],
                "features": contributions(essay.text, plain),
                "prediction": float(found.predictions[index]),
                "flags": found.flags[index],
            } | ({"prompt": essay.prompt} if essay.prompt else {})
    report_explanations(run, essays, [rows[essay.prompt, essay.id] for essay in essays])
