"""NaturalAdversaries (section 3): probe the target, train the generator, and decode with the label reversed.

Departure: the generator can learn from its confirmed failures as it goes.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice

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
from natadv.config import Config, Decoding, Probe
from natadv.datasets import Example, Parts, short_first, shuffled, with_written, written
from natadv.decoding import Request, decode
from natadv.generator import fit_generator
from natadv.patterns import PROFANITY
from natadv.probe import Probed, attribution_method, predictions, probe
from natadv.prompts import Prompt
from natadv.relearning import models_to_follow
from natadv.task import reversed_labels
from natadv.verification import Verifier

Lesson = tuple[Prompt, str]


@dataclass(frozen=True)
class Ask:
    """Write a text that is `label`, and that the target takes for `predicted`."""

    seed: Example
    keys: list[str]
    predicted: str
    label: str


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
        generator, history = fit_generator(lessons, target.labels, base, config.generator, target.runtime, config.seed)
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
    asks = _varied(
        [Ask(s.example, s.keys, s.predicted, label) for s in seeds for label in others[s.predicted]], config.count
    )
    made: list[Candidate] = []
    while todo := asks[len(made) :][: len(made) or config.relearn_after]:
        decoding = config.decoding
        if models := models_to_follow(made):
            with run.stage("relearn"):
                generator = _relearn(generator, models, lessons, target, config)
            if not isinstance(todo[0].seed.text, str):
                todo = _on_new_premises(todo, short_first(parts.test, config.probe.longest), made)
                decoding = decoding.model_copy(update={"guidance": 0})
        with run.stage("decode"):
            new = _write(todo, made, generator, decoding, target, config)
        with run.stage("verify"):
            made += verifier.verify(new, made)
    return made


def _write(
    asks: Sequence[Ask],
    made: Sequence[Candidate],
    generator: ModelRef,
    settings: Decoding,
    target: Classifier,
    config: Config,
) -> list[Candidate]:
    requests = [
        Request(
            _prompt(ask.seed.text, ask.keys, ask.predicted, ask.label, target, config),
            target.labels.index(ask.predicted),
            number,
        )
        for number, ask in enumerate(asks, len(made))
    ]
    earlier = [written(candidate.text) for candidate in made]
    decoded = map_rows(
        "decode/5", decode, requests, earlier, generator, target.runtime, settings, config.seed, size=450
    )
    release_models()
    return [
        Candidate(
            f"c{number}",
            ask.seed.id,
            with_written(ask.seed.text, new.text),
            ask.keys,
            ask.label,
            rejection=None if new.finished else "cut off",
        )
        for number, (ask, new) in enumerate(zip(asks, decoded, strict=True), len(made) + 1)
    ]


def _on_new_premises(asks: Sequence[Ask], seeds: Sequence[Example], made: Sequence[Candidate]) -> list[Ask]:
    """The same requests, without keys, on the premises used least. Keys would pull away from what has worked."""
    uses = Counter(candidate.text[0] for candidate in made)
    fresh = sorted({seed.text[0]: seed for seed in seeds}.values(), key=lambda seed: uses[seed.text[0]])
    return [replace(ask, seed=seed, keys=[]) for ask, seed in zip(asks, cycle(fresh))]


def _relearn(
    generator: ModelRef, models: Sequence[Candidate], lessons: Sequence[Lesson], target: Classifier, config: Config
) -> ModelRef:
    """Two passes in small steps, with some of the first lessons to keep its language."""
    rows = [
        (
            _prompt(m.text, m.keys if isinstance(m.text, str) else [], str(m.predicted), str(m.label), target, config),
            written(m.text),
        )
        for m in models
    ]
    rows = shuffled([*rows, *lessons[-1 - len(rows) // 4 :]], config.seed)
    usual = config.generator.training
    gentle = usual.model_copy(update={"epochs": 2, "learning_rate": usual.learning_rate / 2, "batch_size": 8})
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
    for ask in asks:
        keys = " ".join(ask.keys).casefold()
        theme = (ask.label, "profanity" if PROFANITY.search(keys) else keys)
        queues.setdefault(ask.label, []).append((uses[theme], ask))
        uses[theme] += 1
    usable = [
        [ask for used, ask in sorted(queue, key=lambda entry: entry[0]) if used <= len(queue) / 5]
        for queue in queues.values()
    ]
    return list(islice(chain.from_iterable(zip(*map(cycle, usable), strict=False)), count))
