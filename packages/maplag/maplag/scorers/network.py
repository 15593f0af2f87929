"""The paper's scorers (section 4): embedding, CNN, Bi-LSTM or Bi-GRU, and a dense output.

The paper gives no sizes. Departures: BERT is frozen and reads long essays in windows, and the dense layer sees the
sum of the recurrent states as well as their mean.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pydantic import BaseModel
from torch import nn

from advcommon.config import Training
from advcommon.metrics import qwk
from advcommon.models.batching import map_batches
from advcommon.models.encoders import Encoder
from advcommon.models.loading import load_config
from advcommon.models.references import ModelRef, find_model, find_revision
from advcommon.models.runtime import Runtime
from advcommon.models.training import History, train
from advcommon.models.vectors import find_vectors, load_vectors
from maplag.config import Config
from maplag.config import Network as NetworkSettings
from maplag.data.scale import fit_stretch, nearest_level, on_scale
from maplag.scorers.examples import Examples
from maplag.scorers.protocol import Fitted, Predict, Tensors
from maplag.scorers.reading import read_tokens

STRIDE = 3
STEP_TOKENS = 32_768


class Shape(BaseModel):
    """With no vocabulary, the input is an encoder's token vectors. Outputs run from `low` to `high`."""

    vocabulary: list[str] | None
    width: int
    cell: str
    filters: int
    hidden: int
    dropout: float
    typical_tokens: float
    low: float
    high: float


