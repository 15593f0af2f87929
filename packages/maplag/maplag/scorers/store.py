"""Save and open scorers. A model folder is `scorer.json` and one safetensors file per prompt."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from advcommon.errors import InputError
from advcommon.models.device import Runtime
from advcommon.models.encoders import Encoder
from advcommon.models.references import ModelRef, find_revision
from maplag.scorers import SCORERS
from maplag.scorers.flags import SHORT_SHARE
from maplag.scorers.manifest import NAME, Entry, Manifest, read_manifest
from maplag.scorers.protocol import Tensors
from maplag.scorers.reading import read_sentences
from maplag.scorers.screening import is_off_topic
from maplag.scorers.trained import TrainedScorer


def save_scorer(entry: Entry, tensors: Tensors, folder: Path) -> None:
    save_file({key: np.ascontiguousarray(value) for key, value in tensors.items()}, folder / entry.weights)
    (folder / NAME).write_text(Manifest(prompts={"": entry}).model_dump_json(), encoding="utf-8")


def assemble(folders: Mapping[str, Path], destination: Path) -> None:
    """Join single-prompt folders into one model."""
    entries = {}
    for number, (prompt, folder) in enumerate(folders.items(), 1):
        entry = read_manifest(folder).prompts[""]
        entries[prompt] = entry.model_copy(update={"weights": f"weights-{number}.safetensors"})
        shutil.copyfile(folder / entry.weights, destination / entries[prompt].weights)
    (destination / NAME).write_text(json.dumps(Manifest(prompts=entries).model_dump(mode="json")), encoding="utf-8")


def open_folder(ref: ModelRef, prompt: str, runtime: Runtime) -> TrainedScorer:
    entry = read_manifest(Path(ref.name)).entry(prompt, ref.name)
    try:
        tensors: Tensors = load_file(Path(ref.name) / Path(entry.weights).name)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{ref.name}: {entry.weights} is missing or damaged. Copy the whole model folder.") from error
    return build_scorer(_from_version_1(entry, tensors) if entry.fewest_words is None else entry, tensors, runtime)


def build_scorer(entry: Entry, tensors: Tensors, runtime: Runtime) -> TrainedScorer:
    predict = SCORERS[entry.kind].load(tensors, entry.details, runtime)
    if entry.topic_encoder is None:
        return TrainedScorer(predict, entry)
    encoder = Encoder(find_revision(*entry.topic_encoder), runtime)

    def off_topic(texts: Sequence[str]) -> list[bool]:
        return [is_off_topic(essay, tensors) for essay in read_sentences(texts, [encoder], screen=True)]

    return TrainedScorer(predict, entry, off_topic)


def _from_version_1(entry: Entry, tensors: Tensors) -> Entry:
    """Return the entry with the limits of its flags, which version 1 holds only as a by-product of its features."""
    if entry.kind == "network":
        changes = {"kind": "bilstm", "fewest_words": SHORT_SHARE * entry.details["shape"]["typical_tokens"]}
    else:  # the second statistic is the cube root of the number of words
        changes = {"kind": "best", "fewest_words": SHORT_SHARE * float(tensors["centre.0"][1]) ** 3}
        changes["topic_encoder"] = entry.details["encoders"][0] if "topics" in tensors else None
    return entry.model_copy(update=changes)
