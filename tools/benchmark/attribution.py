"""`natadv explain` against captum and lime at their usual settings, one text at a time."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from captum.attr import LayerIntegratedGradients
from lime.lime_text import LimeTextExplainer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import natadv
from advcommon.attribution.words import Explanation, merge_subwords, places, sides, words_at
from advcommon.records import Row, Text
from advcommon.text import words
from benchmark.timing import Operations, cold_cache, timed
from natadv.config import Config
from natadv.data.datasets import load_dataset
from natadv.data.examples import with_written, written

TASKS = {
    "dynahate": ("dynahate/dynahate.csv.gz", "unitary/toxic-bert", {"hate": "toxic"}),
    "sst2": ("sst2/dev.tsv", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", {}),
    "snli": ("snli/snli_1.0_dev.jsonl.gz", "cross-encoder/nli-deberta-v3-small", {}),
}
VARIANTS: dict[str, Row] = {
    "same work": {"precision": "fp32", "explain.settle": False, "explain.steps": 50},
    "stopping early": {"precision": "fp32"},
    "default": {},
}


@dataclass
class Stock:
    """The model as transformers loads it, in fp32."""

    name: str

    def __post_init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(self.name)
        self.model = (
            AutoModelForSequenceClassification.from_pretrained(self.name, dtype=torch.float32)
            .eval()
            .requires_grad_(False)
        )

    def logits(self, **inputs: torch.Tensor) -> torch.Tensor:
        logits = self.model(**inputs).logits
        return (
            torch.stack([logits[:, 0], 0 * logits[:, 0]], 1)
            if self.model.config.problem_type == "multi_label_classification"
            else logits
        )

    @torch.no_grad()
    def probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        order, found = np.argsort([len(written(text).split()) for text in texts]), []
        for index in range(0, len(texts), 64):
            columns = map(list, zip(*(sides(texts[row]) for row in order[index : index + 64]), strict=True))
            found.append(self.logits(**self.tokenizer(*columns, padding=True, return_tensors="pt")).softmax(1).numpy())
        return np.concatenate(found)[np.argsort(order)]

    def captum(self, text: Text) -> list[str]:
        encoded = self.tokenizer(*sides(text), return_offsets_mapping=True, return_tensors="pt")
        offsets = encoded.pop("offset_mapping")[0].tolist()
        ids = encoded.pop("input_ids")
        label = self.probabilities([text]).argmax()

        def log_odds(batch: torch.Tensor) -> torch.Tensor:
            logits = self.logits(
                input_ids=batch, **{name: rest.expand(len(batch), -1) for name, rest in encoded.items()}
            )
            return logits[:, label] - logits[:, torch.arange(logits.shape[1]) != label].logsumexp(1)

        moves = torch.tensor([side == len(sides(text)) - 1 for side in encoded.sequence_ids()])
        baseline = ids.masked_fill(moves, self.tokenizer.pad_token_id)
        tokens = (
            LayerIntegratedGradients(log_odds, self.model.base_model.embeddings)
            .attribute(ids, baseline)[0]
            .sum(1)
            .detach()
            .numpy()
        )
        found = places(text, False)
        return Explanation(
            words_at(text, found), merge_subwords(tokens, offsets, encoded.sequence_ids(), found), 0
        ).keys(0.2)

    def lime(self, text: Text, seed: int) -> list[str]:
        label, own = int(self.probabilities([text]).argmax()), words(written(text))
        explanation = LimeTextExplainer(split_expression=words, random_state=seed).explain_instance(
            written(text),
            lambda copies: self.probabilities([with_written(text, c) for c in copies]),
            [label],
            num_features=20,
            num_samples=2000,
        )
        weights = dict(explanation.as_list(label))
        return Explanation(own, [weights.get(word, 0) for word in own], 0).keys(0.2)


def attribution(data: Path, task: str, method: str, count: int) -> Iterator[Row]:
    """Our time is the whole of the two model stages, loading included. The peer's leaves loading out.

    We first do the peer's work, in its precision. Then we stop early, and then take our usual precision too.
    """
    file, name, label_map = TASKS[task]
    texts = [text for text in load_dataset([data / file], Config()).texts if 5 <= len(words(written(text))) <= 30]
    texts = random.Random(1).sample(texts, count)
    rows = [dict(zip(("text", "pair"), sides(text), strict=False)) for text in texts]
    stock = Stock(name)
    peer: Callable[[Text], list[str]] = stock.captum if method == "ig" else lambda text: stock.lime(text, seed=1)
    keys, theirs = timed(lambda: [peer(text) for text in texts])
    row = {"work": f"explain, {method}, {task}, per text", "peer": "captum" if method == "ig" else "lime"}
    for variant, settings in VARIANTS.items():
        with cold_cache(), Operations() as operations:
            chosen = {"attribution": method} | settings
            result = natadv.explain(rows, target=name, label_map=label_map, set=chosen, quiet=True)
        ours = result.summary["seconds"]["predict"] + result.summary["seconds"]["attribute"]
        yield row | {
            "variant": variant,
            "ours": ours / count,
            "theirs": theirs / count,
            "texts": count,
            "agreement": agreement(result.table["keys"], keys),
            "gflops": operations.rate(ours),
        }


def agreement(first: Sequence[list[str]], second: Sequence[list[str]]) -> float:
    return float(
        np.mean([len({*map(str.lower, a)} & {*map(str.lower, b)}) / len(b) for a, b in zip(first, second, strict=True)])
    )
