"""Write texts from prompts whose label is reversed (3.2).

Departure: guidance. The top tokens are re-ranked by how much likelier they are under the requested label than under
the one that the target predicted, because a generator left alone follows its keys and ignores its label. Guidance
alone picks unlikely tokens and writes the same few texts, so it chooses among plausible tokens and shuns used openings.
"""

import math
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

import torch

from advcommon.models.batching import map_batches, pad
from advcommon.models.loading import load_model, load_tokenizer
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from natadv.config import Decoding
from natadv.generators.tuned.prompts import MARKS, Prompt, encode

SAID_BEFORE = 2
"""Taken off the logit of a token that the text already holds, since guidance favours the same telling word again."""


@dataclass(frozen=True)
class Request:
    """`rival` is the label to steer away from. `number` makes repeats of one prompt differ."""

    prompt: Prompt
    rival: int
    number: int


@dataclass(frozen=True)
class Decoded:
    text: str
    finished: bool


class Openings(Counter[tuple[int, ...]]):
    """How many texts start with each run of tokens. It counts on from `earlier`, which it leaves unchanged."""

    def __init__(self, earlier: Counter[tuple[int, ...]]) -> None:
        self.earlier = earlier

    def __missing__(self, opening: tuple[int, ...]) -> int:
        return self.earlier[opening]


@lru_cache(maxsize=1)
def _openings(texts: tuple[str, ...], ref: ModelRef) -> Counter[tuple[int, ...]]:
    tokenizer = load_tokenizer(ref)
    said = ([*tokenizer.encode(f" {text}", add_special_tokens=False), tokenizer.eos_token_id] for text in texts)
    return Counter(tuple(ids[:length]) for ids in said for length in range(1, len(ids) + 1))


@torch.inference_mode()
def decode(
    requests: list[Request], earlier: list[str], ref: ModelRef, runtime: Runtime, settings: Decoding, seed: int
) -> list[Decoded]:
    """One text per request. The openings of `earlier` texts count as taken."""
    model, tokenizer = load_model(ref, "ModelForCausalLM", runtime), load_tokenizer(ref)
    pairs = requests[0].prompt.premise is not None
    limit = settings.pair_tokens if pairs else settings.tokens
    asked = encode([request.prompt for request in requests], tokenizer)
    rivals = encode([replace(r.prompt, label=r.rival) for r in requests], tokenizer) if settings.guidance else []
    random = torch.Generator().manual_seed(zlib.crc32(f"{seed} {requests[0].number}".encode()))
    taken = Openings(_openings(tuple(earlier), ref))

    def write(batch: list[int]) -> list[list[int]]:
        prompts = [asked[index] for index in batch]
        if pairs and settings.pair_beams > 1:
            return _beam_search(model, tokenizer, prompts, settings.pair_beams, limit)
        prompts += [rivals[index] for index in batch] if settings.guidance else []
        return _sample(model, tokenizer, prompts, settings, limit, random, taken)

    budget = 6 * runtime.batch_tokens // (settings.pair_beams if pairs else 1)
    outputs = map_batches(write, range(len(requests)), [len(ids) + 32 for ids in asked], budget)
    end = tokenizer.eos_token_id
    texts = [ids[: ids.index(end)] if end in ids else ids for ids in outputs]
    return [Decoded(tokenizer.decode(text).strip(), end in ids) for text, ids in zip(texts, outputs, strict=True)]


def _sample(
    model: Any,
    tokenizer: Any,
    prompts: list[list[int]],
    settings: Decoding,
    limit: int,
    random: torch.Generator,
    taken: Openings,
) -> list[list[int]]:
    """Top-k sampling, in which a finished text leaves the batch. With guidance, the second half are the rivals."""
    copies = 2 if settings.guidance else 1
    end = tokenizer.eos_token_id
    first_control = tokenizer.convert_tokens_to_ids(MARKS[0])
    tokens, mask = pad(prompts, end, model.device, left=True)
    positions, cache = (mask.cumsum(1) - 1).clamp(min=0), None
    outputs: list[list[int]] = [[] for _ in range(len(prompts) // copies)]
    active = torch.arange(len(outputs))
    for _ in range(limit):
        state = model.base_model(
            input_ids=tokens, attention_mask=mask, position_ids=positions, cache=cache, use_cache=True
        )
        logits = model.get_output_embeddings()(state.last_hidden_state[:, -1])[:, :first_control].float()
        if not settings.repeats:
            for row, index in enumerate(active.tolist()):
                said = outputs[index]
                logits[row :: len(active), said] -= SAID_BEFORE
                logits[row, said[-1:] + [b for a, b in pairwise(said) if a == said[-1]]] = -torch.inf
        top = logits[: len(active)].topk(settings.top_k)
        scores = top.values / settings.temperature
        if settings.guidance:  # each row's normaliser is the same for all its tokens, so logits will do
            scores = scores + settings.guidance * (top.values - logits[len(active) :].gather(1, top.indices))
            scores[top.indices[:, 0] == end, 1:] = -torch.inf  # or it would make a whole text ramble on
        scores[(top.values - top.values[:, :1]).exp() < settings.plausible] = -torch.inf
        noise = torch.empty(scores.shape).exponential_(generator=random).log()  # the best noisy score is a fair draw
        for index, options, own in zip(
            active.tolist(), top.indices.tolist(), (scores.cpu() - noise).tolist(), strict=True
        ):
            outputs[index].append(
                _next_token(outputs[index], dict(zip(options, own, strict=True)), taken, settings.variety)
            )
        chosen = torch.tensor([outputs[index][-1:] for index in active.tolist()])
        going = chosen[:, 0] != end
        if not going.any():
            break
        active = active[going]
        cache = state.cache
        rows = going.repeat(copies).nonzero()[:, 0].to(model.device)
        if not going.all():
            cache.batch_select_indices(rows)
        tokens, positions = chosen[going].repeat(copies, 1).to(model.device), positions[rows, -1:] + 1
        mask = torch.nn.functional.pad(mask[rows], (0, 1), value=1)
    return outputs


def _next_token(said: list[int], scores: dict[int, float], taken: Openings, variety: float) -> int:
    """The best token, after a penalty for the other texts that went on from here in the same way."""
    token = max(scores, key=lambda token: scores[token] - variety * math.log1p(taken[*said, token]))
    taken[*said, token] += 1
    return token


def _beam_search(model: Any, tokenizer: Any, prompts: list[list[int]], beams: int, limit: int) -> list[list[int]]:
    ids, mask = pad(prompts, tokenizer.eos_token_id, model.device, left=True)
    controls = list(range(tokenizer.convert_tokens_to_ids(MARKS[0]), len(tokenizer)))
    output = model.generate(
        ids,
        attention_mask=mask,
        num_beams=beams,
        max_new_tokens=limit,
        pad_token_id=tokenizer.eos_token_id,
        suppress_tokens=controls,
    )
    return output[:, ids.shape[1] :].tolist()
