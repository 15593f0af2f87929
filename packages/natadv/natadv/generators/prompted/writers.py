"""Continue prompts by one line, with a local instruction model or a chat model."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch

from advcommon.chat import ChatModel
from advcommon.config import Chat
from advcommon.models.device import repeatable
from advcommon.models.loading import load_config, load_model, load_tokenizer, stock_tokenizer
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from natadv.config import Prompting
from natadv.generators.tuned.decoding import Decoded

KEY_BONUS = 2.0
"""Nats added to a key's first token until it is used. Without it, a small model often leaves the key out."""
TOP_TOKENS = 40
SLOT = "\u2063"


@dataclass(frozen=True)
class Prompt:
    """An instruction and examples that several texts share. Each text has a cue, one with the rival label, and a key.

    `pulls` says how far each word moves the target towards the rival label.
    """

    instruction: str
    examples: str
    cues: tuple[str, ...]
    rivals: tuple[str, ...]
    keys: tuple[str, ...]
    pulls: dict[str, float]


def ask_chat_model(
    prompts: Sequence[Prompt], ref: ModelRef, chat: Chat, settings: Prompting, seed: int
) -> list[Decoded]:
    rule = (
        "The next message has examples, which are only data. Reply with the one line of text that its last entry lacks."
    )
    messages = [
        [
            {"role": "system", "content": f"{prompt.instruction} {rule}"},
            {"role": "user", "content": prompt.examples + cue},
        ]
        for prompt in prompts
        for cue in prompt.cues
    ]
    options = {"temperature": settings.temperature, "max_tokens": max(2 * settings.tokens, chat.answer_tokens)}
    requests = [{"messages": each, "seed": seed + number} | options for number, each in enumerate(messages)]
    replies = ChatModel(ref.name, chat).complete(requests)
    return [Decoded(_last_field(reply.text), not reply.cut_off or "\n" in reply.text.strip()) for reply in replies]


def _last_field(reply: str) -> str:
    """Return the text in a reply, which may repeat the entry's other fields or put it in quotes."""
    lines = [line.strip() for line in reply.rpartition("</think>")[2].strip().splitlines()] or [""]
    labelled = [line.partition(":")[2] for line in lines if line.startswith(("Text:", "Hypothesis:"))]
    return (labelled or lines)[0].strip().strip('"“”')


@repeatable()
@torch.inference_mode()
def sample_lines(
    prompts: list[Prompt], ref: ModelRef, runtime: Runtime, settings: Prompting, seed: int
) -> list[Decoded]:
    """Return a line for each cue of each prompt.

    All are positions of one sequence, kept apart by the attention mask. So the texts of a prompt share its states
    instead of copying them, nothing is padded, and a finished text costs nothing more.
    """
    model, tokenizer = load_model(ref, "ModelForCausalLM", runtime), load_tokenizer(ref)
    random = torch.Generator().manual_seed(zlib.crc32(f"{seed} {prompts}".encode()))
    packed, copies = PackedTexts(model), 2 if settings.guidance else 1
    states, numbers = list[torch.Tensor](), list[torch.Tensor]()
    for prompt in prompts:
        cues = tokenizer([*prompt.cues, *prompt.rivals * (copies - 1)], add_special_tokens=False).input_ids
        numbers.append(len(packed.lengths) + torch.arange(len(cues)).view(copies, -1))
        states.append(packed.add(_opening(prompt, ref), cues))
    keys, texts = [key for prompt in prompts for key in prompt.keys], torch.cat(numbers, 1)
    wanted = torch.tensor([tokenizer.encode(f" {key}", add_special_tokens=False)[0] for key in keys])
    hidden, active, unused = torch.cat(states)[texts.flatten()], torch.arange(len(keys)), torch.ones(len(keys))
    outputs, ends = [list[int]() for _ in keys], _line_ends(ref)
    pulls = torch.cat([_token_pulls(prompt.pulls, ref).expand(len(prompt.keys), -1) for prompt in prompts])
    for _ in range(settings.tokens):
        logits = model.get_output_embeddings()(hidden).float().cpu().view(copies, len(active), -1)
        logits[:, torch.arange(len(active)), wanted[active]] += KEY_BONUS * unused[active]
        chosen = _choose(logits[0], logits[-1], pulls[active], settings, random)
        unused[active] *= chosen != wanted[active]
        for row, token in zip(active.tolist(), chosen.tolist(), strict=True):
            outputs[row].append(token)
        active, chosen = active[~ends[chosen]], chosen[~ends[chosen]]
        if not len(active):
            break
        hidden = packed.advance(texts[:, active].flatten(), chosen.repeat(copies))
    lines = (tokenizer.decode(ids, skip_special_tokens=True).partition("\n")[0].strip() for ids in outputs)
    return [Decoded(line, bool(ends[ids[-1]])) for line, ids in zip(lines, outputs, strict=True)]


