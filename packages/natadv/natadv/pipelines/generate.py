"""`natadv generate`: probe, train, decode with the label reversed (section 3), then verify."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, cycle, islice

from advcommon.attribution.words import sides
from advcommon.errors import InputError
from advcommon.execution.shards import map_rows
from advcommon.models.classifier import Classifier
from advcommon.models.loading import release_models
from advcommon.models.references import ModelRef
from advcommon.runs import Run
from advcommon.text import folded_words
from natadv.baselines.search import attack
from natadv.candidates import Candidate
from natadv.config import Config, Probe
from natadv.datasets import Dataset, Example, Parts, partition, with_written, written
from natadv.decoding import Request, decode
from natadv.findings import calibration_grid, report_candidates
from natadv.generator import fit_generator
from natadv.patterns import PROFANITY
from natadv.probe import Probed, attribution_method, predictions, probe
from natadv.prompts import Prompt
from natadv.task import open_target, reversed_labels
from natadv.verification import fit_verifier

FEWEST_ROWS = 20


def generate(run: Run, dataset: Dataset, models: Mapping[str, ModelRef], config: Config) -> None:
    target, examples = open_target(run, models["target"], dataset, config)
    parts = partition(examples, config.seed)
    if len(parts.train) < FEWEST_ROWS or not parts.test:
        raise InputError(
            f"{dataset.source} leaves {len(parts.train)} rows to train on and {len(parts.test)} to start from. "
            f"Pass more rows: at least {2 * FEWEST_ROWS}, and thousands for good results."
        )
    verifier = fit_verifier(run, target, parts, models, config)
    if config.method == "natadv":
        candidates = natural_adversaries(run, target, parts, models["generator"], config)
    else:
        with run.stage("attack"):
            candidates = attack(run, target, _short_first(parts.test, config), models, config)
    with run.stage("verify"):
        release_models()
        candidates = verifier.verify(candidates)
    run.counts["queries"] += len(candidates)
    run.metrics["natural_proxy"] = sum(c.extra["fluent"] for c in candidates) / len(candidates)
    run.metrics["differs_from_requested"] = sum(c.predicted != c.requested for c in candidates) / len(candidates)
    trust = calibration_grid(run, verifier.directions.values(), candidates, config.judging.threshold is not None)
    report_candidates(run, candidates, [trust])


def natural_adversaries(run: Run, target: Classifier, parts: Parts, base: ModelRef, config: Config) -> list[Candidate]:
    with run.stage("probe"):
        training, queries = _probe(_training_pool(parts, config.probe), config.probe.rows, target, config)
    if len(training) < 2:
        raise InputError(f"{target.ref.name} gets almost every training row wrong. Check --label-map.")
    with run.stage("train"):
        examples = [(_prompt(p, str(p.example.label), target, config), written(p.example.text)) for p in training]
        generator, history = fit_generator(examples, target.labels, base, config.generator, target.runtime, config.seed)
    run.counts |= {"training_rows": len(training), "training_queries": queries}
    run.curves |= {f"generator.{name}": curve for name, curve in history.items()}
    run.metrics["dev_loss"] = min(history["dev_loss"])
    with run.stage("seeds"):
        release_models()
        seeds, run.counts["queries"] = _probe(
            parts.test, min(config.count, config.probe.seeds or config.count), target, config
        )
    if not seeds:
        raise InputError(f"{target.ref.name} gets every held-out row wrong. Check --label-map.")
    with run.stage("decode"):
        seeds = _with_familiar_keys(seeds, [text for _, text in examples], config.decoding.familiar)
        wanted = {said: reversed_labels(said, target.labels, config.decoding.opposites) for said in target.labels}
        asks = _varied([(seed, label) for seed in seeds for label in wanted[seed.predicted]], config.count)
        requests = [
            Request(_prompt(seed, label, target, config), target.labels.index(seed.predicted), number)
            for number, (seed, label) in enumerate(asks)
        ]
        decoded = map_rows(
            "decode/4", decode, requests, generator, target.runtime, config.decoding, config.seed, size=450
        )
    return [
        Candidate(
            f"c{number}",
            seed.example.id,
            with_written(seed.example.text, new.text),
            seed.keys,
            label,
            rejection=None if new.finished else "cut off",
        )
        for number, ((seed, label), new) in enumerate(zip(asks, decoded, strict=True), 1)
    ]


def _probe(
    examples: Sequence[Example], rows: int | None, target: Classifier, config: Config
) -> tuple[list[Probed], int]:
    """Attribute up to `rows` examples, and count the target's queries. The paper leaves out its mistakes."""
    kept, asked = predictions(_short_first(examples, config), rows or len(examples), target, config.probe.mistakes)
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


def _short_first(examples: Sequence[Example], config: Config) -> list[Example]:
    """Rows within the word limit, in their seeded order, then the longer ones from the shortest up."""
    limit = config.probe.longest
    return sorted(examples, key=lambda e: max(limit, sum(len(part.split()) for part in sides(e.text))) if limit else 0)


def _prompt(probed: Probed, label: str, target: Classifier, config: Config) -> Prompt:
    premise = None if isinstance(probed.example.text, str) else probed.example.text[0]
    predicted = target.labels.index(probed.predicted) if config.probe.mistakes else None
    return Prompt(premise, tuple(probed.keys), predicted, target.labels.index(label))


def _varied(asks: Sequence[tuple[Probed, str]], count: int) -> list[tuple[Probed, str]]:
    """`count` requests, taking the labels in turn. Within a label, keys that were used least come first.

    All profanity counts as one key, so that it cannot swamp the output. Seeds repeat when there are too few.
    """
    queues: dict[str, list[tuple[int, tuple[Probed, str]]]] = {}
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
