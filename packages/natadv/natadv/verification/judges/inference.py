"""The judges of NLI pairs. The limits were chosen on halves of ANLI's test sets and of SNLI's dev set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from advcommon.errors import InputError
from advcommon.models.references import find_model
from advcommon.models.runtime import Runtime
from advcommon.records import Text
from natadv.config import Config
from natadv.data.examples import Example
from natadv.verification.judges.named import NamedJudge
from natadv.verification.judges.protocol import Judge

WORTH_ASKING = 0.7
SHORT_PREMISE = 30
"""Words. Models trained on passages misread captions and other single sentences, whose conventions differ."""
PASSAGE_DOUBT = 4
"""On passages, where no further model helps, the strong one needs .995 to be as reliable as two are at .98."""


@dataclass(frozen=True)
class InferenceJudge(Judge):
    """`judges` must agree, and the last gives the confidence. On short premises, so does `short`."""

    judges: tuple[NamedJudge, ...]
    short: NamedJudge | None
    labels: tuple[str, ...] = ()

    @classmethod
    def from_config(cls, config: Config) -> Self:
        def judge(name: str | None) -> NamedJudge | None:
            return NamedJudge(find_model(name), config.judging, config.chat) if name and name != config.target else None

        if not (judges := tuple(filter(None, map(judge, config.judging.pair_judges)))):
            raise InputError("Setting 'judging.pair_judges' needs a model other than the target. Name one.")
        return cls(judges, judge(config.judging.short_pair_judge))

    def fit(self, rows: Sequence[Example], labels: tuple[str, ...], runtime: Runtime) -> Self:
        judges = tuple(judge.fit(rows, labels, runtime) for judge in self.judges)
        return replace(self, judges=judges, short=self.short and self.short.fit(rows, labels, runtime), labels=labels)

    def probabilities(self, texts: Sequence[Text], predicted: Sequence[str | None]) -> np.ndarray:
        found = self.judges[0].probabilities(texts, predicted)
        best = found.argmax(1)
        disputed = np.array([self.labels[column] != said for column, said in zip(best, predicted, strict=True)])
        confidence, short = found.max(1), np.array([len(text[0].split()) <= SHORT_PREMISE for text in texts])

        def second_opinion(judge: NamedJudge, asked: np.ndarray) -> np.ndarray:
            rows = np.flatnonzero(asked)
            return judge.probabilities([texts[row] for row in rows.tolist()], [None] * len(rows))[
                np.arange(len(rows)), best[rows]
            ]

        for judge in self.judges[1:]:
            asked = disputed & (confidence >= WORTH_ASKING)
            confidence[asked] = second_opinion(judge, asked)
        if self.short:
            asked = disputed & short & (confidence >= WORTH_ASKING)
            confidence[asked] = np.minimum(confidence[asked], second_opinion(self.short, asked))
        confidence[~short] **= PASSAGE_DOUBT
        found[disputed] = (np.eye(len(self.labels))[best] * confidence[:, None])[disputed]
        return found
