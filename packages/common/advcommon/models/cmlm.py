"""The class-conditioned masked language model (MA-PLAG 3.4, equations 4 and 5).

`finetune` is the paper's source: one model, fine-tuned with a class token, and one pass per class.
`marginals` departs from it. One frozen trunk serves all classes, and each class adds a bias to the vocabulary: the
log of how much more often it uses each token. That needs one pass per masked token, and fitting is counting.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from advcommon.acceleration.masked import logits_at
from advcommon.config import Filter
from advcommon.execution import cache
from advcommon.models.batching import map_batches, pad
from advcommon.models.loading import load_config, load_model, load_tokenizer, new_model, new_tokenizer, save_model
from advcommon.models.references import ModelRef, folder_ref
from advcommon.models.runtime import Runtime
from advcommon.models.training import train
from advcommon.records import Span

Phrase = tuple[str, Span]
"""A sentence, and the characters of a phrase in it."""
PRIOR_COUNT = 10
"""Added to both counts of a token, so that one seen a few times says little of its class."""
LONGEST = 256


@dataclass(frozen=True)
class ClassModel:
    """`biases` is the file of a shared trunk's biases. Without one, the model's last tokens are the class tokens."""

    ref: ModelRef
    runtime: Runtime
    classes: int
    biases: str | None

    @torch.inference_mode()
    def log_likelihoods(self, phrases: Sequence[Phrase]) -> np.ndarray:
        """Equation 4, as (phrases, classes): the sum over a phrase's tokens of log P(token | the rest, class)."""
        totals = np.zeros((len(phrases), self.classes))
        if not phrases:
            return totals
        texts = [text for text, _ in phrases]
        encoded = load_tokenizer(self.ref)(texts, return_offsets_mapping=True, truncation=True, max_length=LONGEST)
        owners, copies = [], []
        for index, (_, (start, end)) in enumerate(phrases):
            for position, (left, right) in enumerate(encoded["offset_mapping"][index]):
                if left < end and right > start:
                    owners.append(index)
                    copies.append((encoded["input_ids"][index], position))
        work = self._shared_trunk if self.biases else self._class_tokens
        scores = map_batches(work, copies, [len(ids) for ids, _ in copies], self.runtime.batch_tokens)
        np.add.at(totals, owners, np.reshape(scores, (-1, self.classes)))
        return totals

    def _shared_trunk(self, copies: list[tuple[list[int], int]]) -> np.ndarray:
        log_probs, tokens = self._predict(copies)
        biases = _biases(str(self.biases), self.runtime.device)
        normalisers = (log_probs.exp() @ biases.exp().T).log()
        return (log_probs.gather(1, tokens[:, None]) + biases.T[tokens] - normalisers).cpu().numpy()

    def _class_tokens(self, copies: list[tuple[list[int], int]]) -> np.ndarray:
        columns = []
        for token in range(len(load_tokenizer(self.ref)))[-self.classes :]:
            log_probs, tokens = self._predict([([ids[0], token, *ids[1:]], position + 1) for ids, position in copies])
            columns.append(log_probs.gather(1, tokens[:, None]))
        return torch.cat(columns, dim=1).cpu().numpy()

    def _predict(self, copies: list[tuple[list[int], int]]) -> tuple[torch.Tensor, torch.Tensor]:
        """(copies, vocabulary) log-probabilities at each copy's masked position, and the tokens that were there."""
        model = load_model(self.ref, "ModelForMaskedLM", self.runtime)
        logits, tokens = masked_logits(
            model, load_tokenizer(self.ref), [(ids, [index]) for ids, index in copies], self.runtime
        )
        return logits.log_softmax(1), tokens


def log_ratios(log_likelihoods: np.ndarray, classes: Sequence[int]) -> np.ndarray:
    """The log of equation 5: each row's own class against the likeliest other."""
    own = np.eye(log_likelihoods.shape[1], dtype=bool)[list(classes)]
    return log_likelihoods[own] - np.where(own, -np.inf, log_likelihoods).max(1)


