"""Save and open scorers. A model folder is `scorer.json` and one safetensors file per prompt."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from advcommon.errors import InputError
from advcommon.models.encoders import Encoder
from advcommon.models.references import ModelRef, find_revision
from advcommon.models.runtime import Runtime
from maplag.scorers import SCORERS
from maplag.scorers.flags import SHORT_SHARE
from maplag.scorers.manifest import NAME, Entry, Manifest, read_manifest
from maplag.scorers.protocol import Tensors
from maplag.scorers.reading import read_sentences
from maplag.scorers.subjects import fit_subjects, off_topic
from maplag.scorers.trained import TrainedScorer


def save_scorer(entry: Entry, tensors: Tensors, folder: Path) -> None:
    save_file({key: np.ascontiguousarray(value) for key, value in tensors.items()}, folder / entry.weights)
    (folder / NAME).write_text(Manifest(prompts={"": entry}).model_dump_json(), encoding="utf-8")


def assemble(folders: Mapping[str, Path], columns: Mapping[str, str], destination: Path) -> None:
    """Join single-prompt folders into one model."""
    entries = {}
    for number, (prompt, folder) in enumerate(folders.items(), 1):
        entry = read_manifest(folder).prompts[""]
        entries[prompt] = entry.model_copy(update={"weights": f"weights-{number}.safetensors"})
        shutil.copyfile(folder / entry.weights, destination / entries[prompt].weights)
    (destination / NAME).write_text(
        json.dumps(Manifest(prompts=entries, columns=dict(columns)).model_dump(mode="json")), encoding="utf-8"
    )


def open_folder(ref: ModelRef, prompt: str, runtime: Runtime) -> TrainedScorer:
    entry = read_manifest(Path(ref.name)).entry(prompt, ref.name)
    try:
        tensors: Tensors = load_file(Path(ref.name) / Path(entry.weights).name)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{ref.name}: {entry.weights} is missing or damaged. Copy the whole model folder.") from error
    if entry.fewest_words is None:
        entry, tensors = _from_version_1(entry, tensors)
    return build_scorer(entry, tensors, runtime)


def build_scorer(entry: Entry, tensors: Tensors, runtime: Runtime) -> TrainedScorer:
    predict = SCORERS[entry.kind].load(tensors, entry.details, runtime)
    if entry.topic_encoder is None:
        return TrainedScorer(predict, entry)
    name, revision, pooling = entry.topic_encoder
    encoder = Encoder(find_revision(name, revision), runtime, pooling=pooling)

    return TrainedScorer(predict, entry, lambda texts: off_topic(read_sentences(texts, [encoder], True), tensors))


def _from_version_1(entry: Entry, tensors: Tensors) -> tuple[Entry, Tensors]:
    """Return the scorer with the limits of its flags, which version 1 holds only as a by-product of its features."""
    if entry.kind == "network":
        fewest = SHORT_SHARE * entry.details["shape"]["typical_tokens"]
        return entry.model_copy(update={"kind": "bilstm", "fewest_words": fewest}), tensors
    encoders = entry.details["encoders"]
    changes = {
        "kind": "best",
        "fewest_words": SHORT_SHARE * float(tensors["centre.0"][1]) ** 3,  # the mean cube root of the word count
        "topic_encoder": (*encoders[0], "mean") if "topics" in tensors else None,
        "details": entry.details | {"pooling": ["mean"] * len(encoders)},
    }
    essays = tensors["points.1"] / tensors["scale.1"] + tensors["centre.1"]
    return entry.model_copy(update=changes), tensors | fit_subjects(essays)