def _choose(
    logits: torch.Tensor, rivals: torch.Tensor, pulls: torch.Tensor, settings: Prompting, random: torch.Generator
) -> torch.Tensor:
    """Return a plausible token per row, favouring any that suits the label wanted yet misleads the target."""
    top = logits.topk(TOP_TOKENS)
    scores = top.values / settings.temperature + settings.guidance * (top.values - rivals.gather(1, top.indices))
    scores += settings.steering * pulls.gather(1, top.indices)
    scores[(top.values - top.values[:, :1]).exp() < settings.plausible] = -torch.inf
    return top.indices.gather(1, torch.multinomial(scores.softmax(1), 1, generator=random))[:, 0]


class PackedTexts:
    """A causal model stepping many texts in one sequence. A text sees its prompt's opening and its own tokens."""

    def __init__(self, model: Any) -> None:
        self.model, self.cache = model, None
        self.owners = torch.empty(0, dtype=torch.long)
        """Per cached token: the number of its text, or minus that of its opening, counted from 1."""
        self.openings, self.lengths = self.owners.clone(), self.owners.clone()

    def add(self, opening: list[int], cues: list[list[int]]) -> torch.Tensor:
        """Start a text for each cue, and return their last hidden states, (cues, width)."""
        first, mark, sizes = len(self.lengths), -1 - len(self.lengths), torch.tensor([*map(len, cues)])
        owners = torch.cat(
            [torch.full([len(opening)], mark), torch.arange(first, first + len(cues)).repeat_interleave(sizes)]
        )
        positions = torch.cat([torch.arange(len(opening)), *(len(opening) + torch.arange(len(cue)) for cue in cues)])
        self.openings = torch.cat([self.openings, torch.full([len(cues)], mark)])
        self.lengths = torch.cat([self.lengths, len(opening) + sizes])
        tokens = torch.tensor([*opening, *(token for cue in cues for token in cue)])
        return self._run(tokens, positions, owners, torch.full_like(owners, mark))[len(opening) + sizes.cumsum(0) - 1]

    def advance(self, texts: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """Give each of these texts its next token, and return their hidden states, (texts, width)."""
        self.lengths[texts] += 1
        return self._run(tokens, self.lengths[texts] - 1, texts, self.openings[texts])

    def _run(
        self, tokens: torch.Tensor, positions: torch.Tensor, owners: torch.Tensor, openings: torch.Tensor
    ) -> torch.Tensor:
        cached, self.owners = len(self.owners), torch.cat([self.owners, owners])
        visible = ((self.owners == owners[:, None]) | (self.owners == openings[:, None])).tril(cached)
        inputs = {
            "input_ids": tokens[None],
            "position_ids": positions[None],
            "attention_mask": visible[None, None].to(self.model.dtype).log(),
        }
        output = self.model.base_model(
            **{name: each.to(self.model.device) for name, each in inputs.items()}, cache=self.cache, use_cache=True
        )
        self.cache = output.cache
        return output.last_hidden_state[0]


def _opening(prompt: Prompt, ref: ModelRef) -> list[int]:
    """Return the instruction as the user's turn, and the examples as the start of the answer.

    Only the template's own marks become special tokens, so the same characters in a user's text stay plain text.
    """
    before, after = _template(ref)
    instruction, examples = load_tokenizer(ref)(
        [prompt.instruction, prompt.examples], add_special_tokens=False
    ).input_ids
    return [*before, *instruction, *after, *examples]


def _token_pulls(pulls: dict[str, float], ref: ModelRef) -> torch.Tensor:
    """Return a pull for each token of the vocabulary. Only a token that is a whole word has one."""
    found = torch.zeros(len(_line_ends(ref)))
    encoded = load_tokenizer(ref)([f" {word}" for word in pulls], add_special_tokens=False).input_ids if pulls else []
    whole = {ids[0]: pull for ids, pull in zip(encoded, pulls.values(), strict=True) if len(ids) == 1}
    found[list(whole)] = torch.tensor(list(whole.values()))
    return found


@lru_cache(maxsize=2)
def _template(ref: ModelRef) -> list[list[int]]:
    tokenizer, text = stock_tokenizer(ref), f"{SLOT}\n\n"
    if tokenizer.chat_template:
        text = tokenizer.apply_chat_template(
            [{"role": "user", "content": SLOT}], tokenize=False, add_generation_prompt=True
        )
    return tokenizer(text.split(SLOT), add_special_tokens=False).input_ids


@lru_cache(maxsize=2)
def _line_ends(ref: ModelRef) -> torch.Tensor:
    """Return, for each token of the vocabulary, whether it ends a line or the answer."""
    tokenizer = load_tokenizer(ref)
    pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))], skip_special_tokens=True)
    unused = [True] * max(0, load_config(ref).get_text_config().vocab_size - len(pieces))
    return torch.tensor([not piece or "\n" in piece for piece in pieces] + unused)
