"""Essay scorers: one module a kind, and what all kinds share."""

from typing import TYPE_CHECKING

from advcommon.parts import Registry

if TYPE_CHECKING:
    from maplag.scorers.protocol import Scorer

SCORERS: "Registry[Scorer]" = Registry(
    "--model",
    {
        "best": "maplag.scorers.kernel:KernelScorer",
        "bilstm": "maplag.scorers.network:BiLSTM",
        "bigru": "maplag.scorers.network:BiGRU",
        "bert": "maplag.scorers.network:BertNetwork",
    },
)
