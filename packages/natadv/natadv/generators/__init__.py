"""Generators make candidates: the paper's own, a prompted one, edits of NLI pairs, and the baselines (4.1)."""

from typing import TYPE_CHECKING

from advcommon.parts import Registry

if TYPE_CHECKING:
    from natadv.generators.protocol import Generator

GENERATORS: "Registry[Generator]" = Registry(
    "--method",
    {
        "tuned": "natadv.generators.tuned.generator:TunedGenerator",
        "prompted": "natadv.generators.prompted.generator:PromptedGenerator",
        "edits": "natadv.generators.edits.generator:EditingGenerator",
        "textfooler": "natadv.generators.textfooler:TextFooler",
        "hotflip": "natadv.generators.hotflip:HotFlip",
    },
)
