"""Train, save and open scorers. A model folder is `scorer.json` and one safetensors file per prompt."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from advcommon.errors import InputError
from advcommon.execution import cache
from advcommon.metrics import qwk
from advcommon.models.device import Runtime
from advcommon.models.encoders import Encoder
from advcommon.models.loading import load_config
from advcommon.models.references import ModelRef, call_function, find_revision
from maplag.config import Config
from maplag.essays import Essay
from maplag.scorers.examples import Examples, examples_of
from maplag.scorers.kernel import KernelModel, Tensors, fit_kernel
from maplag.scorers.manifest import NAME, Entry, Manifest, read_manifest
from maplag.scorers.network import Network, NetworkModel, Shape, fit_network, glove_table, tokens
from maplag.scorers.scale import fit_stretch, nearest_level, on_scale

FEWEST_ESSAYS = 10


class Model(Protocol):
    def outputs(self, texts: Sequence[str]) -> np.ndarray: ...


@dataclass(frozen=True)
class Scorer:
    """One prompt's scorer. A function has no entry: its outputs are its scores."""

    model: Model
    entry: Entry | None

    def raw(self, texts: Sequence[str]) -> np.ndarray:
        outputs = self.model.outputs(texts) if len(texts) else np.empty(0)
        return on_scale(outputs, self.entry.stretch, self.entry.levels) if self.entry else outputs


@dataclass(frozen=True)
class FunctionModel:
    name: str

    def outputs(self, texts: Sequence[str]) -> np.ndarray:
        answers = [
            answer for at in range(0, len(texts), 512) for answer in call_function(self.name, texts[at : at + 512])
        ]
        try:
            return np.asarray_chkfinite(answers, float).reshape(len(texts))
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.name} must return one finite number per essay.") from error


def text_hash(text: str) -> str:
    return cache.digest(text.split())[:12]


def fit_scorer(
    name: str,
    train: Sequence[Essay],
    dev: Sequence[Essay],
    models: Mapping[str, ModelRef],
    config: Config,
    runtime: Runtime,
) -> Path:
    """A cached model folder for one prompt. `train` may hold rewrites; those in `dev` are never used."""
    dev = [essay for essay in dev if not essay.source_id]
    examples, validation = examples_of([*train, *dev] if name == "best" else train), examples_of(dev)
    if examples.originals < FEWEST_ESSAYS or len(set(examples.scores)) < 2 or (name != "best" and not dev):
        where = f"Prompt '{train[0].prompt}'" if train and train[0].prompt else "The data"
        raise InputError(
            f"{where} is too small to train on. It needs about {2 * FEWEST_ESSAYS} essays and two different scores."
        )
    if name == "best" and len(examples.texts) > config.best.rows:
        raise InputError(
            f"{len(examples.texts):,} training rows are over `best.rows`. Raise it if memory allows, or train bilstm."
        )
    seen = sorted({text_hash(essay.text) for essay in [*train, *dev]})
    own = config.best if name == "best" else (config.network, config.network_parts(name), config.seed)
    used = {
        role: ref
        for role, ref in models.items()
        if role.startswith("encoder_" if name == "best" else config.network_parts(name)[0])
    }
    key = cache.digest(
        2,
        examples,
        validation,
        seen,
        used,
        own,
        config.consistency * (len(examples.texts) > examples.originals),
        runtime,
    )
    return cache.folder("scorer", key, partial(_fit, name, examples, validation, seen, used, config, runtime))


def _fit(
    name: str,
    examples: Examples,
    dev: Examples,
    seen: list[str],
    models: Mapping[str, ModelRef],
    config: Config,
    runtime: Runtime,
    folder: Path,
    checkpoint: Path,
) -> None:
    levels, details = sorted({*examples.scores, *dev.scores}), dict[str, object]()
    encoders = [Encoder(ref, runtime) for role, ref in models.items() if role != "glove"]
    if name == "best":
        tensors, outputs = fit_kernel(examples, encoders, config.best.screen, config.consistency)
        scores = np.array(examples.scores[: examples.originals])
    else:
        model = NetworkModel(_new_network(name, examples, levels, models, config), encoders[0] if encoders else None)
        history, outputs = fit_network(
            model, examples, dev, config.network.training, config.consistency, runtime, config.seed, checkpoint
        )
        tensors = {key: weight.cpu().numpy() for key, weight in model.network.state_dict().items()}
        scores = np.array(dev.scores)
        details = {"shape": model.network.shape.model_dump(), "history": history}
    stretch = fit_stretch(outputs, scores)
    details["encoders"] = [[encoder.ref.name, encoder.ref.revision] for encoder in encoders]
    details["validation_qwk"] = qwk(scores, nearest_level(on_scale(outputs, stretch, levels), levels))
    kind = "kernel" if name == "best" else "network"
    entry = Entry.model_validate(
        {
            "kind": kind,
            "weights": "weights.safetensors",
            "levels": levels,
            "stretch": stretch,
            "details": details,
            "seen": seen,
        }
    )
    save_file({key: np.ascontiguousarray(value) for key, value in tensors.items()}, folder / entry.weights)
    (folder / NAME).write_text(Manifest(prompts={"": entry}).model_dump_json(), encoding="utf-8")


def _new_network(
    name: str, examples: Examples, levels: list[float], models: Mapping[str, ModelRef], config: Config
) -> Network:
    torch.manual_seed(config.seed)
    originals = examples.texts[: examples.originals]
    vocabulary, table = glove_table(originals, models["glove"]) if "glove" in models else (None, None)
    shape = Shape(
        vocabulary=vocabulary,
        width=load_config(models["bert"]).hidden_size if table is None else table.shape[1],
        cell=config.network_parts(name)[1],
        typical_tokens=float(np.mean([len(tokens(text)) for text in originals])),
        low=levels[0],
        high=levels[-1],
        **config.network.model_dump(include={"filters", "hidden", "dropout"}),
    )
    network = Network(shape)
    if table is not None:
        network.embed.weight.data.copy_(table)
    return network


def assemble(folders: Mapping[str, Path], destination: Path) -> None:
    """Join single-prompt folders into one model."""
    entries = {}
    for number, (prompt, folder) in enumerate(folders.items(), 1):
        entry = read_manifest(folder).prompts[""]
        entries[prompt] = entry.model_copy(update={"weights": f"weights-{number}.safetensors"})
        shutil.copyfile(folder / entry.weights, destination / entries[prompt].weights)
    (destination / NAME).write_text(json.dumps(Manifest(prompts=entries).model_dump(mode="json")), encoding="utf-8")


def open_scorer(ref: ModelRef, prompt: str, runtime: Runtime) -> Scorer:
    if ref.is_function:
        return Scorer(FunctionModel(ref.name), None)
    entry = read_manifest(Path(ref.name)).entry(prompt, ref.name)
    try:
        tensors: Tensors = load_file(Path(ref.name) / Path(entry.weights).name)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{ref.name}: {entry.weights} is missing or damaged. Copy the whole model folder.") from error
    encoders = [Encoder(find_revision(name, revision), runtime) for name, revision in entry.details["encoders"]]
    if entry.kind == "kernel":
        return Scorer(KernelModel(tensors, encoders), entry)
    network = Network(Shape.model_validate(entry.details["shape"]))
    network.load_state_dict({key: torch.tensor(value) for key, value in tensors.items()})
    return Scorer(NetworkModel(network.to(runtime.device), encoders[0] if encoders else None), entry)
