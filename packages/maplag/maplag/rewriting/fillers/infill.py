"""Blank infilling with BART (3.3).

Departure: only the gap is decoded. The text before it is forced, and a fill ends where BART would resume the
sentence. All the fills of one phrase are positions of one sequence, kept apart by the attention mask, so they
share the encoder's states and the prefix instead of copying them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import torch

from advcommon.errors import InputError
from advcommon.models.batching import map_batches, pad
from advcommon.models.loading import load_config, load_model, load_tokenizer
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from advcommon.text import folded_words
from maplag.config import Infill
from maplag.rewriting.fillers.anchors import Options, anchors
from maplag.rewriting.fillers.synonyms import Synonyms
from maplag.rewriting.phrases import Gap

NORMALISING_TOKENS, EVERYDAY = 3000, 12_000
LONGEST_CONTEXT = 200


def require_bart(ref: ModelRef) -> None:
    if load_config(ref).model_type != "bart":
        raise InputError(f"Setting 'infill.model': {ref.name} is not a BART model. Name one that is.")


@dataclass(frozen=True)
class _Blank:
    """`opening` and `closing` are the phrase's own tokens at either end, where there is nothing to choose."""

    phrase: str
    before: list[int]
    after: list[int]
    longest: int
    anchors: list[Options] | None = None
    opening: tuple[int, ...] = ()
    closing: tuple[int, ...] = ()
    banned: tuple[int, ...] = ()

    def anchored(self, places: list[Options]) -> "_Blank":
        """Decode from the first choice to one token past the last."""
        choices = [index for index, options in enumerate(places) if len(options) > 1] or [0]
        own, first, end = tuple(options[0][0] for options in places), choices[0], choices[-1] + 2
        held = places[first:end]
        return replace(self, longest=len(held), anchors=held, opening=own[:first], closing=own[end:])


