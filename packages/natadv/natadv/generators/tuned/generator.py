"""NaturalAdversaries (section 3): probe the target, train the generator, and decode with the label reversed.

Departure: the generator can learn from its confirmed failures as it goes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from advcommon.config import Attribution
from advcommon.errors import InputError
from advcommon.execution.shards import map_rows
from advcommon.models.loading import release_models
from advcommon.models.references import ModelRef, find_model
from advcommon.records import Text
from natadv.config import Config, Decoding, Generator, Probe
from natadv.data.candidates import Candidate
from natadv.data.examples import Example, with_written, written
from natadv.data.splits import short_first
from natadv.data.task import require_gradients, reversed_labels
from natadv.generators.keys import Probed, attribution_method, predictions, probe
from natadv.generators.protocol import Job
from natadv.generators.tuned.decoding import Request, decode
from natadv.generators.tuned.prompts import Prompt
from natadv.generators.tuned.relearning import failures_to_relearn, relearn
from natadv.generators.tuned.seeds import Ask, on_new_premises, training_pool, varied_asks, with_familiar_keys
from natadv.generators.tuned.training import fit_generator

FEWEST_ROWS = 20
SHARD_TEXTS = 450


@dataclass(frozen=True)
class TunedGenerator:
    base: ModelRef
    settings: Generator
    probing: Probe
    attribution: str | None
    explain: Attribution
    decoding: Decoding
    relearn_after: int | None
    uses: ClassVar = ("generator", "probe", "attribution", "explain", "decoding", "relearn_after")

    @classmethod
    def from_config(cls, config: Config) -> Self:
        if config.attribution == "ig":
            require_gradients(config.target, "--attribution ig")
        return cls(find_model(config.generator.model), *(getattr(config, name) for name in cls.uses))

    def generate(self, job: Job) -> list[Candidate]:
        run, labels = job.run, job.target.labels
        examples = self._training_examples(job)
        with run.stage("train"):
            model, history = fit_generator(examples, labels, self.base, self.settings, job.runtime, job.seed)
        run.curves |= {f"generator.{name}": curve for name, curve in history.items()}
        run.metrics["dev_loss"] = min(history["dev_loss"])
        asks, made = self._asks([text for _, text in examples], job), list[Candidate]()
        while batch := asks[len(made) :][: len(made) or self.relearn_after]:
            decoding = self.decoding
            if failures := failures_to_relearn(made):
                pairs = not isinstance(failures[0].text, str)
                new = [self._example(f.text, [] if pairs else f.keys, f.predicted, f.label, labels) for f in failures]
                with run.stage("relearn"):
                    model = relearn(model, new, examples, labels, self.settings, job.runtime, job.seed)
                if pairs:
                    batch = on_new_premises(batch, short_first(job.parts.test, self.probing.longest), made)
                    decoding = decoding.model_copy(update={"guidance": 0})
            with run.stage("decode"):
                candidates = self._write(batch, made, model, decoding, job)
            made += job.verify(candidates, made)
        return made

    def _training_examples(self, job: Job) -> list[tuple[Prompt, str]]:
        if len(job.parts.train) < FEWEST_ROWS or not job.parts.test:
            raise InputError(
                f"The data leaves {len(job.parts.train)} labelled rows to train on and {len(job.parts.test)} to start "
                "from. The tuned generator needs thousands for good results: pass more, or --generator prompted."
            )
        with job.run.stage("probe"):
            probed, queries = self._probe(training_pool(job.parts, self.probing), self.probing.rows, job)
        if len(probed) < 2:
            raise InputError(f"{job.target.ref.name} gets almost every training row wrong. Check --label-map.")
        job.run.counts |= {"training_rows": len(probed), "training_queries": queries}
        return [self._example(p.example.text, p.keys, p.predicted, p.example.label, job.target.labels) for p in probed]

    def _asks(self, training_texts: Sequence[str], job: Job) -> list[Ask]:
        with job.run.stage("seeds"):
            release_models()
            seeds, queries = self._probe(job.parts.test, min(job.count, self.probing.seeds or job.count), job)
        job.run.counts["queries"] += queries
        if not seeds:
            raise InputError(f"{job.target.ref.name} gets every held-out row wrong. Check --label-map.")
        seeds, labels = with_familiar_keys(seeds, training_texts, self.decoding.familiar), job.target.labels
        others = {said: reversed_labels(said, labels, self.decoding.opposites) for said in labels}
        asks = [
            Ask(seed.example, seed.keys, seed.predicted, label) for seed in seeds for label in others[seed.predicted]
        ]
        return varied_asks(asks, job.count)

    def _probe(self, examples: Sequence[Example], rows: int | None, job: Job) -> tuple[list[Probed], int]:
        """Return up to `rows` examples with their keys, and the target's queries. The paper leaves out its mistakes."""
        probing, target = self.probing, job.target
        kept, asked = predictions(
            short_first(examples, probing.longest), rows or len(examples), target, probing.mistakes
        )
        method = "random" if probing.keys == "random" else attribution_method(target, self.attribution)
        settings = self.explain.model_copy(update={"steps": probing.ig_steps, "samples": probing.lime_samples})
        probed = probe([row for row, _ in kept], [label for _, label in kept], target, method, settings, job.seed)
        return probed, asked + sum(each.explanation.queries for each in probed)

    def _example(
        self, text: Text, keys: Sequence[str], predicted: str | None, label: str | None, labels: Sequence[str]
    ) -> tuple[Prompt, str]:
        """Return a row as the generator sees it: its prompt, and the text to write."""
        said, premise = (
            labels.index(str(predicted)) if self.probing.mistakes else None,
            None if isinstance(text, str) else text[0],
        )
        return Prompt(premise, tuple(keys), said, labels.index(str(label))), written(text)

    def _write(
        self, asks: Sequence[Ask], made: Sequence[Candidate], model: ModelRef, settings: Decoding, job: Job
    ) -> list[Candidate]:
        labels, earlier = job.target.labels, [written(candidate.text) for candidate in made]
        requests = [
            Request(
                self._example(ask.seed.text, ask.keys, ask.predicted, ask.label, labels)[0],
                labels.index(ask.predicted),
                number,
            )
            for number, ask in enumerate(asks, len(made))
        ]
        decoded = map_rows(
            "decode/5", decode, requests, earlier, model, job.runtime, settings, job.seed, size=SHARD_TEXTS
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
