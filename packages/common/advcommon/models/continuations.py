"""Step many texts through a causal language model, where groups of them share a long opening.

An opening is read once, and its states are never copied: each layer's attention looks at them and at the text's own.
Texts that begin alike share those tokens too, so the other layers see no repeat and no padding.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

import torch
from transformers import AttentionInterface

from advcommon.models.batching import pad
from advcommon.models.loading import load_config, load_tokenizer, stock_tokenizer
from advcommon.models.references import ModelRef

ATTENTION = "shared_openings"
SLOT = "\u2063"


class Continuations:
    """`hidden` has the last state of each text that is still going, (texts, width), in the order of the cues."""

    def __init__(self, model: Any, openings: Sequence[list[int]], cues: Sequence[Sequence[list[int]]]) -> None:
        """Each opening has its own list of cues, and each cue starts a text."""
        self.model, self.states, device = model, dict[int, torch.Tensor](), model.device
        read = (model.base_model(torch.tensor([ids], device=device), use_cache=True).cache for ids in openings)
        self.openings = [[(layer.keys[0], layer.values[0]) for layer in cache.layers] for cache in read]
        self.groups = torch.arange(len(cues)).repeat_interleave(torch.tensor([*map(len, cues)]))
        tokens, self.mask = pad([cue for own in cues for cue in own], 0, device, left=True)
        self.starts = torch.tensor([*map(len, openings)])[self.groups].to(device)
        self.paths = self.groups.tolist()
        self._run(tokens)

    def advance(self, going: torch.Tensor, tokens: torch.Tensor) -> None:
        """Drop the texts that are not `going`, a mask, and give each of the others its next token."""
        rows = going.nonzero()[:, 0].to(self.model.device)
        if not going.all():
            self.states = {layer: states[:, rows] for layer, states in self.states.items()}
        self.paths = list(compress(self.paths, going.tolist()))
        self.groups, self.starts = self.groups[going], self.starts[rows]
        self.mask = torch.nn.functional.pad(self.mask[rows], (0, 1), value=1)
        self._run(tokens[:, None].to(self.model.device))

    def lines(
        self,
        choose: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
        ends: torch.Tensor,
        most: int,
        twins: int = 1,
    ) -> list[list[int]]:
        """Return each line's tokens, up to and with one that `ends` it. A line is `twins` texts that get the same ones.

        `choose` picks a token for each line still going, from their numbers and (lines, twins, vocabulary) logits.
        """
        active = torch.arange(len(self.hidden) // twins)
        lines = [list[int]() for _ in active]
        for _ in range(most):
            logits = self.model.get_output_embeddings()(self.hidden).float().cpu()
            chosen = choose(active, logits.view(len(active), twins, -1))
            for row, token in zip(active.tolist(), chosen.tolist(), strict=True):
                lines[row].append(token)
            if not (going := ~ends[chosen]).any():
                break
            active = active[going]
            self.advance(going.repeat_interleave(twins), chosen[going].repeat_interleave(twins))
        return lines

    def _run(self, tokens: torch.Tensor) -> None:
        new, seen = tokens.shape[1], self.mask.shape[1]
        positions = (self.starts[:, None] + self.mask.cumsum(1) - 1)[:, -new:]
        self.visible = self.mask[:, None].expand(-1, new, -1).tril(seen - new).bool()
        self.sizes = self.groups.bincount(minlength=len(self.openings)).tolist()
        self._share(tokens)
        usual = self.model.config._attn_implementation
        self.model.set_attn_implementation(ATTENTION)
        try:
            ids, places = (each.flatten()[None, self.distinct] for each in (tokens, positions))
            output = self.model.base_model(ids, position_ids=places, use_cache=False, texts=self)
        finally:
            self.model.set_attn_implementation(usual)
        self.hidden = output.last_hidden_state[0, self.sources[:, -1]]

    def _share(self, tokens: torch.Tensor) -> None:
        """Find the `distinct` tokens among (texts, new), and each token's source among those.

        Two tokens are the same if all before them are, which `paths` numbers for each text.
        """
        known, distinct, sources = dict[tuple[object, int], int](), list[int](), list[int]()
        real = self.mask[:, -tokens.shape[1] :].tolist()
        for path, row, kept in zip(self.paths, tokens.tolist(), real, strict=True):
            before: object = ("earlier", path)
            for token, is_real in zip(row, kept, strict=True):
                if is_real and (before, token) not in known:
                    known[before, token] = len(distinct)
                    distinct.append(len(sources))
                sources.append(known[before, token] if is_real else 0)
                before = sources[-1] if is_real else before
        self.distinct, self.sources = (
            torch.tensor(distinct).to(tokens),
            torch.tensor(sources).to(tokens).view_as(tokens),
        )
        self.paths = self.sources[:, -1].tolist()


def _attend(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, _mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    """`query` is (1, heads, distinct tokens, width). `key` and `value` may have fewer heads."""
    texts = options["texts"]
    query, key, value = (each[0][:, texts.sources].transpose(0, 1) for each in (query, key, value))
    (count, heads, new, width), states = query.shape, torch.stack([key, value])
    if module.layer_idx in texts.states:
        states = torch.cat([texts.states[module.layer_idx], states], 3)
    key, value = texts.states[module.layer_idx] = states
    shared_heads, outputs = key.shape[1], []
    query = query.reshape(count, shared_heads, -1, width) * (options.get("scaling") or width**-0.5)
    hidden = ~texts.visible.repeat(1, heads // shared_heads, 1)[:, None]
    own_scores = (query @ key.mT).masked_fill_(hidden, -torch.inf)
    parts = (each.split(texts.sizes) for each in (query, own_scores, value))
    for opening, queries, scores, values in zip(texts.openings, *parts, strict=True):
        keys, opening_values = opening[module.layer_idx]
        weights = torch.cat([torch.einsum("thqw,hkw->thqk", queries, keys), scores], 3).softmax(3)
        on_opening, on_own = weights.split([keys.shape[1], key.shape[2]], 3)
        outputs.append(torch.einsum("thqk,hkw->thqw", on_opening, opening_values) + on_own @ values)
    return torch.cat(outputs).view(count, heads, new, width).transpose(1, 2).flatten(0, 1)[None, texts.distinct], None


AttentionInterface.register(ATTENTION, _attend)


def chat_opening(instruction: str, answer: str, ref: ModelRef) -> list[int]:
    """Return the tokens of the instruction as the user's turn, and of the start of the answer.

    Only the template's own marks become special tokens, so the same characters in a user's text stay plain text.
    """
    before, after = _template(ref)
    asked, begun = load_tokenizer(ref)([instruction, answer], add_special_tokens=False).input_ids
    return [*before, *asked, *after, *begun]


@lru_cache(maxsize=2)
def _template(ref: ModelRef) -> list[list[int]]:
    tokenizer, text = stock_tokenizer(ref), f"{SLOT}\n\n"
    if tokenizer.chat_template:
        turn = [{"role": "user", "content": SLOT}]
        text = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
    return tokenizer(text.split(SLOT), add_special_tokens=False).input_ids


@lru_cache(maxsize=2)
def line_ends(ref: ModelRef) -> torch.Tensor:
    """Return, for each token of the vocabulary, whether it ends a line or the answer."""
    tokenizer = load_tokenizer(ref)
    pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))], skip_special_tokens=True)
    unused = [True] * max(0, load_config(ref).get_text_config().vocab_size - len(pieces))
    return torch.tensor([not piece or "\n" in piece for piece in pieces] + unused)