class Network(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, cell = shape, nn.GRU if shape.cell == "gru" else nn.LSTM
        inner = shape.width if shape.vocabulary else shape.filters
        self.embed = nn.Embedding(len(shape.vocabulary), inner) if shape.vocabulary else nn.Linear(shape.width, inner)
        self.convolve = nn.Conv1d(inner, shape.filters, 3, padding=1)
        self.onward, self.backward = (cell(shape.filters, shape.hidden, batch_first=True) for _ in range(2))
        self.output = nn.Linear(4 * shape.hidden, 1)

    def forward(self, essays: Sequence[np.ndarray]) -> torch.Tensor:
        """Essays as word ids (tokens,) or vectors (tokens, width), to (essays,). Padding never affects a result."""
        device = self.convolve.weight.device
        flat = torch.from_numpy(np.concatenate(essays)).to(device)
        embedded = self.embed(flat if self.shape.vocabulary else flat.float()).split([len(essay) for essay in essays])
        lengths = torch.tensor([len(essay) for essay in essays], device=device)[:, None]
        local = self.convolve(nn.utils.rnn.pad_sequence(list(embedded), batch_first=True).mT).relu()
        local = local * (torch.arange(local.shape[2], device=device) < lengths)[:, None]
        local = nn.functional.max_pool1d(local, STRIDE, ceil_mode=True).mT.contiguous()  # or MPS's gradients are wrong
        steps = (lengths + STRIDE - 1) // STRIDE
        places = torch.arange(local.shape[1], device=device)
        mirrored = local.gather(1, (steps - 1 - places).clamp(min=0)[..., None].expand_as(local))
        states = torch.cat([self.onward(local)[0], self.backward(mirrored)[0]], dim=2)
        total = (states * (places < steps)[..., None]).sum(1)
        pooled = torch.cat([total / steps, total * STRIDE / self.shape.typical_tokens], dim=1)
        # One mask for the whole batch, so that dropout cannot set a rewrite apart from its source.
        kept = nn.functional.dropout(torch.ones_like(pooled[0]), self.shape.dropout, self.training)
        return self.output(pooled * kept)[:, 0].sigmoid()


@dataclass(frozen=True)
class NetworkModel:
    network: Network
    encoder: Encoder | None

    def inputs(self, texts: Sequence[str]) -> list[np.ndarray]:
        if self.encoder:
            return read_tokens(texts, self.encoder)
        index = {word: position for position, word in enumerate(self.network.shape.vocabulary or [])}
        return [np.array([index.get(token, 0) for token in tokens(text)]) for text in texts]

    def outputs(self, texts: Sequence[str]) -> np.ndarray:
        return np.concatenate(
            [self.run(self.inputs(texts[index : index + 512])) for index in range(0, len(texts), 512)]
        )

    @torch.inference_mode()
    def run(self, inputs: list[np.ndarray]) -> np.ndarray:
        shares = map_batches(
            lambda batch: self.network.eval()(batch).tolist(), inputs, [*map(len, inputs)], STEP_TOKENS // 2
        )
        return self.network.shape.low + np.array(shares) * (self.network.shape.high - self.network.shape.low)


@dataclass(frozen=True)
class BiLSTM:
    """`embedding` is GloVe, or an encoder if `contextual`."""

    embedding: ModelRef
    contextual: bool
    cell: str
    settings: NetworkSettings
    consistency: float
    seed: int
    uses: ClassVar = ("network", "consistency")
    needs_dev: ClassVar = True
    usual_parts: ClassVar = ("glove", "lstm")

    @classmethod
    def from_config(cls, config: Config) -> Self:
        settings, (embedding, cell) = config.network, cls.usual_parts
        contextual = (settings.embedding or embedding) == "bert"
        ref = find_model(settings.bert) if contextual else find_vectors(settings.glove)
        return cls(ref, contextual, settings.cell or cell, settings, config.consistency, config.seed)

    def fit(self, train: Examples, dev: Examples, runtime: Runtime, checkpoint: Path) -> Fitted:
        encoder = Encoder(self.embedding, runtime) if self.contextual else None
        model = NetworkModel(self._new_network(train, [*train.scores, *dev.scores]), encoder)
        history, outputs = fit_network(
            model, train, dev, self.settings.training, self.consistency, runtime, self.seed, checkpoint
        )
        tensors = {key: weight.cpu().numpy() for key, weight in model.network.state_dict().items()}
        encoders = [[self.embedding.name, self.embedding.revision]] * self.contextual
        details = {"shape": model.network.shape.model_dump(), "history": history, "encoders": encoders}
        return Fitted(tensors, outputs, dev.scores, details)

    @staticmethod
    def load(tensors: Tensors, details: dict[str, Any], runtime: Runtime) -> Predict:
        network = Network(Shape.model_validate(details["shape"]))
        network.load_state_dict({key: torch.tensor(tensors[key]) for key in network.state_dict()})
        encoder = next((Encoder(find_revision(*ref), runtime) for ref in details["encoders"]), None)
        return NetworkModel(network.to(runtime.device), encoder).outputs

    def _new_network(self, train: Examples, scores: Sequence[float]) -> Network:
        torch.manual_seed(self.seed)
        originals = train.texts[: train.originals]
        vocabulary, table = (None, None) if self.contextual else glove_table(originals, self.embedding)
        shape = Shape(
            vocabulary=vocabulary,
            width=load_config(self.embedding).hidden_size if table is None else table.shape[1],
            cell=self.cell,
            typical_tokens=float(np.mean([len(tokens(text)) for text in originals])),
            low=min(scores),
            high=max(scores),
            **self.settings.model_dump(include={"filters", "hidden", "dropout"}),
        )
        network = Network(shape)
        if table is not None:
            network.embed.weight.data.copy_(table)
        return network


class BiGRU(BiLSTM):
    usual_parts: ClassVar = ("glove", "gru")


class BertNetwork(BiLSTM):
    usual_parts: ClassVar = ("bert", "lstm")


def tokens(text: str) -> list[str]:
    """Words and marks as GloVe has them. `@CAPS1` and `@CAPS2` are one token."""
    return re.findall(
        r"@[a-z]+|n't|\w+?(?=n't)|'s|[a-z]+|\w+|[^\w\s]", re.sub(r"(@[a-z]+)\d+", r"\1", text.lower().replace("’", "'"))
    ) or [""]


def glove_table(texts: Sequence[str], ref: ModelRef) -> tuple[list[str], torch.Tensor]:
    """The words that two essays use, after one entry for all the rest, and their starting vectors."""
    uses = Counter(token for text in texts for token in set(tokens(text)))
    vocabulary = ["", *sorted(word for word, count in uses.items() if count > 1 and word)]
    return vocabulary, torch.tensor(load_vectors(ref).lookup(vocabulary))


def fit_network(
    model: NetworkModel,
    examples: Examples,
    dev: Examples,
    settings: Training,
    consistency: float,
    runtime: Runtime,
    seed: int,
    checkpoint: Path,
) -> tuple[History, np.ndarray]:
    """MSE and RMSProp, keeping the epoch with the best validation QWK. Also returns the validation outputs."""
    network, shape = model.network.to(runtime.device), model.network.shape
    inputs = model.inputs(examples.texts)
    dev_inputs = model.inputs(dev.texts)
    dev_scores = np.array(dev.scores)
    targets = ((torch.tensor(examples.scores) - shape.low) / (shape.high - shape.low)).to(runtime.device)
    levels = sorted({*examples.scores, *dev.scores})

    def loss(batch: list[int]) -> torch.Tensor:
        tied = [index for index, row in enumerate(batch) if consistency and row >= examples.originals]
        outputs = network([inputs[row] for row in batch + [examples.sources[batch[index]] for index in tied]])
        own, sources = outputs[: len(batch)], outputs[len(batch) :]
        return ((own - targets[batch]) ** 2).sum() + consistency * ((own[tied] - sources) ** 2).sum()

    def validate() -> float:
        outputs = model.run(dev_inputs)
        return qwk(dev_scores, nearest_level(on_scale(outputs, fit_stretch(outputs, dev_scores), levels), levels))

    rows = list(range(len(inputs)))
    history = train(
        network, rows, [*map(len, inputs)], loss, settings, runtime.exact, seed, checkpoint, validate, STEP_TOKENS
    )
    return history, model.run(dev_inputs)
