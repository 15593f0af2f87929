"""Judges that must all agree: fitting them, and measuring them on rows that they did not learn from."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from advcommon.attribution.words import sides
from advcommon.errors import InputError
from advcommon.models.classifier import Classifier
from advcommon.models.runtime import Runtime
from natadv.config import Judging
from natadv.data.examples import Example
from natadv.verification.calibration import Checked, Trust, calibrate
from natadv.verification.judges.protocol import Judge
from natadv.verification.verdicts import Verdict, verdicts

GENERATED_FLOOR = 0.7
"""Generated text is harder to judge than the rows that measure the judges."""


@dataclass(frozen=True)
class Rows:
    """What a panel is given. `measuring` may overlap `training`. If `held_out`, the user marked those rows as dev."""

    training: list[Example]
    measuring: list[Example]
    held_out: bool


@dataclass(frozen=True)
class Panel:
    name: str
    judges: tuple[Judge, ...]

    @property
    def folds(self) -> int:
        return min((judge.folds for judge in self.judges if judge.folds), default=0)

    @property
    def default_threshold(self) -> float:
        return max((judge.default_threshold for judge in self.judges if not judge.only_votes), default=0.98)

    def floor(self, settings: Judging, generated: bool) -> float:
        """Return the least confidence that can confirm."""
        own = max(
            GENERATED_FLOOR * generated, *(0 if judge.only_votes else judge.least_threshold for judge in self.judges)
        )
        return next(value for value in (settings.threshold, settings.floor, own) if value is not None)

    def fit(self, rows: Sequence[Example], labels: tuple[str, ...], runtime: Runtime) -> "Panel":
        present = {row.label for row in rows} - {None}
        if self.folds and len(present) < (len(labels) if self.folds == 1 else 2):
            raise InputError(
                f"No training row is labelled '{min(set(labels) - present)}', so the judge '{self.name}' cannot be "
                "fitted. Pass more labelled rows, or another --judge."
            )
        return replace(self, judges=tuple(judge.fit(rows, labels, runtime) for judge in self.judges))

    def check(self, rows: Rows, target: Classifier, runtime: Runtime, floor: float) -> list[Checked]:
        """Return the fitted panel's verdicts on the measuring rows, by copies that were fitted without them."""
        measuring, found = rows.measuring, dict[int, Verdict]()
        predicted = target.predict([row.text for row in measuring])
        for fold in range(max(1, self.folds)):
            held = [index for index, row in enumerate(measuring) if self._fold(row) == fold]
            rest = [row for row in rows.training if self._fold(row) != fold]
            if held and (self.folds < 2 or len({row.label for row in rest}) > 1):
                panel = self.fit(rest, target.labels, runtime) if self.folds > 1 else self
                texts, said = [measuring[index].text for index in held], [predicted[index] for index in held]
                found |= zip(held, verdicts(panel.judges, texts, said, target.labels, floor), strict=True)
        return [Checked(str(measuring[index].label), predicted[index], found[index]) for index in sorted(found)]

    def trust(self, checked: Sequence[Checked], settings: Judging, floor: float, held_out: bool) -> Trust:
        if settings.threshold is not None:
            return Trust("fixed", checked, settings.threshold)
        default, learnt = max(floor, self.default_threshold), bool(self.folds) and settings.floor is None
        return calibrate(checked, settings.precision, floor, default, not held_out, learnt)

    def _fold(self, row: Example) -> int:
        """Equal texts, and pairs with one premise, share a fold."""
        return zlib.crc32(sides(row.text)[0].casefold().strip().encode()) % max(1, self.folds)
