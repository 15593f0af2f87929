"""NaturalAdversaries (section 3): probe the target, train the generator, and decode with the label reversed.

Departure: the generator can learn from its confirmed failures as it goes.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, cycle, islice

import numpy as np

from advcommon.attribution.words import sides
from advcommon.errors import InputError
from advcommon.execution.shards import map_rows
from advcommon.models.classifier import Classifier
from advcommon.models.loading import release_models
from advcommon.models.references import ModelRef
from advcommon.records import Text
from advcommon.runs import Run
from advcommon.text import folded_words
from natadv.candidates import Candidate
from natadv.config import Config, Probe
from natadv.datasets import Example, Parts, short_first, with_written, written
from natadv.decoding import Request, decode
from natadv.generator import fit_generator
from natadv.patterns import PROFANITY
from natadv.probe import Probed, attribution_method, predictions, probe
from natadv.prompts import Prompt
from natadv.task import reversed_labels
from natadv.verification import Verifier

Ask = tuple[Probed, str]
Lesson = tuple[Prompt, str]


def natural_adversaries(run: Run, parts: Parts, base: ModelRef, verifier: Verifier, config: Config) -> list[Candidate]:
    """Verified candidates."""
    target = verifier.target
    with run.stage("probe"):
        training, queries = _probe(_training_pool(parts, config.probe), config.probe.rows, target, config)
    if len(training) < 2:
        raise InputError(f"{target.ref.name} gets almost every training row wrong. Check --label-map.")
    with run.stage("train"):
        lessons = [
            (
                _prompt(p.example.text, p.keys, p.predicted, str(p.example.label), target, config),
                written(p.example.text),
            )
            for p in training
        ]
        first, history = fit_generator(lessons, target.labels, base, config.generator, target.runtime, config.seed)
    run.counts |= {"training_rows": len(training), "training_queries": queries}
    run.curves |= {f"generator.{name}": curve for name, curve in history.items()}
    run.metrics["dev_loss"] = min(history["dev_loss"])
    with run.stage("seeds"):
        release_models()
        wanted = min(config.count, config.probe.seeds or config.count)
        seeds, run.counts["queries"] = _probe(parts.test, wanted, target, config)
    if not seeds:
        raise InputError(f"{target.ref.name} gets every held-out row wrong. Check --label-map.")
    seeds = _with_familiar_keys(seeds, [text for _, text in lessons], config.decoding.familiar)
    others = {said: reversed_labels(said, target.labels, config.decoding.opposites) for said in target.labels}
    asks = _varied([(seed, label) for seed in seeds for label in others[seed.predicted]], config.count)
    made: list[Candidate] = []
    while todo := asks[len(made) :][: len(made) or config.relearn_after]:
        with run.stage("relearn"):
            generator = _relearn(
                first, [candidate for candidate in made if candidate.confirmed], lessons, target, config
            )
        with run.stage("decode"):
            new = _write(todo, len(made), generator, target, config)
        with run.stage("verify"):
            made += verifier.verify(new, made)
    return made


def _write(asks: Sequence[Ask], start: int, generator: ModelRef, target: Classifier, config: Config) -> list[Candidate]:
    requests = [
        Request(
            _prompt(seed.example.text, seed.keys, seed.predicted, label, target, config),
            target.labels.index(seed.predicted),
            number,
        )
        for number, (seed, label) in enumerate(asks, start)
    ]
    decoded = map_rows("decode/4", decode, requests, generator, target.runtime, config.decoding, config.seed, size=450)
    release_models()
    return [
        Candidate(
            f"c{number}",
            seed.example.id,
            with_written(seed.example.text, new.text),
            seed.keys,
            label,
            rejection=None if new.finished else "cut off",
        )
        for number, ((seed, label), new) in enumerate(zip(asks, decoded, strict=True), start + 1)
    ]


def _relearn(
    generator: ModelRef, failures: Sequence[Candidate], lessons: Sequence[Lesson], target: Classifier, config: Config
) -> ModelRef:
    """One gentle pass over the failures, each twice and those of scarce labels four times, with some first lessons."""
    if not failures:
        return generator
    counts = Counter(failure.label for failure in failures)
    rows = [
        (_prompt(f.text, f.keys, str(f.predicted), str(f.label), target, config), written(f.text))
        for f in failures
        for _ in range(min(4, 2 * counts.most_common(1)[0][1] // counts[f.label]))
    ]
    rows += lessons[-len(failures) :]
    rows = [rows[at] for at in np.random.default_rng(config.seed).permutation(len(rows))]
    usual = config.generator.training
    gentle = usual.model_copy(update={"epochs": 1, "learning_rate": usual.learning_rate / 2, "batch_size": 16})
    settings = config.generator.model_copy(update={"training": gentle})
    return fit_generator(rows, target.labels, generator, settings, target.runtime, config.seed)[0]


def _probe(
    examples: Sequence[Example], rows: int | None, target: Classifier, config: Config
) -> tuple[list[Probed], int]:
    """Attribute up to `rows` examples, and count the target's queries. The paper leaves out its mistakes."""
    kept, asked = predictions(
        short_first(examples, config.probe.longest), rows or len(examples), target, config.probe.mistakes
    )
    method = "random" if config.probe.keys == "random" else attribution_method(target, config)
    settings = config.explain.model_copy(update={"steps": config.probe.ig_steps, "samples": config.probe.lime_samples})
    probed = probe(
        [example for example, _ in kept], [label for _, label in kept], target, method, settings, config.seed
    )
    return probed, asked + sum(p.explanation.queries for p in probed)


