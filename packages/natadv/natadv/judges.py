"""Judges: models, other than the target, that say what a text's label really is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_matrix
from scipy.special import softmax
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from advcommon.attribution.words import sides
from advcommon.errors import InputError
from advcommon.execution import cache
from advcommon.models.classifier import Classifier
from advcommon.models.device import Runtime
from advcommon.models.labels import match_labels
from advcommon.models.loading import load_config, new_model
from advcommon.models.references import ModelRef, folder_ref
from advcommon.models.transformer import TransformerClassifier, inference_model
from advcommon.records import Text
from advcommon.text import folded_words
from natadv.config import Config, Judging
from natadv.datasets import Example, shuffled, word_count
from natadv.mentions import harmless_mentions
from natadv.task import harmless_label
from natadv.tuning import tune


class Judge(ABC):
    only_votes = False
    """Whether its label counts, but not how sure it is."""

    @abstractmethod
    def probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        """(texts, the target's labels)."""


@dataclass(frozen=True)
class ModelJudge(Judge):
    """Any classifier. `columns` gives, for each of the target's labels, its place among this model's."""

    model: Classifier
    columns: tuple[int, ...]

    def probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        return self.model.cached_probabilities(texts)[:, self.columns]


@dataclass(frozen=True)
class ZeroShotJudge(Judge):
    """An NLI model on single texts: which label's hypothesis does the text entail most?"""

    model: Classifier
    hypotheses: tuple[str, ...]

    def probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        pairs = [(str(text), hypothesis) for text in texts for hypothesis in self.hypotheses]
        entailed = self.model.cached_probabilities(pairs)[:, self.model.labels.index("entailment")]
        entailed = entailed.reshape(len(texts), len(self.hypotheses))
        support = entailed + 0.02 * (1 - entailed.max(1, keepdims=True))  # unsure of a text that entails no label
        return support / support.sum(1, keepdims=True)


@dataclass(frozen=True)
class WordJudge(Judge):
    """Logistic regression on words and word pairs. Too weak to judge alone, but its mistakes are not an encoder's."""

    folder: Path
    only_votes = True  # its probabilities are never high

    def probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        if not texts:
            return np.empty((0, 0))
        fitted = load_file(self.folder / "words.safetensors")
        features = normalize(_word_counts(texts).multiply(fitted["idf"]).tocsr())
        return softmax(features @ fitted["weights"].T + fitted["biases"], axis=1)


def choose_judges(
    target: Classifier, training: Sequence[Example], models: Mapping[str, ModelRef], config: Config
) -> list[Judge]:
    """The named judges, or else two fitted on the training rows."""
    named = [ref for role, ref in models.items() if role.startswith("judge_")]
    if any(ref.revision == target.ref.revision for ref in named):
        raise InputError(f"--judge: {target.ref.name} is the target, and cannot judge itself. Name another model.")
    if named:
        return [_named_judge(ref, target, training, config.judging) for ref in named]
    if missing := set(target.labels) - {example.label for example in training}:
        raise InputError(f"No training row is labelled '{min(missing)}', so no judge can be fitted. Pass --judge.")
    harmless = harmless_label(target.labels, config) if isinstance(training[0].text, str) else None
    taught = harmless_mentions(harmless, ["teach"], config.seed)[: len(training) // 10] if harmless else []
    rows = [Example("", example.text, example.label) for example in shuffled([*training, *taught], config.seed)]
    settings = config.judging
    key = cache.digest(
        1, rows, target.labels, models["encoder"], settings.words, settings.training, target.runtime, config.seed
    )
    words = cache.folder("word-judge", key, partial(_fit_words, rows, target.labels))
    encoder = cache.folder(
        "judge", key, partial(_fit_encoder, rows, target.labels, models["encoder"], config, target.runtime)
    )
    return [
        WordJudge(words),
        ModelJudge(
            TransformerClassifier(folder_ref(encoder), target.runtime, target.labels), tuple(range(len(target.labels)))
        ),
    ]


def _named_judge(ref: ModelRef, target: Classifier, rows: Sequence[Example], settings: Judging) -> Judge:
    if isinstance(rows[0].text, str) and (inference := inference_model(ref, target.runtime)):
        names = [settings.label_map.get(label, label).casefold() for label in target.labels]
        return ZeroShotJudge(inference, tuple(settings.template.replace("{label}", name) for name in names))
    texts, labels = [row.text for row in rows], [row.label for row in rows]
    absent = [label for label in target.labels if label not in labels]
    texts, labels = texts + [texts[0]] * len(absent), [*labels, *absent]
    model, classes = match_labels(ref, target.runtime, texts, labels, settings.label_map, "--set judging.label_map.")
    if len(set(classes.values())) < len(classes):
        raise InputError(f"--judge: {ref.name} cannot tell all the target's labels apart. Name another judge.")
    return ModelJudge(model, tuple(model.labels.index(classes[label]) for label in target.labels))


def _word_counts(texts: Sequence[Text]) -> csr_matrix:
    def terms(text: Text) -> set[str]:
        parts = enumerate(folded_words(part) for part in sides(text))
        return {
            f"{side} {' '.join(words[at : at + n])}"
            for side, words in parts
            for n in (1, 2)
            for at in range(len(words))
        }

    return FeatureHasher(2**18, input_type="string", alternate_sign=False).transform(map(terms, texts))


def _fit_words(rows: Sequence[Example], labels: tuple[str, ...], folder: Path, _checkpoint: Path) -> None:
    counts = _word_counts([row.text for row in rows])
    scaler = TfidfTransformer().fit(counts)
    model = LogisticRegression(C=4, max_iter=300).fit(
        scaler.transform(counts), [labels.index(str(r.label)) for r in rows]
    )
    weights, biases = model.coef_, model.intercept_
    if len(labels) == 2:  # scikit-learn keeps one row for two classes
        weights, biases = np.vstack([0 * weights, weights]), np.append(0, biases)
    save_file(
        {"idf": scaler.idf_, "weights": np.ascontiguousarray(weights), "biases": biases}, folder / "words.safetensors"
    )


def _fit_encoder(
    rows: list[Example],
    labels: tuple[str, ...],
    ref: ModelRef,
    config: Config,
    runtime: Runtime,
    folder: Path,
    checkpoint: Path,
) -> None:
    """As many epochs as the word budget allows. Where one epoch is too much, the shortest rows are kept."""
    sizes = np.array([word_count(row.text) for row in rows])
    order = np.argsort(sizes, kind="stable")
    affordable = max(1, int(np.searchsorted(sizes[order].cumsum(), config.judging.words, "right")))
    rows = [rows[at] for at in sorted(order[:affordable])]
    epochs = int(np.clip(config.judging.words // max(1, sizes.sum()), 1, config.judging.training.epochs))
    torch.manual_seed(config.seed)
    names = {"id2label": dict(enumerate(labels)), "label2id": {label: at for at, label in enumerate(labels)}}
    model = new_model(ref, "ModelForSequenceClassification", runtime.exact, new_head=True, **names)
    settings = config.judging.training.model_copy(update={"epochs": epochs})
    layers = load_config(ref).num_hidden_layers
    tune(model, TransformerClassifier(ref, runtime, labels), rows, layers, settings, config.seed, folder, checkpoint)
