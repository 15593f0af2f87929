"""Judges: models, other than the target, that say what a text's label really is."""

from typing import TYPE_CHECKING

from advcommon.parts import Registry

if TYPE_CHECKING:
    from natadv.verification.judges.protocol import Judge

JUDGES: "Registry[Judge]" = Registry(
    "--judge",
    {
        "encoder": "natadv.verification.judges.encoder:EncoderJudge",
        "zero-shot": "natadv.verification.judges.zero_shot:ZeroShotJudge",
        "nli": "natadv.verification.judges.inference:InferenceJudge",
        "words": "natadv.verification.judges.words:WordJudge",
        "tuned": "natadv.verification.judges.tuned:TunedJudge",
    },
)
"""The judges that `--judge` can name. Any other name is a model."""
