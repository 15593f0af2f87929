"""Generators make candidates: the paper's own, and the word-substitution attacks that it is compared with (4.1)."""

from typing import TYPE_CHECKING

from advcommon.parts import Registry

if TYPE_CHECKING:
    from natadv.generators.protocol import Generator

GENERATORS: "Registry[Generator]" = Registry(
    "--method",
    {
        "natadv": "natadv.generators.tuned.generator:TunedGenerator",
        "textfooler": "natadv.generators.textfooler:TextFooler",
        "hotflip": "natadv.generators.hotflip:HotFlip",
    },
)