def masked_logits(
    model: Any, tokenizer: Any, rows: Sequence[tuple[list[int], list[int]]], runtime: Runtime
) -> tuple[torch.Tensor, torch.Tensor]:
    """Mask each row's positions; return the logits there, (positions, vocabulary), and the tokens they hid."""
    ids, mask = pad([ids for ids, _ in rows], tokenizer.pad_token_id, model.device)
    where = (
        [index for index, (_, hidden) in enumerate(rows) for _ in hidden],
        [index for _, hidden in rows for index in hidden],
    )
    tokens = ids[where]
    ids[where] = tokenizer.mask_token_id
    return logits_at(model, {"input_ids": ids, "attention_mask": mask}, where, runtime).float(), tokens


def fit(
    texts: Sequence[str], classes: Sequence[int], ref: ModelRef, settings: Filter, runtime: Runtime, seed: int
) -> ClassModel:
    """Fit on sentences and their classes, numbered from 0."""
    count = max(classes) + 1
    if settings.fit == "marginals":
        folder = cache.folder("filter", cache.digest(1, texts, classes, ref), partial(_count, texts, classes, ref))
        return ClassModel(ref, runtime, count, str(folder / "biases.safetensors"))
    key = cache.digest(1, texts, classes, ref, settings, runtime, seed)
    folder = cache.folder("filter", key, partial(_finetune, texts, classes, ref, settings, runtime, seed))
    return ClassModel(folder_ref(folder), runtime, count, None)


@lru_cache(maxsize=8)
def _biases(path: str, device: str) -> torch.Tensor:
    return load_file(path, device)["biases"]


def _count(texts: Sequence[str], classes: Sequence[int], ref: ModelRef, folder: Path, _checkpoint: Path) -> None:
    """Observed over expected counts, shrunk towards one, so a rare token says little."""
    counts = np.zeros((max(classes) + 1, load_config(ref).vocab_size))
    for index in range(0, len(texts), 4096):
        encoded = load_tokenizer(ref)(list(texts[index : index + 4096]), add_special_tokens=False)["input_ids"]
        for ids, label in zip(encoded, classes[index : index + 4096], strict=True):
            np.add.at(counts[label], ids, 1)
    expected = np.outer(counts.sum(1), counts.sum(0)) / max(1, counts.sum())
    biases = np.log((counts + PRIOR_COUNT) / (expected + PRIOR_COUNT))
    save_file({"biases": torch.tensor(biases, dtype=torch.float32)}, folder / "biases.safetensors")


def _finetune(
    texts: Sequence[str],
    classes: Sequence[int],
    ref: ModelRef,
    settings: Filter,
    runtime: Runtime,
    seed: int,
    folder: Path,
    checkpoint: Path,
) -> None:
    torch.manual_seed(seed)
    tokenizer, model = new_tokenizer(ref), new_model(ref, "ModelForMaskedLM", runtime.exact)
    first = len(tokenizer)
    tokenizer.add_tokens([f"<class{label}>" for label in range(max(classes) + 1)], special_tokens=True)
    model.resize_token_embeddings(len(tokenizer))
    encoded = tokenizer(list(texts), truncation=True, max_length=LONGEST)["input_ids"]
    rows = [[ids[0], first + label, *ids[1:]] for ids, label in zip(encoded, classes, strict=True) if len(ids) > 2]

    def loss(batch: list[list[int]]) -> torch.Tensor:
        draw = random.Random(int(torch.randint(2**31, ())))
        hidden = [(ids, draw.sample(range(2, len(ids) - 1), max(1, round(0.15 * len(ids))))) for ids in batch]
        return len(batch) * torch.nn.functional.cross_entropy(*masked_logits(model, tokenizer, hidden, runtime))

    train(model, rows, [*map(len, rows)], loss, settings.training, runtime, seed, checkpoint)
    save_model(model, tokenizer, folder)
