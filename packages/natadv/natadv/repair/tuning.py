"""Fine-tune a sequence classifier. Both the fitted judge and `harden` are this."""

from collections.abc import Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from advcommon.config import Training
from advcommon.models.loading import release_models, save_model, stock_tokenizer
from advcommon.models.training import History, train, train_top_layers, without_dropout
from advcommon.models.transformer import Encoding, TransformerClassifier
from natadv.data.examples import Example


def tune(
    model: Any,
    classifier: TransformerClassifier,
    examples: Sequence[Example],
    layers: int | None,
    settings: Training,
    seed: int,
    folder: Path,
    checkpoint: Path,
    weights: Sequence[float] = (),
) -> History:
    """Train `model`, a private copy of `classifier`'s, and save it where `from_pretrained` can load it.

    `weights` are those of the first examples. The rest count once.
    """
    release_models()
    train_top_layers(model, layers)
    without_dropout(model)
    encodings = classifier.encode([example.text for example in examples])
    rows = [
        (row, classifier.labels.index(str(example.label)), weight)
        for row, example, weight in zip(encodings, examples, chain(weights, repeat(1.0)), strict=False)
    ]

    def loss(batch: list[tuple[Encoding, int, float]]) -> torch.Tensor:
        encoded, classes, shares = zip(*batch, strict=True)
        inputs = classifier.collate(list(encoded))
        outputs = model(**inputs).logits.float()
        labels = torch.tensor(classes, device=outputs.device)
        losses = cross_entropy(classifier.class_logits(outputs), labels, reduction="none")
        total = (losses * outputs.new_tensor(shares)).sum()
        if classifier.sigmoid is None or outputs.shape[1] == 1:
            return total
        with torch.no_grad(), torch.autocast(outputs.device.type, enabled=False):
            before = classifier.model(**inputs).logits.float().sigmoid()
        others = [
            index for index in range(outputs.shape[1]) if index != classifier.sigmoid
        ]  # these are held where they were
        return total + binary_cross_entropy_with_logits(outputs[:, others], before[:, others]) * len(batch)

    lengths = [len(row["input_ids"]) for row in encodings]
    history = train(model, rows, lengths, loss, settings, classifier.runtime, seed, checkpoint)
    save_model(model, stock_tokenizer(classifier.ref), folder)
    return history
