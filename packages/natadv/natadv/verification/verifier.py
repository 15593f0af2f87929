"""Decide which candidates are real failures. The paper asks people; this asks calibrated judges, last of all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from advcommon.errors import InputError
from advcommon.execution.shards import map_rows
from advcommon.models import cmlm
from advcommon.models.classifier import Classifier
from advcommon.models.loading import release_models
from advcommon.models.references import ModelRef, find_model
from advcommon.models.runtime import Runtime
from advcommon.records import Text
from advcommon.runs import Run
from natadv.config import Checks, Config, Judging
from natadv.data.candidates import Candidate, by_people
from natadv.data.examples import Dataset, Example, written
from natadv.data.overlap import copies, near_duplicates, one_word_variants
from natadv.data.splits import Parts, shuffled
from natadv.data.task import harmless_label
from natadv.repair.mentions import harmless_mentions
from natadv.verification import checks
from natadv.verification.calibration import Direction, calibrate, verdicts
from natadv.verification.judges.choice import choose_judges
from natadv.verification.judges.protocol import Judge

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
    limits: Checks
    least: float
    runtime: Runtime
    run: Run

    def verify(self, candidates: Sequence[Candidate], earlier: Sequence[Candidate] = ()) -> list[Candidate]:
        """Each candidate, confirmed or with the first reason to reject it. None may repeat an `earlier` one."""
        with self.run.stage("verify"):
            return self._verify(candidates, earlier)

    def _verify(self, candidates: Sequence[Candidate], earlier: Sequence[Candidate]) -> list[Candidate]:
        limits, least = self.limits, self.least
        predicted = self.target.predict([candidate.text for candidate in candidates])
        fluent = self._natural([written(candidate.text) for candidate in candidates])
        result = [
            replace(c, predicted=label, judged=None, judge_confidence=None, extra=c.extra | {"fluent": ok})
            for c, label, ok in zip(candidates, predicted, fluent, strict=True)
        ]
        result = [replace(c, rejection=c.rejection or checks.form_fault(written(c.text))) for c in result]

        def reject(reason: str, test: Callable[[list[Candidate]], Sequence[bool]]) -> None:
            rows = [index for index, candidate in enumerate(result) if not candidate.rejection and not candidate.human]
            for index, failed in zip(rows, test([result[index] for index in rows]), strict=True):
                result[index] = replace(result[index], rejection=reason) if failed else result[index]

        reject("duplicate", lambda rest: _repeats(rest, [c for c in earlier if c.rejection != "cut off"], 1))
        reject(
            "copy of training text",
            lambda rest: copies(_texts(rest), [e.text for e in self.known], limits.overlap),
        )
        reject("a labelled row agrees with target", self._contradict_labels)
        reject("not fluent", lambda rest: [not candidate.extra["fluent"] for candidate in rest])
        rows = [index for index, candidate in enumerate(result) if not candidate.rejection]
        texts, said = [result[index].text for index in rows], [predicted[index] for index in rows]
        judged = verdicts(self.judges, texts, said, self.target.labels, least)
        for index, verdict in zip(rows, judged, strict=True):
            result[index] = replace(result[index], judged=verdict.label, judge_confidence=verdict.confidence)
        reject("judge agrees with target", lambda rest: [c.judged == c.predicted for c in rest])
        reject("judge unsure", lambda rest: [(c.judge_confidence or 0) < (self._threshold(c) or least) for c in rest])
        reject("precision out of reach", lambda rest: [self._threshold(c) is None for c in rest])
        reject("likelihood ratio", self._filtered)
        reject("near-duplicate", lambda rest: _repeats(rest, [c for c in earlier if c.confirmed], limits.overlap))
        return [by_people(c) if c.human else replace(c, confirmed=not c.rejection) for c in result]

    def _contradict_labels(self, candidates: list[Candidate]) -> list[bool]:
        """The user's own label on all but the same text outweighs any judge."""
        variants = one_word_variants(_texts(candidates), [example.text for example in self.labelled])
        return [
            any(self.labelled[row].label == c.predicted for row in rows)
            for c, rows in zip(candidates, variants, strict=True)
        ]

    def _natural(self, texts: list[str]) -> list[bool]:
        real = [written(example.text) for example in self.known[:FLUENCY_ROWS]]
        return checks.natural(texts, real, self.limits.natural, self.language_model, self.runtime)

    def _threshold(self, candidate: Candidate) -> float | None:
        return self.directions[str(candidate.predicted), str(candidate.judged)].threshold

    def _filtered(self, candidates: list[Candidate]) -> list[bool]:
        if self.filter is None:
            return [False] * len(candidates)
        rows = [(written(c.text), self.target.labels.index(str(c.judged))) for c in candidates]
        return [ratio < 0 for ratio in map_rows("label-filter/1", log_ratios, rows, self.filter, size=64)]


