"""Which judges a run uses."""

from advcommon.errors import InputError
from advcommon.models.references import ModelRef, find_model
from natadv.config import Config
from natadv.data.datasets import NLI
from natadv.data.examples import Dataset
from natadv.verification.judges import JUDGES
from natadv.verification.judges.named import NamedJudge
from natadv.verification.judges.protocol import Judge


def choose_judges(dataset: Dataset, target: ModelRef, config: Config) -> tuple[Judge, ...]:
    """Return the named judges. By default NLI pairs have NLI models, and other rows two fitted judges."""
    labels = {str(config.label_map.get(str(e.label), e.label)).casefold() for e in dataset.labelled}
    usual = [name for name in config.judging.pair_judges if name != config.target]
    names = config.judge or (usual if dataset.pairs and labels <= set(NLI.values()) else ("words", "tuned"))
    judges: list[Judge] = [
        JUDGES[name].from_config(config)
        if name in JUDGES
        else NamedJudge(find_model(name, dataset.texts), config.judging)
        for name in names
    ]
    if any(isinstance(judge, NamedJudge) and judge.ref.revision == target.revision for judge in judges):
        raise InputError(f"--judge: {target.name} is the target, and cannot judge itself. Name another model.")
    return tuple(judges)