@dataclass(frozen=True)
class Infiller:
    ref: ModelRef
    runtime: Runtime
    settings: Infill

    @torch.inference_mode()
    def fills(self, gaps: Sequence[Gap], synonyms: Synonyms | None, seed: int) -> list[list[str]]:
        """For each gap, distinct phrases other than the original, best first. Synonyms anchor them."""
        tokenizer, blanks, anchored = load_tokenizer(self.ref), [], synonyms is not None
        for gap in gaps:
            left, right = gap.context(self.settings.context)
            before, own, after = tokenizer([left.rstrip(), f" {gap.phrase}", right], add_special_tokens=False).input_ids
            longest = min(len(own), LONGEST_CONTEXT) + self.settings.longer
            blank = _Blank(gap.phrase, before[-LONGEST_CONTEXT:], after[:LONGEST_CONTEXT], longest)
            blanks.append(blank.anchored(anchors(gap, synonyms or {}, tokenizer)) if anchored else blank)
        return self._decode(blanks, seed, 2 if anchored else 1)

    @torch.inference_mode()
    def paraphrases(self, gaps: Sequence[Gap], seed: int) -> list[list[str]]:
        """Return fills in everyday words, without the keyword. BART first reads the original, for its sense."""
        tokenizer, blanks = load_tokenizer(self.ref), []
        for gap in gaps:
            left, right = gap.context(self.settings.context)
            shown = f"{left}{gap.phrase}{right.rstrip('.!?, ')}. In other words, {left}".rstrip()
            parts = [shown, f" {gap.phrase}", right, f" {gap.keyword}", f" {gap.keyword.lower()}"]
            before, own, after, *banned = tokenizer(parts, add_special_tokens=False).input_ids
            longest, before = min(len(own), LONGEST_CONTEXT) + self.settings.longer, before[-2 * LONGEST_CONTEXT :]
            blanks.append(
                _Blank(gap.phrase, before, after[:LONGEST_CONTEXT], longest, banned=(*(ids[0] for ids in banned),))
            )
        return self._decode(blanks, seed, 1)

    def _decode(self, blanks: list[_Blank], seed: int, width: int) -> list[list[str]]:
        random = torch.Generator().manual_seed(seed)
        budget = width * self.runtime.batch_tokens // self.settings.beams
        return map_batches(lambda batch: self._search(batch, random), blanks, [b.longest for b in blanks], budget)

    def _search(self, blanks: list[_Blank], random: torch.Generator) -> list[list[str]]:
        """Beam search or top-k sampling, in which each branch, at each length, is a possible fill."""
        model = load_model(self.ref, "ModelForSeq2SeqLM", self.runtime)
        tokenizer = load_tokenizer(self.ref)
        tree, device = Tree(model, tokenizer, [(b.before, b.after, b.opening) for b in blanks]), model.device
        longest = max(blank.longest for blank in blanks)
        options = _options(blanks, longest + 1, self.ref)
        resume = torch.tensor([[*b.closing, *b.after, tokenizer.eos_token_id][:1] for b in blanks], device=device)
        common = torch.arange(min(NORMALISING_TOKENS, len(tokenizer)), device=device)
        scores, paths = torch.zeros(len(blanks), 1, device=device), resume.new_zeros(len(blanks), 1, 0)
        closed: list[list[tuple[float, list[int]]]] = [[] for _ in blanks]
        for length in range(longest + 1):
            tokens, bonuses = options[:, length].to(device).unbind(2)
            offered = torch.cat([tokens.long(), resume], dim=1)
            # Probabilities are normalised over the tokens on offer and the commonest ones, not the whole vocabulary.
            vocabulary = torch.cat([common, offered.flatten()]).unique()
            columns = torch.searchsorted(vocabulary, offered)[:, None].expand(-1, scores.shape[1], -1)
            log_probs = (
                (tree.hidden @ model.get_input_embeddings().weight[vocabulary].T)
                .float()
                .log_softmax(2)
                .gather(2, columns)
            )
            endings = (scores + log_probs[..., -1]).tolist()
            for blank, found, ends, branches in zip(blanks, closed, endings, paths.tolist(), strict=True):
                may_end = length == blank.longest or (length < blank.longest and not blank.anchors)
                found += zip(ends, branches, strict=True) if may_end else []
            if length < longest:
                steps = log_probs[..., :-1] + bonuses[:, None]
                parents, choices = self._choose(scores, steps, random)
                scores = scores.gather(1, parents) + steps[tree.rows, parents, choices]
                chosen = offered.gather(1, choices)
                paths = torch.cat([paths[tree.rows, parents], chosen[..., None]], dim=2)
                tree.advance(parents, chosen)
        return [self._best(blank, found) for blank, found in zip(blanks, closed, strict=True)]

    def _choose(
        self, scores: torch.Tensor, steps: torch.Tensor, random: torch.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The next branches, as their parents and their options, both (phrases, beams)."""
        beams, options = self.settings.beams, steps.shape[2]
        if self.settings.top_k is None:
            best = (scores[..., None] + steps).flatten(1).topk(min(beams, steps[0].numel())).indices
            return best // options, best % options
        parents = (torch.arange(beams, device=steps.device) % steps.shape[1]).expand(len(steps), -1)
        top = steps.clamp(min=-1e9).expand(-1, beams, -1).topk(min(self.settings.top_k, options))
        drawn = torch.multinomial(top.values.softmax(2).flatten(0, 1).cpu(), 1, generator=random).to(steps.device)
        return parents, top.indices.flatten(0, 1).gather(1, drawn).view(len(steps), -1)

    def _best(self, blank: _Blank, closed: list[tuple[float, list[int]]]) -> list[str]:
        fills = {tuple(folded_words(blank.phrase)): blank.phrase, (): ""}
        closed.sort(reverse=True)
        for score, tokens in closed:
            hopeless = score == -torch.inf or score < closed[0][0] - (self.settings.within or torch.inf)
            if hopeless or len(fills) == self.settings.fills + 2:
                break
            whole = [*blank.opening, *tokens, *blank.closing]
            fill = load_tokenizer(self.ref).decode(whole, clean_up_tokenization_spaces=False).strip()
            fills.setdefault(tuple(folded_words(fill)), fill)
        return list(fills.values())[2:]


class Tree:
    """BART's decoder, stepping several branches per sentence at once. `hidden` is (sentences, branches, width)."""

    def __init__(self, model: Any, tokenizer: Any, contexts: Sequence[tuple[Sequence[int], ...]]) -> None:
        """A context is the tokens before the blank, those after it, and those that every fill opens with."""
        start, end, blank = tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.mask_token_id
        sources = [[start, *before, blank, *after, end] for before, after, _ in contexts]
        source, self.source_mask = pad(sources, tokenizer.pad_token_id, model.device)
        prefixes = [[end, start, *before, *opening] for before, _, opening in contexts]
        prefix, visible = pad(prefixes, tokenizer.pad_token_id, model.device)
        self.decoder, self.cache, self.position = model.model.decoder, None, visible.sum(1)
        self.memory = model.model.encoder(input_ids=source, attention_mask=self.source_mask).last_hidden_state
        self.rows = torch.arange(len(contexts), device=model.device)[:, None]
        self.visible = visible.bool()[:, None]
        self.hidden = self._run(prefix, visible)[self.rows, self.position[:, None] - 1]

    def advance(self, parents: torch.Tensor, tokens: torch.Tensor) -> None:
        """Extend the branches `parents` with `tokens`, both (sentences, branches)."""
        itself = torch.eye(tokens.shape[1], dtype=torch.bool, device=tokens.device).expand(len(tokens), -1, -1)
        self.visible = torch.cat([self.visible[self.rows, parents], itself], dim=2)
        table = self.decoder.embed_positions
        positions = table.weight[self.position + table.offset][:, None]
        with table.register_forward_hook(lambda *_: positions):
            self.hidden = self._run(tokens, self.visible[:, None].to(self.memory.dtype).log())
        self.position = self.position + 1

    def _run(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        output = self.decoder(tokens, mask, self.memory, self.source_mask, self.cache, use_cache=True)
        self.cache = output.cache
        return output.last_hidden_state


def _options(blanks: list[_Blank], steps: int, ref: ModelRef) -> torch.Tensor:
    """(phrases, steps, options, 2): the tokens on offer at each step, and their bonuses."""
    places = [blank.anchors for blank in blanks if blank.anchors]
    if blanks[0].banned:
        options = _any_word(ref, EVERYDAY).repeat(len(blanks), 1, 1)
        for own, blank in zip(options, blanks, strict=True):
            own[torch.isin(own[:, 0], torch.tensor(blank.banned)), 1] = -torch.inf
        return options[:, None].expand(-1, steps, -1, -1)
    if not places:
        return _any_word(ref).expand(len(blanks), steps, -1, -1)
    width, closed = max(len(options) for each in places for options in each), (0, -torch.inf)
    padded = [each + [[]] * (steps - len(each)) for each in places]
    return torch.tensor([[options + [closed] * (width - len(options)) for options in each] for each in padded])


@lru_cache(maxsize=2)
def _any_word(ref: ModelRef, most: int | None = None) -> torch.Tensor:
    """The options of a free fill: every piece of a word, and commas."""
    pieces = load_tokenizer(ref).batch_decode([[token] for token in range(len(load_tokenizer(ref)))[:most]])
    return torch.tensor(
        [(token, 0.0) for token, text in enumerate(pieces) if re.fullmatch(r" ?[^\W_]+|'[a-z]+|[,-]", text)]
    )
