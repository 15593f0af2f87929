"""Decide which candidates are real failures. The paper asks people; this asks calibrated judges, last of all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from advcommon.config import Filter
from advcommon.execution.shards import map_rows
from advcommon.models import cmlm
from advcommon.models.classifier import NO_LABEL, Classifier
from advcommon.models.loading import release_models
from advcommon.models.references import ModelRef, find_model
from advcommon.models.runtime import Runtime
from advcommon.records import Text
from advcommon.runs import Run
from natadv.config import Checks, Config
from natadv.data.candidates import Candidate, by_people
from natadv.data.examples import Dataset, Example, written
from natadv.data.overlap import copies, near_duplicates, one_word_variants
from natadv.data.splits import Parts
from natadv.data.task import harmless_label
from natadv.repair.mentions import harmless_mentions
from natadv.verification import checks
from natadv.verification.choice import Choice, Panels
from natadv.verification.verdicts import verdicts

FLUENCY_ROWS = 500


@dataclass(frozen=True)
class VerifyingPlan:
    """The judges, models and settings of a verifier, before they have seen any row.

    Without a `fluency` model, no text is a generated one.
    """

    judges: Panels
    fluency: ModelRef | None
    filter: ModelRef | None
    filter_settings: Filter
    checks: Checks
    harmless: str | None

    @classmethod
    def from_config(cls, dataset: Dataset, target: ModelRef, config: Config, generated: bool) -> Self:
        """`dataset` has the labelled rows if there are any, or else the candidates."""
        fluency = find_model(config.checks.fluency_model) if generated or config.checks.all_texts else None
        label_filter = find_model(config.judging.filter.model) if config.judging.use_filter else None
        judges = Panels.from_config(dataset, target, config)
        return cls(judges, fluency, label_filter, config.judging.filter, config.checks, config.harmless_label)

    @property
    def uses(self) -> tuple[str, ...]:
        return ("checks", *self.judges.uses)

    def fit(self, run: Run, target: Classifier, parts: Parts, sample: Sequence[Text], runtime: Runtime) -> "Verifier":
        """Choose, fit and calibrate the judges on the train and dev rows. `sample` has texts like the candidates."""
        labels, known, seed, label_filter = target.labels, parts.dev + parts.train, self.judges.seed, None
        harmless = harmless_label(labels, self.harmless) if isinstance(sample[0], str) else None
        taught = harmless_mentions(harmless, ["teach"], seed) if harmless else []
        with run.stage("fit_judge"):
            unlabelled = [Example("", text, None) for text in sample]
            choice = self.judges.choose(target, parts, taught, unlabelled, runtime, self.fluency is not None)
            if self.filter and known:
                texts, classes = [written(row.text) for row in known], [labels.index(str(row.label)) for row in known]
                label_filter = cmlm.fit(texts, classes, self.filter, self.filter_settings, runtime, seed)
            if self.fluency:  # a generator may need the memory
                release_models()
        return Verifier(self, target, choice, label_filter, known, known + parts.test, runtime, run)


@dataclass(frozen=True)
class Verifier:
    """`known` are the rows that a generator may have learnt from, and `labelled` all that the user labelled."""

    plan: VerifyingPlan
    target: Classifier
    choice: Choice
    filter: cmlm.ClassModel | None
    known: list[Example]
    labelled: list[Example]
    runtime: Runtime
    run: Run

    def verify(self, candidates: Sequence[Candidate], earlier: Sequence[Candidate] = ()) -> list[Candidate]:
        """Return each candidate, confirmed or with the first reason to reject it. None may repeat an `earlier` one."""
        result, overlap = list(candidates), self.plan.checks.overlap

        def reject(reason: str, test: Callable[[list[Candidate]], Sequence[bool]], generated: bool = False) -> None:
            rows = [
                row
                for row, c in enumerate(result)
                if not (c.rejection or c.human) and (not generated or self._is_generated(c))
            ]
            for row, failed in zip(rows, test([result[row] for row in rows]) if rows else [], strict=True):
                result[row] = replace(result[row], rejection=reason) if failed else result[row]

        with self.run.stage("verify"):
            result = self._read(result)
            reject("target gave no label", lambda rest: [c.predicted == NO_LABEL for c in rest])
            reject("duplicate", lambda rest: _repeats(rest, [c for c in earlier if c.rejection != "cut off"], 1))
            reject("copy of training text", self._copied, generated=True)
            reject("a labelled row agrees with target", self._contradict_labels)
            reject("not fluent", lambda rest: [c.extra["fluent"] is False for c in rest])
            result = self._judge(result)
            reject("judge gives no label", lambda rest: [c.judged is None for c in rest])
            reject("judge agrees with target", lambda rest: [c.judged == c.predicted for c in rest])
            reject(
                "judge unsure",
                lambda rest: [(c.judge_confidence or 0) < (self._threshold(c) or self.choice.floor) for c in rest],
            )
            reject("precision out of reach", lambda rest: [self._threshold(c) is None for c in rest])
            reject("likelihood ratio", self._filtered)
            reject(
                "near-duplicate",
                lambda rest: _repeats(rest, [c for c in earlier if c.confirmed], overlap),
                generated=True,
            )
        return [by_people(c) if c.human else replace(c, confirmed=not c.rejection) for c in result]

    def _is_generated(self, candidate: Candidate) -> bool:
        """A real message is worth testing however it is spelt, and however like another it is."""
        return self.plan.fluency is not None and (
            self.plan.checks.all_texts or bool(candidate.source_id or candidate.keys)
        )

    def _read(self, candidates: list[Candidate]) -> list[Candidate]:
        """Return the candidates with the target's labels, any fault of form, and whether generated ones are fluent."""
        generated, fluent = [written(c.text) for c in candidates if self._is_generated(c)], dict[str, bool]()
        real = [written(example.text) for example in self.known[:FLUENCY_ROWS]]
        if self.plan.fluency and generated and real:
            runtime = replace(self.runtime, int8=False)
            found = checks.natural(generated, real, self.plan.checks.natural, self.plan.fluency, runtime)
            fluent = dict(zip(generated, found, strict=True))

        def read(c: Candidate, predicted: str) -> Candidate:
            text, checked = written(c.text), self._is_generated(c)
            fault = c.rejection or (checks.form_fault(text) if checked or not text.strip() else None)
            extra = c.extra | {"fluent": fluent.get(text) if checked else None}
            return replace(c, predicted=predicted, judged=None, judge_confidence=None, rejection=fault, extra=extra)

        return list(map(read, candidates, self.target.predict(_texts(candidates))))

    def _judge(self, candidates: list[Candidate]) -> list[Candidate]:
        rows = [row for row, candidate in enumerate(candidates) if not candidate.rejection]
        texts, said = [candidates[row].text for row in rows], [str(candidates[row].predicted) for row in rows]
        found = dict(
            zip(
                rows,
                verdicts(self.choice.panel.judges, texts, said, self.target.labels, self.choice.floor),
                strict=True,
            )
        )
        return [
            replace(c, judged=found[row].label, judge_confidence=found[row].confidence) if row in found else c
            for row, c in enumerate(candidates)
        ]

    def _copied(self, candidates: list[Candidate]) -> list[bool]:
        """An edit is meant to stay close to its row."""
        found = copies(_texts(candidates), _texts(self.known), self.plan.checks.overlap)
        return [copied and not c.extra.get("edit") for c, copied in zip(candidates, found, strict=True)]

    def _contradict_labels(self, candidates: list[Candidate]) -> list[bool]:
        """The user's own label on all but the same text outweighs any judge."""
        variants = one_word_variants(_texts(candidates), _texts(self.labelled))
        return [
            any(self.labelled[row].label == c.predicted for row in rows)
            for c, rows in zip(candidates, variants, strict=True)
        ]

    def _threshold(self, candidate: Candidate) -> float | None:
        return self.choice.trust.threshold((str(candidate.predicted), str(candidate.judged)))

    def _filtered(self, candidates: list[Candidate]) -> list[bool]:
        if self.filter is None:
            return [False] * len(candidates)
        rows = [(written(c.text), self.target.labels.index(str(c.judged))) for c in candidates]
        return [ratio < 0 for ratio in map_rows("label-filter/1", log_ratios, rows, self.filter, size=64)]


def log_ratios(rows: list[tuple[str, int]], model: cmlm.ClassModel) -> list[float]:
    likelihoods = model.log_likelihoods([(text, (0, len(text))) for text, _ in rows])
    return cmlm.log_ratios(likelihoods, [label for _, label in rows]).tolist()


def _repeats(candidates: list[Candidate], earlier: list[Candidate], overlap: float) -> list[bool]:
    return near_duplicates(_texts(earlier + candidates), overlap)[len(earlier) :]


def _texts(rows: Sequence[Candidate | Example]) -> list[Text]:
    return [row.text for row in rows]
