"""NaturalAdversaries with no training: attribution finds the words that mislead the target, and an instruction model
writes a text of another label around each. It also starts texts with openings that call for hard constructions, and
gives new endings to rows that the target nearly gets wrong. The words of confirmed failures become further keys.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from advcommon.config import Attribution, Chat, read_yaml
from advcommon.errors import InputError
from advcommon.execution.shards import chunks, run_shards
from advcommon.models.references import ModelRef, find_model
from advcommon.records import Text
from natadv.config import Config, Prompting
from natadv.data.candidates import Candidate
from natadv.data.examples import Example, with_written, written
from natadv.data.overlap import copies
from natadv.data.splits import short_first
from natadv.data.task import require_gradients
from natadv.generators.keys import attribution_method, probe
from natadv.generators.prompted.confusions import directions, near_misses
from natadv.generators.prompted.leanings import ask_leanings
from natadv.generators.prompted.search import Ask, Search
from natadv.generators.prompted.writers import Prompt, ask_chat_model, sample_lines
from natadv.generators.protocol import Job

TEXTS_PER_ROUND, TEXTS_PER_PROMPT = 64, 16
SHORT_ROW = 30
RIVAL_EXAMPLES = 2
COPY = 0.6
"""The overlap of words and word pairs from which a text merely echoes a row that the prompts may have shown."""


@dataclass(frozen=True)
class PromptedGenerator:
    model: ModelRef
    settings: Prompting
    attribution: str | None
    explain: Attribution
    descriptions: dict[str, str]
    chat: Chat
    uses: ClassVar = ("generator", "prompting", "attribution", "explain", "probe")

    @classmethod
    def from_config(cls, config: Config) -> Self:
        if config.attribution == "ig":
            require_gradients(config.target, "--attribution ig")
        name = (
            config.prompting.model if config.generator.kind in ("auto", "tuned", "prompted") else config.generator.kind
        )
        explain = config.explain.model_copy(
            update={"steps": config.probe.ig_steps, "samples": config.probe.lime_samples}
        )
        return cls(
            find_model(name), config.prompting, config.attribution, explain, config.judging.descriptions, config.chat
        )

    def generate(self, job: Job) -> list[Candidate]:
        rows = short_first(job.rows(), SHORT_ROW)[: 10 * self.settings.rows]
        with job.run.stage("probe"):
            search = self._begin(rows, job)
        made: list[Candidate] = []
        while (left := job.count - len(made)) > 0:
            each = TEXTS_PER_PROMPT // (2 if len(search.directions) > TEXTS_PER_PROMPT else 1)
            sizes = [*map(len, chunks(range(min(left, TEXTS_PER_ROUND)), each))]
            if not (asks := search.next_asks(sizes)):
                raise InputError(
                    f"{job.target.ref.name} gives all the rows one label, so no word suggests another. Pass more rows."
                )
            with job.run.stage("decode"):
                new = self._write(search, asks, rows, len(made), job)
            new = job.verify_misses(_without_copies(new, rows), made)
            for ask, own in zip(asks, np.split(np.array(new), np.cumsum(sizes)[:-1]), strict=True):
                search.record(ask, own.tolist())
            with job.run.stage("probe"):
                self._learn(search, [Example(c.id, c.text, c.label) for c in new if c.confirmed], job)
            made += new
        return made

    def _begin(self, rows: list[Example], job: Job) -> Search:
        """Return a search that knows what the target does on the user's rows."""
        labels, found = job.target.labels, job.target.exact.cached_probabilities([row.text for row in rows])
        kept = np.flatnonzero(found.any(1))  # a chat target may give no label
        answered = [rows[index] for index in kept], found[kept]
        telling = self._telling_rows(*answered, labels)
        # Only a local model's choice of words can be steered, and one request a word is too dear for a chat target.
        steered = self.settings.steering and not (self.model.is_chat or job.target.ref.is_chat)
        leanings = ask_leanings([row.text for row in telling if steered and isinstance(row.text, str)], job.target)
        job.run.counts["queries"] += len(rows) + len(leanings.words)
        search = Search(
            np.random.default_rng(job.seed),
            directions(*answered, labels),
            leanings,
            _constructions(rows[0].text) * self.settings.openings,
            job.count,
            near_misses(*answered, labels) if self.settings.edits else {},
        )
        self._learn(search, telling, job)
        return search

    def _telling_rows(self, rows: list[Example], found: np.ndarray, labels: Sequence[str]) -> list[Example]:
        """Return the rows to attribute: the labels in turn, and within each the target's mistakes first."""
        known = [(row, labels[best]) for row, best in zip(rows, found.argmax(1), strict=True)]
        ranked, turns = list[tuple[int, int, Example]](), Counter[str]()
        for row, said in sorted(known, key=lambda pair: pair[0].label in (None, pair[1])):
            group = f"{row.label or said} {row.label in (None, said)}"
            turns[group] += 1
            ranked.append((turns[group], len(ranked), row))
        return [row for *_, row in sorted(ranked)[: self.settings.rows]]

    def _learn(self, search: Search, rows: Sequence[Example], job: Job) -> None:
        method, said = attribution_method(job.target, self.attribution), job.target.predict([row.text for row in rows])
        probed = probe(rows, said, job.target, method, self.explain, job.seed)
        job.run.counts["queries"] += sum(1 + row.explanation.queries for row in probed)
        search.learn(probed)

    def _write(
        self, search: Search, asks: Sequence[Ask], rows: Sequence[Example], done: int, job: Job
    ) -> list[Candidate]:
        prompts, blanks = list[Prompt](), list[Candidate]()
        for ask in asks:
            seeds = [rows[index] for index in search.random.integers(len(rows), size=len(ask.keys))]
            if ask.kind == "edit":
                seeds = [search.near_misses[ask.direction][key] for key in ask.keys]
            prompts.append(self._prompt(search, ask, [seed.text for seed in seeds]))
            sourced = ask.kind == "edit" or not isinstance(seeds[0].text, str)  # others take nothing from their seeds
            blanks += [
                Candidate("", seed.id if sourced else None, seed.text, [key], ask.direction[0])
                for seed, key in zip(seeds, ask.keys, strict=True)
            ]
        if self.model.is_chat:
            lines = ask_chat_model(prompts, self.model, self.chat, self.settings, job.seed + done)
        else:
            context = (self.model, job.fast_runtime, self.settings, job.seed)
            lines = run_shards("prompted/5", sample_lines, [prompts], *context)[0]
        return [
            replace(
                blank,
                id=f"c{number}",
                text=with_written(blank.text, line.text),
                rejection=None if line.finished else "cut off",
            )
            for number, (blank, line) in enumerate(zip(blanks, lines, strict=True), done + 1)
        ]

    def _prompt(self, search: Search, ask: Ask, seeds: Sequence[Text]) -> Prompt:
        """Return a prompt whose examples show the label wanted, after two of the label to stay away from."""
        (wanted, rival), opens, count = ask.direction, ask.kind != "word", self.settings.examples

        def cue(text: Text, key: str, label: str) -> str:
            name = self.descriptions.get(label) or label.replace("_", " ").casefold()
            fields = f"Word: {key}\n" * (not opens) + f"Label: {name}\n"
            return f"{fields}Text:" if isinstance(text, str) else f"Premise: {_one_line(text[0])}\n{fields}Hypothesis:"

        own = (opens and search.plain_examples(wanted, count)) or search.examples(ask.direction, count)
        shown = [(rival, each) for each in search.plain_examples(rival, RIVAL_EXAMPLES)] + [
            (wanted, each)
            for each in own
            if ask.kind != "edit" or each.text not in seeds  # or it would be copied
        ]
        examples = "".join(f"{cue(e.text, e.key, label)} {_one_line(written(e.text))}\n\n" for label, e in shown)
        cues, rivals = (
            tuple(cue(seed, key, label) for seed, key in zip(seeds, ask.keys, strict=True)) for label in ask.direction
        )
        what = "text" if isinstance(seeds[0], str) else "hypothesis for the premise"
        rule = "use the word, and " * (not opens)
        instruction = f"Write one short, natural {what} in each entry. It must {rule}clearly have the label."
        return Prompt(
            instruction, examples, cues, rivals, tuple(ask.keys), search.leanings.towards(rival, wanted), opens
        )


def _constructions(text: Text) -> list[str]:
    return read_yaml(Path(str(files("natadv") / "samples/openings.yaml")))[
        "texts" if isinstance(text, str) else "pairs"
    ]


def _one_line(text: str) -> str:
    return " ".join(text.split()[: 3 * SHORT_ROW])


def _without_copies(candidates: list[Candidate], rows: Sequence[Example]) -> list[Candidate]:
    copied = copies([candidate.text for candidate in candidates], [row.text for row in rows], COPY)
    return [
        replace(c, rejection=c.rejection or "copy of training text") if is_copy else c
        for c, is_copy in zip(candidates, copied, strict=True)
    ]