def _with_familiar_keys(seeds: Sequence[Probed], texts: Sequence[str], least: int) -> list[Probed]:
    """The generator forces a word that it has seldom seen into a sentence where it makes no sense.

    A word of the premise is in plain view. Seeds that lose all their keys are dropped, unless every seed does.
    """
    uses, kept = Counter(word for text in texts for word in set(folded_words(text))), list[Probed]()
    for seed in seeds:
        in_view = {word for premise in sides(seed.example.text)[:-1] for word in folded_words(premise)}
        keys = [key for key in seed.keys if all(uses[w] >= least or w in in_view for w in folded_words(key))]
        kept.append(replace(seed, keys=keys))
    return [seed for seed in kept if seed.keys] or kept


def _training_pool(parts: Parts, settings: Probe) -> list[Example]:
    """The chosen round's rows, then others to fill a sample. Dev rows serve where the round has no train rows."""
    in_train, in_dev = (any(e.round == settings.round for e in part) for part in (parts.train, parts.dev))
    examples = parts.dev + parts.train if in_dev and not in_train else parts.train
    chosen = [example for example in examples if example.round == settings.round]
    others = [example for example in examples if example.round != settings.round]
    return chosen if chosen and settings.rows is None else chosen + others


def _prompt(text: Text, keys: Sequence[str], predicted: str, label: str, target: Classifier, config: Config) -> Prompt:
    said = target.labels.index(predicted) if config.probe.mistakes else None
    return Prompt(None if isinstance(text, str) else text[0], tuple(keys), said, target.labels.index(label))


def _varied(asks: Sequence[Ask], count: int) -> list[Ask]:
    """`count` requests, taking the labels in turn. Within a label, keys that were used least come first.

    All profanity counts as one key, so that it cannot swamp the output. Seeds repeat when there are too few.
    """
    queues: dict[str, list[tuple[int, Ask]]] = {}
    uses = Counter[tuple[str, str]]()
    for seed, label in asks:
        keys = " ".join(seed.keys).casefold()
        theme = (label, "profanity" if PROFANITY.search(keys) else keys)
        queues.setdefault(label, []).append((uses[theme], (seed, label)))
        uses[theme] += 1
    usable = [
        [ask for used, ask in sorted(queue, key=lambda entry: entry[0]) if used <= len(queue) / 5]
        for queue in queues.values()
    ]
    return list(islice(chain.from_iterable(zip(*map(cycle, usable), strict=False)), count))
