"""Word-level HotFlip (Ebrahimi et al. 2018): make the swap that, to first order, most lowers the label.

Departures: substitutes are neighbours in the target's own embeddings, MiniLM checks the sentence, and the search is
greedy over the few best flips.
"""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import ClassVar, Self

import torch

from advcommon.attribution.embeddings import per_token, tapped, token_tables
from advcommon.attribution.gradients import log_odds
from advcommon.execution.shards import map_rows
from advcommon.models.batching import map_batches
from advcommon.models.encoders import Encoder
from advcommon.models.loading import load_tokenizer
from advcommon.models.references import ModelRef, find_model
from advcommon.models.transformer import Encoding, TransformerClassifier
from advcommon.records import Text
from natadv.config import Attack, Config
from natadv.data.candidates import Candidate
from natadv.data.examples import with_written, written
from natadv.data.task import require_gradients
from natadv.generators.attack import attack
from natadv.generators.protocol import Job
from natadv.generators.substitutes import editable, recased, replaceable
from natadv.generators.swaps import Outcome, Swap, Victim, try_swaps

TRIED = 10


@dataclass(frozen=True)
class HotFlip:
    similarity: ModelRef
    settings: Attack
    longest: int | None
    uses: ClassVar = ("attack", "probe")

    @classmethod
    def from_config(cls, config: Config) -> Self:
        require_gradients(config.target, "--method hotflip")
        return cls(find_model(config.attack.similarity_model), config.attack, config.probe.longest)

    def generate(self, job: Job) -> list[Candidate]:
        def search(rows: list[tuple[Text, int]], encoder: Encoder) -> list[Outcome]:
            return map_rows("hotflip/1", hotflip, rows, job.target, encoder, self.settings, size=32)

        return attack(job, search, "hotflip (target's embedding neighbours)", self.similarity, self.longest)


def hotflip(
    rows: list[tuple[Text, int]], target: TransformerClassifier, encoder: Encoder, settings: Attack
) -> list[Outcome]:
    victims = [Victim(*row) for row in rows]
    for _ in range(settings.flips):
        if going := [victim for victim in victims if not victim.fooled and victim.queries < settings.queries]:
            encodings = target.encode([with_written(victim.source, victim.text()) for victim in going], offsets=True)
            lengths = [len(row["input_ids"]) for row in encodings]
            work = partial(_best_flips, target=target, settings=settings)
            options = map_batches(work, list(zip(going, encodings, strict=True)), lengths, target.runtime.batch_tokens)
            for victim in going:
                victim.queries += 1
            try_swaps(going, options, target, encoder, settings)
    return [victim.outcome() for victim in victims]


def _best_flips(
    batch: list[tuple[Victim, Encoding]], target: TransformerClassifier, settings: Attack
) -> list[list[Swap]]:
    inputs, embedded = target.collate([row for _, row in batch]), list[torch.Tensor]()
    table = target.model.get_input_embeddings()

    def keep(output: torch.Tensor) -> torch.Tensor:
        embedded.append(output.detach().requires_grad_())
        return embedded[-1]

    with tapped(target.model, token_tables(target.model), keep):
        logits = target.class_logits(target.model(**inputs).logits)
    labels = torch.tensor([victim.label for victim, _ in batch], device=logits.device)
    gradients = per_token(torch.autograd.grad(log_odds(logits, labels).sum(), embedded), inputs["attention_mask"])
    words, vectors, directions = _vocabulary(target)
    options = []
    for (victim, row), gradient in zip(batch, gradients, strict=True):
        side, flips = int(not isinstance(victim.source, str)), []
        for span in editable(written(victim.source)):
            start, end = victim.locate(span)
            index = [
                t for t, (a, b) in enumerate(row["offset_mapping"]) if row["sides"][t] == side and a < end and b > start
            ]
            if len(index) == 1 and span not in victim.swaps:
                own, word = table.weight[row["input_ids"][index[0]]].float(), victim.text()[start:end]
                near = (directions @ own).topk(min(settings.candidates + 1, len(words))).indices
                changes = ((vectors[near] - own).cpu().numpy() @ gradient[index[0]]).tolist()
                flips += [
                    (c, span, recased(words[n], word))
                    for c, n in zip(changes, near.tolist(), strict=True)
                    if words[n] != word.lower()
                ]
        options.append([(span, word) for _, span, word in sorted(flips)[:TRIED]])
    return options


@lru_cache(maxsize=1)
def _vocabulary(target: TransformerClassifier) -> tuple[list[str], torch.Tensor, torch.Tensor]:
    """The target's one-token words, their embeddings, and those at length one."""
    tokenizer = load_tokenizer(target.ref)
    words = sorted(
        {word for token in tokenizer.get_vocab() if (word := token.lstrip("Ġ▁")).islower() and replaceable(word)}
    )
    encoded = tokenizer([f" {word}" for word in words], add_special_tokens=False).input_ids
    single = {word: ids[0] for word, ids in zip(words, encoded, strict=True) if len(ids) == 1}
    vectors = target.model.get_input_embeddings().weight[list(single.values())].float()
    return list(single), vectors, torch.nn.functional.normalize(vectors, dim=1)
