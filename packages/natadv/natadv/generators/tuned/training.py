"""Fine-tune GPT-2 to write a text from its prompt (3.2, equation 2). The loss covers the text only."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from advcommon.execution import cache
from advcommon.models.batching import by_length
from advcommon.models.fluency import token_losses
from advcommon.models.loading import new_model, new_tokenizer, release_models, save_model
from advcommon.models.references import ModelRef, folder_ref
from advcommon.models.runtime import Runtime
from advcommon.models.training import History, train, train_top_layers, without_dropout
from natadv.config import Generator
from natadv.generators.tuned.prompts import Prompt, control_tokens, encode

DEV_SHARE = 0.05
LONGEST_TEXT = 400
Tokens = tuple[list[int], int]
"""Token ids, and where the text starts among them."""


def fit_generator(
    examples: Sequence[tuple[Prompt, str]],
    labels: Sequence[str],
    ref: ModelRef,
    settings: Generator,
    runtime: Runtime,
    seed: int,
) -> tuple[ModelRef, History]:
    """The cached generator for these examples, which are in random order."""
    arguments = (examples, labels, ref, settings, runtime, seed)
    folder = cache.folder("generator", cache.digest(1, *arguments), partial(_fit, *arguments))
    return folder_ref(folder), json.loads((folder / "history.json").read_bytes())


def with_control_tokens(ref: ModelRef, labels: Sequence[str], runtime: Runtime, seed: int) -> tuple[Any, Any]:
    """A trainable model and its tokenizer. Each new token starts near its words, yet unlike every other."""
    torch.manual_seed(seed)
    tokenizer = new_tokenizer(ref)
    model = new_model(ref, "ModelForCausalLM", runtime.exact)
    tokens = control_tokens(labels)
    if tokens.keys() <= tokenizer.get_vocab().keys():
        return model, tokenizer
    seeds = tokenizer(list(tokens.values()), add_special_tokens=False).input_ids
    tokenizer.add_tokens(list(tokens), special_tokens=True)
    table = model.resize_token_embeddings(len(tokenizer), mean_resizing=False).weight.data
    spread = table[: -len(tokens)].std()
    for token, ids in zip(tokenizer.convert_tokens_to_ids(list(tokens)), seeds, strict=True):
        table[token] = table[ids].mean(0) + 0.7 * spread * torch.randn(table.shape[1]).to(table.device)
    return model, tokenizer


def training_rows(examples: Sequence[tuple[Prompt, str]], tokenizer: Any) -> list[Tokens]:
    prompts = encode([prompt for prompt, _ in examples], tokenizer)
    texts = tokenizer([f" {text.strip()}" for _, text in examples], add_special_tokens=False).input_ids
    return [
        (p + [*text, tokenizer.eos_token_id][:LONGEST_TEXT], len(p)) for p, text in zip(prompts, texts, strict=True)
    ]


def text_losses(model: Any, rows: Sequence[Tokens]) -> torch.Tensor:
    return token_losses(model, [ids for ids, _ in rows], [start for _, start in rows])


def mean_loss(model: Any, rows: Sequence[Tokens], runtime: Runtime) -> float:
    batches = by_length([len(ids) for ids, _ in rows], runtime.batch_tokens)
    return torch.cat([text_losses(model, [rows[index] for index in batch]) for batch in batches]).mean().item()


def _fit(
    examples: Sequence[tuple[Prompt, str]],
    labels: Sequence[str],
    ref: ModelRef,
    settings: Generator,
    runtime: Runtime,
    seed: int,
    folder: Path,
    checkpoint: Path,
) -> None:
    release_models()
    model, tokenizer = with_control_tokens(ref, labels, runtime, seed)
    train_top_layers(model, settings.layers)
    if settings.layers:
        without_dropout(model)
    rows = training_rows(examples, tokenizer)
    held = max(1, round(DEV_SHARE * len(rows)))
    dev, rows = rows[:held], rows[held:]
    typical = sum(len(ids) - start for ids, start in rows) / len(rows)
    history = train(
        model,
        rows,
        [len(ids) for ids, _ in rows],
        lambda batch: text_losses(model, batch).sum() / typical,
        settings.training,
        runtime,
        seed,
        checkpoint,
        validate=lambda: -mean_loss(model, dev, runtime),
    )
    save_model(model, tokenizer, folder)
    curves = {"loss": history["loss"], "dev_loss": [-figure for figure in history["validation"]]}
    (folder / "history.json").write_text(json.dumps(curves))