@dataclass(frozen=True)
class VerifyingPlan:
    """The judges, models and settings of a verifier, before they have seen any row."""

    judges: tuple[Judge, ...]
    fluency: ModelRef
    filter: ModelRef | None
    checks: Checks
    judging: Judging
    harmless: str | None
    seed: int

    @classmethod
    def from_config(cls, dataset: Dataset, target: ModelRef, config: Config) -> Self:
        label_filter = find_model(config.judging.filter.model) if config.judging.use_filter else None
        models = (choose_judges(dataset, target, config), find_model(config.checks.fluency_model), label_filter)
        return cls(*models, config.checks, config.judging, config.harmless_label, config.seed)

    @property
    def uses(self) -> tuple[str, ...]:
        return ("judge", "judging", "checks", *(name for judge in self.judges for name in judge.uses))

    def fit(self, run: Run, target: Classifier, parts: Parts, runtime: Runtime) -> Verifier:
        """Fit the judges on the train rows, and calibrate them on the dev rows."""
        labels, training, label_filter = target.labels, parts.train or parts.dev, None
        with run.stage("fit_judge"):
            judges = [
                judge.fit(self._taught(training, labels) if judge.learns else training, labels, runtime)
                for judge in self.judges
            ]
            if self.filter:
                texts, classes = [written(e.text) for e in training], [labels.index(str(e.label)) for e in training]
                label_filter = cmlm.fit(texts, classes, self.filter, self.judging.filter, runtime, self.seed)
        with run.stage("calibrate"):
            release_models()
            rows = parts.dev[: self.judging.rows]
            predicted = target.predict([example.text for example in rows])
            judged = verdicts(judges, [example.text for example in rows], predicted, labels, self.judging.least)
            directions = calibrate(judged, predicted, [str(example.label) for example in rows], labels, self.judging)
            release_models()
        run.counts["calibration_rows"] = len(rows)
        known = parts.dev + parts.train
        return Verifier(
            target,
            judges,
            directions,
            label_filter,
            known,
            known + parts.test,
            self.fluency,
            self.checks,
            self.judging.least,
            runtime,
            run,
        )

    def _taught(self, training: list[Example], labels: tuple[str, ...]) -> list[Example]:
        if missing := set(labels) - {example.label for example in training}:
            raise InputError(f"No training row is labelled '{min(missing)}', so no judge can be fitted. Pass --judge.")
        harmless = harmless_label(labels, self.harmless) if isinstance(training[0].text, str) else None
        mentions = harmless_mentions(harmless, ["teach"], self.seed)[: len(training) // 10] if harmless else []
        return [Example("", example.text, example.label) for example in shuffled([*training, *mentions], self.seed)]


def log_ratios(rows: list[tuple[str, int]], model: cmlm.ClassModel) -> list[float]:
    likelihoods = model.log_likelihoods([(text, (0, len(text))) for text, _ in rows])
    return cmlm.log_ratios(likelihoods, [label for _, label in rows]).tolist()


def _repeats(candidates: list[Candidate], earlier: list[Candidate], overlap: float) -> list[bool]:
    return near_duplicates(_texts(earlier + candidates), overlap)[len(earlier) :]


def _texts(candidates: Sequence[Candidate]) -> list[Text]:
    return [candidate.text for candidate in candidates]
