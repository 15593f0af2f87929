"""The rows to tune on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

from advcommon.records import Row
from natadv.config import Hardening
from natadv.data.examples import Example, text_cells
from natadv.data.splits import shuffled
from natadv.repair.mentions import harmless_mentions

LOPSIDED, MOST_WEIGHT = 0.7, 3


@dataclass(frozen=True)
class Mix:
    """`spare` has as many further ordinary rows as there are failures, repeating some where there are too few."""

    failures: list[Example]
    replayed: list[Example]
    mentions: list[Example]
    spare: list[Example]

    @property
    def examples(self) -> list[Example]:
        return [Example("", row.text, row.label) for row in [*self.failures, *self.replayed, *self.mentions]]

    @property
    def weights(self) -> list[float]:
        """Those that even out the failures' labels, where one has most of them and would pull the model towards it."""
        counts = Counter(row.label for row in self.failures)
        if max(counts.values(), default=0) <= LOPSIDED * counts.total():
            return []
        return [min(MOST_WEIGHT, counts.total() / len(counts) / counts[row.label]) for row in self.failures]

    @property
    def control(self) -> "Mix":
        """The same rows and number of steps, with ordinary rows in the failures' place."""
        return replace(self, failures=self.spare)

    def rows(self) -> list[Row]:
        parts = {"failure": self.failures, "replayed": self.replayed, "mention": self.mentions}
        return [
            {"id": row.id, **text_cells(row.text), "label": row.label, "origin": origin}
            for origin, rows in parts.items()
            for row in rows
        ]


def training_mix(
    failures: Sequence[Example], ordinary: list[Example], harmless: str | None, settings: Hardening, seed: int
) -> Mix:
    """Return failures, replayed rows, and for a classifier of abuse harmless mentions, in the settings' shares."""
    chosen = shuffled(failures, seed)[: settings.examples]
    taught = harmless_mentions(harmless, ["harden", "teach"], seed) if harmless else []
    mentions = list(islice(cycle(taught), round(settings.mentions * len(chosen))))
    replayed = ordinary[: round(settings.replay * len(chosen))]
    return Mix(chosen, replayed, mentions, list(islice(cycle(ordinary), len(replayed), len(replayed) + len(chosen))))
