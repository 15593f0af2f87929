"""The one path to `from_pretrained`: safetensors only, no remote code, one copy per process."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal
from weakref import WeakSet

import torch
import transformers
from safetensors import SafetensorError
from tokenizers.normalizers import Replace, Sequence

from advcommon.acceleration.layers import accelerate, accelerate_frozen, attention_kernel
from advcommon.errors import InputError, listing
from advcommon.execution import memory
from advcommon.models.references import ModelRef, local_path
from advcommon.models.runtime import Runtime

Kind = Literal["Model", "ModelForMaskedLM", "ModelForCausalLM", "ModelForSeq2SeqLM", "ModelForSequenceClassification"]
_alive = WeakSet[Any]()


@contextmanager
def _hushed() -> Iterator[None]:
    """Hold back transformers' loading reports and bars, and then give the caller's settings back."""
    logs = transformers.logging
    verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    finally:
        logs.set_verbosity(verbosity)
        if bars:
            logs.enable_progress_bar()


@_hushed()
def save_model(model: Any, tokenizer: Any, folder: Path) -> None:
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


@_hushed()
def _pretrained(loader: Any, ref: ModelRef, **options: Any) -> Any:
    """From the local copy where there is one, which needs no network. A copy that lacks files is completed."""
    if ref.is_black_box:
        raise InputError(f"{ref.name} has no weights, which this job needs. Pass a hub name or a folder.")
    for source in dict.fromkeys([str(local_path(ref.name, ref.revision) or ref.name), ref.name]):
        try:
            loaded = loader.from_pretrained(source, revision=ref.revision, trust_remote_code=False, **options)
            if loader is transformers.AutoTokenizer and len(loaded) <= 2 * len(loaded.all_special_ids):
                raise OSError("It has no tokenizer files.")  # transformers builds an empty tokenizer instead
            return loaded
        except (OSError, ValueError, ImportError, SafetensorError) as error:
            failure = error
    reason = str(failure).strip().partition("\n")[0]
    raise InputError(
        f"Model '{ref.name}' cannot be loaded: {reason} Pass a model saved, with its tokenizer, by save_pretrained()."
    )


@lru_cache(maxsize=32)
def load_config(ref: ModelRef) -> Any:
    return _pretrained(transformers.AutoConfig, ref)


def stock_tokenizer(ref: ModelRef) -> Any:
    """The tokenizer exactly as its makers saved it, to save beside a tuned model."""
    return _pretrained(transformers.AutoTokenizer, ref)


def new_tokenizer(ref: ModelRef) -> Any:
    """A tokenizer that reads `<mask>` or `[SEP]` in a user's text as plain text."""
    tokenizer = _pretrained(transformers.AutoTokenizer, ref, split_special_tokens=True)
    if not (backend := getattr(tokenizer, "backend_tokenizer", None)):
        return tokenizer
    for token in tokenizer.all_special_tokens:  # SentencePiece vocabularies hold these as ordinary pieces too
        if token in tokenizer.tokenize(token):
            apart = Replace(token, f"{token[0]} {token[1:]}")
            backend.normalizer = Sequence([backend.normalizer, apart]) if backend.normalizer else apart
    return tokenizer


load_tokenizer = lru_cache(maxsize=16)(new_tokenizer)


def max_tokens(ref: ModelRef) -> int:
    """The longest input. RoBERTa's 514 positions take 512 tokens."""
    positions = max(0, getattr(load_config(ref).get_text_config(), "max_position_embeddings", None) or 0) or 512
    return min(load_tokenizer(ref).model_max_length, positions - 2 if positions % 8 == 2 else positions)


def padding_id(ref: ModelRef) -> int:
    """Return the id that pads a batch: the model's own, or else its tokenizer's, or else its end token."""
    tokenizer, own = load_tokenizer(ref), getattr(load_config(ref).get_text_config(), "pad_token_id", None)
    choices = (own, tokenizer.pad_token_id, tokenizer.eos_token_id)
    if (found := next((token for token in choices if token is not None), None)) is None:
        raise InputError(f"Model '{ref.name}' has no padding token. Set pad_token_id in its config.json.")
    return found


def new_model(ref: ModelRef, kind: Kind, runtime: Runtime, new_head: bool = False, **overrides: Any) -> Any:
    """A private copy, to train. Missing weights are an error unless a `new_head` is meant to be made."""
    model, info = _pretrained(
        getattr(transformers, f"Auto{kind}"),
        ref,
        dtype=runtime.dtype,
        attn_implementation=attention_kernel(runtime),
        use_safetensors=True,
        output_loading_info=True,
        ignore_mismatched_sizes=new_head,
        **overrides,
    )
    missing = sorted(key for key in info["missing_keys"] if kind != "Model" or "pooler" not in key)
    if missing and not new_head:
        raise InputError(f"Model '{ref.name}' was not trained for this job: it lacks {listing(missing, 3)}.")
    if kind == "ModelForSequenceClassification":  # a decoder finds each row's last token by this id
        model.config.get_text_config().pad_token_id = padding_id(ref)
    accelerate(model, runtime)
    _alive.add(model)
    return model.to(runtime.device)


def layer_stack(model: torch.nn.Module) -> torch.nn.ModuleList:
    """Return a transformer's layers, from the lowest up."""
    return max((module for module in model.modules() if isinstance(module, torch.nn.ModuleList)), key=len)


def release_models() -> None:
    """Drop the shared copies before a stage that needs other models."""
    load_model.cache_clear()
    if _alive:
        gc.collect()
    memory.give_back()


@contextmanager
def releasing_models() -> Iterator[None]:
    """Release the shared copies after a stage, unless the cache spared it from loading any."""
    before = load_model.cache_info()
    yield
    if load_model.cache_info() != before:
        release_models()


@lru_cache(maxsize=6)
@torch.inference_mode(False)
def load_model(ref: ModelRef, kind: Kind, runtime: Runtime) -> Any:
    """A shared, frozen copy, for inference and for gradients with respect to its input."""
    model = new_model(ref, kind, runtime).eval().requires_grad_(False)
    accelerate_frozen(model, runtime)
    return model
