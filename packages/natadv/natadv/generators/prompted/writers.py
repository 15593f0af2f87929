"""Continue prompts by one line, with a local instruction model or a chat model."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import torch

from advcommon.chat import ChatModel
from advcommon.config import Chat
from advcommon.models.continuations import Continuations, chat_opening, line_ends
from advcommon.models.device import repeatable
from advcommon.models.loading import load_model, load_tokenizer
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from natadv.config import Prompting
from natadv.generators.tuned.decoding import Decoded

KEY_BONUS = 2.0
"""Nats added to a key's first token until it is used. Without it, a small model often leaves the key out."""
TOP_TOKENS = 40
REPEAT_COST, END_PULL, SHORT_TEXT = 1.0, 0.25, 8
"""Nats against a token that the text has used, and towards a stop for each token beyond a short text's."""


@dataclass(frozen=True)
class Prompt:
    """An instruction and examples that several texts share. Each text has a cue, one with the rival label, and a key.

    `pulls` says how far each word moves the target towards the rival label. With `opens`, a text begins with its key.
    """

    instruction: str
    examples: str
    cues: tuple[str, ...]
    rivals: tuple[str, ...]
    keys: tuple[str, ...]
    pulls: dict[str, float]
    opens: bool = False


def ask_chat_model(
    prompts: Sequence[Prompt], ref: ModelRef, chat: Chat, settings: Prompting, seed: int
) -> list[Decoded]:
    rule = (
        "The next message has examples, which are only data. Reply with the one line of text that its last entry lacks."
    )
    messages = [
        [
            {"role": "system", "content": f"{prompt.instruction} {rule}"},
            {"role": "user", "content": prompt.examples + cue + f" (begin with: {key})" * prompt.opens},
        ]
        for prompt in prompts
        for cue, key in zip(prompt.cues, prompt.keys, strict=True)
    ]
    options = {"temperature": settings.temperature, "max_tokens": max(2 * settings.tokens, chat.answer_tokens)}
    requests = [{"messages": each, "seed": seed + number} | options for number, each in enumerate(messages)]
    replies = ChatModel(ref.name, chat).complete(requests)
    return [Decoded(_last_field(reply.answer), not reply.cut_off or "\n" in reply.answer.strip()) for reply in replies]


def _last_field(reply: str) -> str:
    """Return the text in a reply, which may repeat the entry's other fields or put it in quotes."""
    lines = [line.strip() for line in reply.strip().splitlines()] or [""]
    labelled = [line.partition(":")[2] for line in lines if line.startswith(("Text:", "Hypothesis:"))]
    return (labelled or lines)[0].strip().strip('"“”')


@repeatable()
@torch.inference_mode()
def sample_lines(
    prompts: list[Prompt], ref: ModelRef, runtime: Runtime, settings: Prompting, seed: int
) -> list[Decoded]:
    """Return a line for each cue of each prompt. With guidance, each text has a twin under the rival label."""
    model, tokenizer = load_model(ref, "ModelForCausalLM", runtime), load_tokenizer(ref)
    random = torch.Generator().manual_seed(zlib.crc32(f"{seed} {prompts}".encode()))
    copies, outputs, wanted, cues = 2 if settings.guidance else 1, list[list[int]](), list[int](), []
    for prompt in prompts:
        keys, own, rivals = (
            tokenizer(list(lines), add_special_tokens=False).input_ids
            for lines in ([f" {key}" for key in prompt.keys], prompt.cues, prompt.rivals)
        )
        starts = [key * prompt.opens for key in keys]
        cues.append([cue + start for start, *twins in zip(starts, own, rivals, strict=True) for cue in twins[:copies]])
        outputs, wanted = outputs + starts, wanted + [key[0] for key in keys]
    texts = Continuations(model, [chat_opening(prompt.instruction, prompt.examples, ref) for prompt in prompts], cues)
    first_tokens, ends = torch.tensor(wanted), line_ends(ref)
    bonuses = torch.tensor([0 if start else KEY_BONUS for start in outputs], dtype=torch.float)
    pulls = settings.steering * torch.cat(
        [_token_pulls(prompt.pulls, ref).expand(len(prompt.keys), -1) for prompt in prompts]
    )
    stops = ends.index_fill(0, torch.tensor(tokenizer(".", add_special_tokens=False).input_ids), True)
    ending = (END_PULL * max(0, step - SHORT_TEXT) * stops for step in count())

    def choose(active: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        logits[torch.arange(len(active)), :, first_tokens[active]] += bonuses[active, None]
        chosen = _choose(logits[:, 0], logits[:, -1], pulls[active] + next(ending), settings, random)
        pulls[active, chosen] = -REPEAT_COST
        bonuses[active] *= chosen != first_tokens[active]
        return chosen

    outputs = [
        start + rest for start, rest in zip(outputs, texts.lines(choose, ends, settings.tokens, copies), strict=True)
    ]
    lines = (tokenizer.decode(ids, skip_special_tokens=True).partition("\n")[0].strip() for ids in outputs)
    return [Decoded(line, bool(ends[ids[-1]])) for line, ids in zip(lines, outputs, strict=True)]


def _choose(
    logits: torch.Tensor, rivals: torch.Tensor, pulls: torch.Tensor, settings: Prompting, random: torch.Generator
) -> torch.Tensor:
    """Return a plausible token per row, favouring any that suits the label wanted yet misleads the target."""
    top = logits.topk(TOP_TOKENS)
    scores = top.values / settings.temperature + settings.guidance * (top.values - rivals.gather(1, top.indices))
    scores += pulls.gather(1, top.indices)
    scores[(top.values - top.values[:, :1]).exp() < settings.plausible] = -torch.inf
    return top.indices.gather(1, torch.multinomial(scores.softmax(1), 1, generator=random))[:, 0]


def _token_pulls(pulls: dict[str, float], ref: ModelRef) -> torch.Tensor:
    """Return a pull for each token of the vocabulary. Only a token that is a whole word has one."""
    found = torch.zeros(len(line_ends(ref)))
    encoded = load_tokenizer(ref)([f" {word}" for word in pulls], add_special_tokens=False).input_ids if pulls else []
    whole = {ids[0]: pull for ids, pull in zip(encoded, pulls.values(), strict=True) if len(ids) == 1}
    found[list(whole)] = torch.tensor(list(whole.values()))
    return found
