"""Decide which candidates are real failures. The paper asks people; this asks calibrated judges, last of all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from advcommon import cmlm
from advcommon.execution.shards import map_rows
from advcommon.models.classifier import Classifier
from advcommon.models.loading import release_models
from advcommon.models.references import ModelRef
from advcommon.records import Text
from advcommon.runs import Run
from natadv import checks
from natadv.calibration import Direction, calibrate, verdicts
from natadv.candidates import Candidate
from natadv.config import Config
from natadv.datasets import Example, Parts, written
from natadv.judges import Judge, choose_judges

FLUENCY_ROWS = 500


@dataclass(frozen=True)
class Verifier:
    target: Classifier
    judges: list[Judge]
    directions: dict[tuple[str, str], Direction]
    filter: cmlm.ClassModel | None
    known: list[Example]
    labelled: list[Example]
    language_model: ModelRef
    config: Config

    def verify(self, candidates: Sequence[Candidate], earlier: Sequence[Candidate] = ()) -> list[Candidate]:
        """Each candidate, confirmed or with the first reason to reject it. None may repeat an `earlier` one."""
        limits, least = self.config.checks, self.config.judging.least
        predicted = self.target.predict([candidate.text for candidate in candidates])
        fluent = self._natural([written(candidate.text) for candidate in candidates])
        result = [
            replace(c, predicted=label, judged=None, judge_confidence=None, extra=c.extra | {"fluent": ok})
            for c, label, ok in zip(candidates, predicted, fluent, strict=True)
        ]
        result = [replace(c, rejection=c.rejection or checks.form_fault(written(c.text))) for c in result]

        def reject(reason: str, test: Callable[[list[Candidate]], Sequence[bool]]) -> None:
            rows = [at for at, candidate in enumerate(result) if not candidate.rejection and not candidate.human]
            for at, failed in zip(rows, test([result[at] for at in rows]), strict=True):
                result[at] = replace(result[at], rejection=reason) if failed else result[at]

        reject("duplicate", lambda rest: _repeats(rest, [c for c in earlier if c.rejection != "cut off"], 1))
        reject(
            "copy of training text",
            lambda rest: checks.copies(_texts(rest), [e.text for e in self.known], limits.overlap),
        )
        reject("a labelled row agrees with target", self._contradict_labels)
        reject("not fluent", lambda rest: [not candidate.extra["fluent"] for candidate in rest])
        rows = [at for at, candidate in enumerate(result) if not candidate.rejection]
        texts, said = [result[at].text for at in rows], [predicted[at] for at in rows]
        judged = verdicts(self.judges, texts, said, self.target.labels, least)
        for at, verdict in zip(rows, judged, strict=True):
            result[at] = replace(result[at], judged=verdict.label, judge_confidence=verdict.confidence)
        reject("judge agrees with target", lambda rest: [c.judged == c.predicted for c in rest])
        reject("judge unsure", lambda rest: [(c.judge_confidence or 0) < (self._threshold(c) or least) for c in rest])
        reject("precision out of reach", lambda rest: [self._threshold(c) is None for c in rest])
        reject("likelihood ratio", self._filtered)
        reject("near-duplicate", lambda rest: _repeats(rest, [c for c in earlier if c.confirmed], limits.overlap))
        return [by_people(c) if c.human else replace(c, confirmed=not c.rejection) for c in result]

    def _contradict_labels(self, candidates: list[Candidate]) -> list[bool]:
        """The user's own label on all but the same text outweighs any judge."""
        variants = checks.one_word_variants(_texts(candidates), [example.text for example in self.labelled])
        return [
            any(self.labelled[row].label == c.predicted for row in rows)
            for c, rows in zip(candidates, variants, strict=True)
        ]

    def _natural(self, texts: list[str]) -> list[bool]:
        real = [written(example.text) for example in self.known[:FLUENCY_ROWS]]
        return checks.natural(texts, real, self.config.checks.natural, self.language_model, self.target.runtime)

    def _threshold(self, candidate: Candidate) -> float | None:
        return self.directions[str(candidate.predicted), str(candidate.judged)].threshold

    def _filtered(self, candidates: list[Candidate]) -> list[bool]:
        if self.filter is None:
            return [False] * len(candidates)
        rows = [(written(c.text), self.target.labels.index(str(c.judged))) for c in candidates]
        return [ratio < 0 for ratio in map_rows("label-filter/1", log_ratios, rows, self.filter, size=64)]


def by_people(candidate: Candidate) -> Candidate:
    """People's labels override the judge's, and people's word on naturalness overrides the proxy."""
    rejection = "people agree with target" if candidate.human == candidate.predicted else None
    rejection = rejection or ("people find it unnatural" if str(candidate.extra.get("natural")) == "False" else None)
    rejection = rejection or ("duplicate" if candidate.rejection == "duplicate" else None)
    return replace(candidate, confirmed=not rejection, rejection=rejection)


def fit_verifier(
    run: Run, target: Classifier, parts: Parts, models: Mapping[str, ModelRef], config: Config
) -> Verifier:
    """Fit the judges on the train rows, and calibrate them on the dev rows."""
    with run.stage("fit_judge"):
        judges, label_filter = choose_judges(target, parts.train or parts.dev, models, config), None
        if config.judging.use_filter:
            texts = [written(e.text) for e in parts.train or parts.dev]
            classes = [target.labels.index(str(e.label)) for e in parts.train or parts.dev]
            label_filter = cmlm.fit(
                texts, classes, models["filter"], config.judging.filter, target.runtime, config.seed
            )
    with run.stage("calibrate"):
        release_models()
        rows = parts.dev[: config.judging.rows]
        predicted = target.predict([example.text for example in rows])
        judged = verdicts(judges, [example.text for example in rows], predicted, target.labels, config.judging.least)
        directions = calibrate(
            judged, predicted, [str(example.label) for example in rows], target.labels, config.judging
        )
        release_models()
    run.counts["calibration_rows"] = len(rows)
    known = parts.dev + parts.train
    return Verifier(target, judges, directions, label_filter, known, known + parts.test, models["fluency"], config)


def log_ratios(rows: list[tuple[str, int]], model: cmlm.ClassModel) -> list[float]:
    likelihoods = model.log_likelihoods([(text, (0, len(text))) for text, _ in rows])
    return cmlm.log_ratios(likelihoods, [label for _, label in rows]).tolist()


def _repeats(candidates: list[Candidate], earlier: list[Candidate], overlap: float) -> list[bool]:
    return checks.near_duplicates(_texts(earlier + candidates), overlap)[len(earlier) :]


def _texts(candidates: Sequence[Candidate]) -> list[Text]:
    return [candidate.text for candidate in candidates]
