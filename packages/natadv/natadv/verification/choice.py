"""Which judges a run uses: those that the user names, or else those that measure best within the time budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from advcommon.errors import InputError, listing
from advcommon.models.classifier import Classifier
from advcommon.models.labels import fold_label, is_index
from advcommon.models.references import ModelRef, find_model
from advcommon.models.runtime import Runtime
from advcommon.models.transformer import inference_model
from advcommon.parts import models_of
from natadv.config import Config, Judging
from natadv.data.datasets import NLI
from natadv.data.examples import Dataset, Example, word_count
from natadv.data.splits import Parts
from natadv.verification.budget import ENCODER_RATE, FEWEST_ROWS, PRETRAINED_RATE, TUNING_RATE, budget_seconds, rows_for
from natadv.verification.calibration import Checked, Trust
from natadv.verification.judges import JUDGES
from natadv.verification.judges.named import NamedJudge
from natadv.verification.judges.protocol import Judge
from natadv.verification.judges.zero_shot import EntailmentShares
from natadv.verification.panel import Panel, Rows

FEWEST_TO_TUNE = 2000
MOST_ZERO_SHOT_LABELS, TRIAL_QUESTIONS, UNBEATABLE, RUNNER_UP = 10, 300, 0.97, 0.05


@dataclass(frozen=True)
class Choice:
    """The fitted judges, how far to trust them, and the accuracy of each panel that was tried."""

    panel: Panel
    trust: Trust
    floor: float
    accuracies: dict[str, float]


@dataclass(frozen=True)
class Panels:
    """The panels to choose from. `named` is the user's own, and `inference` is for NLI pairs. They leave no choice."""

    settings: Judging
    seed: int
    named: Panel | None = None
    inference: Panel | None = None
    usual: Panel | None = None
    encoder: Panel | None = None
    zero_shot: Panel | None = None
    tuned: Panel | None = None

    @classmethod
    def from_config(cls, dataset: Dataset, target: ModelRef, config: Config) -> Self:
        def panel(names: Sequence[str], given: bool = False) -> Panel | None:
            judges = {name: _judge(name, dataset, config) for name in names}
            others = {
                name: judge
                for name, judge in judges.items()
                if judge.folds or target.revision not in [ref.revision for ref in models_of(judge).values()]
            }
            if given and len(others) < len(judges):
                raise InputError(f"--judge: {target.name} is the target, and cannot judge itself. Name another model.")
            return Panel(" and ".join(others), tuple(others.values())) if others else None

        settings, learnable = config.judging, len(dataset.labelled) >= FEWEST_ROWS
        if config.judge:
            return cls(settings, config.seed, panel(config.judge, given=True))
        inference = panel((["nli"] if settings.short_pair_judge else [*settings.pair_judges]) * dataset.pairs)
        if settings.text_judges and dataset.labelled:
            return cls(settings, config.seed, None, inference, panel(settings.text_judges))
        encoder, tuned = panel(["encoder"] * learnable), panel(["tuned"] * (len(dataset.labelled) >= FEWEST_TO_TUNE))
        zero_shot = panel([] if dataset.pairs else ["zero-shot"])
        return cls(settings, config.seed, None, inference, None, encoder, zero_shot, tuned)

    @property
    def uses(self) -> tuple[str, ...]:
        panels = [value for value in vars(self).values() if isinstance(value, Panel)]
        return ("judge", "judging", *(name for panel in panels for judge in panel.judges for name in judge.uses))

    def choose(
        self,
        target: Classifier,
        parts: Parts,
        taught: list[Example],
        texts: list[Example],
        runtime: Runtime,
        generated: bool,
    ) -> Choice:
        """Return the most accurate panel, or a close runner-up if only that one can confirm anything.

        `taught` are further rows to learn from, and `texts` a few unlabelled ones, for a run that has no others.
        """
        trials, accuracies = list[tuple[Panel, Rows, list[Checked] | None]](), dict[str, float]()
        options = self._options(target.labels, parts, taught, runtime)
        for panel, rows in options:
            if max(accuracies.values(), default=0) >= UNBEATABLE:
                break
            panel, checked = panel.fit(rows.training or texts, target.labels, runtime), None
            if panel.folds:
                checked = panel.check(rows, target, runtime, panel.floor(self.settings, generated))
                accuracies[panel.name] = float(np.mean([row.right for row in checked] or 0))
            elif len(options) > 1:
                accuracies[panel.name] = _zero_shot_accuracy(panel, rows.measuring, target.labels)
            trials.append((panel, rows, checked))
        choices = list[Choice]()
        for panel, rows, checked in sorted(trials, key=lambda trial: -accuracies.get(trial[0].name, 0)):
            if choices and (
                choices[-1].trust.basis != "too poor" or accuracies[panel.name] < max(accuracies.values()) - RUNNER_UP
            ):
                break
            floor = panel.floor(self.settings, generated)
            checked = panel.check(rows, target, runtime, floor) if checked is None else checked
            choices.append(Choice(panel, panel.trust(checked, self.settings, floor, rows.held_out), floor, accuracies))
        return next((choice for choice in choices if choice.trust.basis != "too poor"), choices[0])

    def _options(
        self, labels: tuple[str, ...], parts: Parts, taught: list[Example], runtime: Runtime
    ) -> list[tuple[Panel, Rows]]:
        """Return the panels that suit these labels and fit the budget, the cheapest first, each with its rows."""
        labelled = parts.dev + parts.train
        seconds = budget_seconds(len(labelled), self.settings, runtime)

        def option(panel: Panel, rate: float = np.inf) -> tuple[Panel, Rows]:
            return panel, rows_for(panel, parts, taught, rate * seconds, self.settings.rows, self.seed)

        if self.named:
            return [option(self.named)]
        if self.inference and {*map(fold_label, labels)} <= set(NLI.values()):
            return [option(self.inference, PRETRAINED_RATE)]
        if self.usual:
            return [option(self.usual)]
        learnable = len({row.label for row in labelled}) > 1
        options = [option(self.encoder, ENCODER_RATE)] if self.encoder and learnable else []
        described = all(
            not is_index(label) or label in self.settings.descriptions | self.settings.label_map for label in labels
        )
        if self.zero_shot and described and (len(labels) <= MOST_ZERO_SHOT_LABELS or not options):
            options.append(option(self.zero_shot, PRETRAINED_RATE / max(1, len(labels) - 1)))
        tuning_words = min(
            self.settings.words, self.settings.training.epochs * sum(word_count(row.text) for row in parts.train)
        )
        if (
            self.tuned
            and tuning_words <= TUNING_RATE * seconds / 2
            and set(labels) <= {row.label for row in parts.train}
        ):
            options.append(option(self.tuned))
        if not options:
            raise InputError(
                f"No judge can tell what the labels {listing(labels)} mean. Pass {FEWEST_ROWS} or more labelled rows, "
                "name a --judge, or for single texts describe each: --set judging.descriptions.LABEL='a complaint'."
            )
        return options


def _judge(name: str, dataset: Dataset, config: Config) -> Judge:
    if name in JUDGES:
        return JUDGES[name].from_config(config)
    ref = find_model(name, dataset.texts)
    if not dataset.pairs and inference_model(ref, Runtime()):
        return EntailmentShares((ref,), config.judging)
    return NamedJudge(ref, config.judging, config.chat)


def _zero_shot_accuracy(panel: Panel, rows: list[Example], labels: tuple[str, ...]) -> float:
    """Return the judge's accuracy on a sample, when it is asked about every label."""
    sample = rows[: TRIAL_QUESTIONS // len(labels)]
    found = panel.judges[0].probabilities([row.text for row in sample], [None] * len(sample))
    return float(np.mean([labels[best] == row.label for best, row in zip(found.argmax(1), sample, strict=True)]))
