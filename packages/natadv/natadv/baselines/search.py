"""Run a baseline on the texts that the target gets right."""

from collections.abc import Mapping, Sequence

from advcommon.errors import InputError
from advcommon.execution.shards import map_rows
from advcommon.models.classifier import Classifier
from advcommon.models.encoders import Encoder
from advcommon.models.references import ModelRef
from advcommon.runs import Run
from natadv.baselines.substitutes import Substitutes
from natadv.baselines.textfooler import textfooler
from natadv.candidates import Candidate
from natadv.config import Config
from natadv.datasets import Example, with_written
from natadv.probe import predictions


def attack(
    run: Run, target: Classifier, seeds: Sequence[Example], models: Mapping[str, ModelRef], config: Config
) -> list[Candidate]:
    """One candidate per text attacked. Its requested label is its source's, which the attack means to keep."""
    kept, asked = predictions(seeds, config.count, target, mistakes=False)
    if not kept:
        raise InputError(
            f"{target.ref.name} gets every held-out row wrong, so there is none to attack. Check --label-map."
        )
    if len(kept) < config.count:
        run.note(
            f"Only {len(kept)} of the {config.count} texts were attacked: the target gets no more test rows right."
        )
    rows = [(example.text, target.labels.index(label)) for example, label in kept]
    shared = (target, Encoder(models["similarity"], target.runtime), config.attack)
    if config.method == "hotflip":
        from natadv.baselines.hotflip import hotflip  # captum is slow to import

        variant = "hotflip (target's embedding neighbours)"
        outcomes = map_rows("hotflip/1", hotflip, rows, *shared, size=32)
    else:
        vectors = config.attack.vectors is not None
        substitutes = Substitutes(models["substitutes"], vectors, target.runtime, config.attack.candidates)
        variant = f"textfooler ({'word vectors' if vectors else 'masked-LM substitutes'})"
        outcomes = map_rows("textfooler/1", textfooler, rows, *shared, substitutes, size=32)
    run.note(f"Method: {variant}.", warn=False)
    run.counts["queries"] = asked + sum(outcome.queries for outcome in outcomes)
    return [
        Candidate(
            f"c{number}",
            example.id,
            with_written(example.text, outcome.text),
            outcome.replaced,
            label,
            rejection=None if outcome.replaced else "unchanged",
            extra={"method": variant},
        )
        for number, ((example, label), outcome) in enumerate(zip(kept, outcomes, strict=True), 1)
    ]
