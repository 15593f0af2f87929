"""Fillers write new wordings for a phrase (3.3). Whatever they write must pass the same guards."""

from typing import TYPE_CHECKING

from advcommon.parts import Registry

if TYPE_CHECKING:
    from maplag.rewriting.fillers.protocol import Filler

FILLERS: "Registry[Filler]" = Registry(
    "--rewriter",
    {
        "phrase": "maplag.rewriting.fillers.phrase:PhraseFiller",
        "synonym": "maplag.rewriting.fillers.bart:SynonymFiller",
    },
)
"""The fillers that `--rewriter` can name. Any other name is a model."""
