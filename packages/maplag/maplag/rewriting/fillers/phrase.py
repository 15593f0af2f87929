"""The default filler: BART refills a window with the phrase book's wordings, wherever they suit the sentence.

Left to write its own, even when shown the original, it changes the meaning or the grammar of about one fill in three.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Self

import torch

from advcommon.execution import cache
from advcommon.models.batching import map_batches, pad
from advcommon.models.loading import load_model, load_tokenizer
from advcommon.models.references import ModelRef, find_model
from advcommon.models.runtime import Runtime
from advcommon.records import Span
from advcommon.text import splice
from maplag.config import Config, Infill
from maplag.rewriting.changes import words_changed
from maplag.rewriting.fillers.infill import require_bart
from maplag.rewriting.fillers.phrasebook import Swap, book_text, swaps
from maplag.rewriting.fillers.protocol import Filler
from maplag.rewriting.lexicon import Lexicon
from maplag.rewriting.phrases import Gap

UNLIKELIER, LIKELIER = 4.0, 4.0
"""Nats by which BART may find a wording less likely than the writer's, or more: the second would mend an error."""
WORD_BONUS = 2.0
"""Nats in favour of a wording for each word that it changes."""
RESUMED_TOKENS, SWAPS_TRIED = 2, 8


@dataclass(frozen=True)
class PhraseFiller(Filler):
    bart: ModelRef
    settings: Infill
    edition: str
    """The book's digest, so that fills from another edition are never taken from the cache."""

    uses: ClassVar = ("infill",)

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(find_model(config.infill.model), config.infill, cache.digest(book_text()))

    def fit(self, essays: Sequence[str], lexicon: Lexicon, runtime: Runtime) -> Self:
        require_bart(self.bart)
        return self

    def reach(self, gap: Gap) -> int:
        return sum(_size(gap, swap) for swap in _apart(_within(gap)))

    def fills(self, gaps: Sequence[Gap], runtime: Runtime, seed: int) -> list[list[str]]:
        """Return, for each gap, all its good swaps made together, and then each alone."""
        tried = [_within(gap)[:SWAPS_TRIED] for gap in gaps]
        places = dict[tuple[int, Span], list[Swap]]()
        for index, own in enumerate(tried):
            for swap in own:
                places.setdefault((index, (swap.start, swap.end)), []).append(swap)
        blanks = []
        for (index, (start, end)), own in places.items():
            place = Gap(gaps[index].essay, gaps[index].sentence, start, end, "")
            blanks.append(
                (*place.context(2 * (self.settings.context or 30)), [place.phrase, *(swap.text for swap in own)])
            )
        merits = [dict[Swap, float]() for _ in gaps]
        for ((index, _), own), (old, *new) in zip(places.items(), likelihoods(blanks, self.bart, runtime), strict=True):
            for swap, likelihood in zip(own, new, strict=True):
                if -UNLIKELIER <= likelihood - old <= LIKELIER:
                    merits[index][swap] = min(0, likelihood - old) + WORD_BONUS * _size(gaps[index], swap)
        return [
            self._wordings(gap, sorted(own, key=lambda swap: -own[swap])) for gap, own in zip(gaps, merits, strict=True)
        ]

    def _wordings(self, gap: Gap, ranked: list[Swap]) -> list[str]:
        changes = (
            [(swap.start - gap.start, swap.end - gap.start, swap.text) for swap in chosen]
            for chosen in [_apart(ranked), *([swap] for swap in ranked)]
        )
        return list(dict.fromkeys(splice(gap.phrase, each) for each in changes if each))[: self.settings.fills]


@torch.inference_mode()
def likelihoods(blanks: Sequence[tuple[str, str, list[str]]], ref: ModelRef, runtime: Runtime) -> list[list[float]]:
    """Return, for each (left, right, wordings), BART's log-probability of each wording and of then resuming."""
    model, tokenizer = load_model(ref, "ModelForSeq2SeqLM", runtime), load_tokenizer(ref)
    start, end, blank, padding = (getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "mask", "pad"))

    def tokens(left: str, right: str, wordings: list[str]) -> list[list[int]]:
        parts = [left.rstrip(), right, *(" " * left.endswith(" ") + wording for wording in wordings)]
        return tokenizer(parts, add_special_tokens=False, truncation=True, max_length=200).input_ids

    def score(batch: list[list[list[int]]]) -> list[list[float]]:
        source, mask = pad([[start, *left, blank, *right, end] for left, right, *_ in batch], padding, runtime.device)
        memory = model.model.encoder(input_ids=source, attention_mask=mask).last_hidden_state
        rows = [
            (index, len(left) + 1, [end, start, *left, *wording, *[*right, end][:RESUMED_TOKENS]])
            for index, (left, right, *wordings) in enumerate(batch)
            for wording in wordings
        ]
        owners, firsts = (torch.tensor(each, device=runtime.device) for each in [*zip(*rows, strict=True)][:2])
        ids, real = pad([row[2] for row in rows], padding, runtime.device)
        hidden = model.model.decoder(ids[:, :-1], None, memory[owners], mask[owners], use_cache=False).last_hidden_state
        scored = real[:, 1:].bool() & (torch.arange(ids.shape[1] - 1, device=runtime.device) >= firsts[:, None])
        losses = torch.nn.functional.cross_entropy(
            model.lm_head(hidden[scored]).float(), ids[:, 1:][scored], reduction="none"
        )
        totals = iter(-part.sum().item() for part in losses.split(scored.sum(1).tolist()))
        return [[next(totals) for _ in each[2:]] for each in batch]

    encoded = [tokens(*each) for each in blanks]
    return map_batches(score, encoded, [len(each[0]) + 8 for each in encoded], runtime.batch_tokens // 3)


_sentence_swaps = lru_cache(maxsize=256)(swaps)


def _within(gap: Gap) -> list[Swap]:
    """Return the swaps inside the window, those that change most first."""
    inside = [
        swap for swap in _sentence_swaps(gap.essay, gap.sentence) if gap.start <= swap.start and swap.end <= gap.end
    ]
    return sorted(inside, key=lambda swap: -_size(gap, swap))


def _size(gap: Gap, swap: Swap) -> int:
    return words_changed(gap.essay[swap.start : swap.end], swap.text)


def _apart(ranked: Sequence[Swap]) -> list[Swap]:
    """Return the best swaps that do not touch: each was judged with the writer's own words beside it."""
    chosen = list[Swap]()
    for swap in ranked:
        if all(swap.start > other.end + 1 or other.start > swap.end + 1 for other in chosen):
            chosen.append(swap)
    return chosen
