"""Runs inside the peers' venv: a JSON request in, a JSON answer out. Loading models is not timed."""

import json
import random
import sys
import time
from typing import Any


def nlpaug(request: dict[str, Any]) -> dict[str, Any]:
    from nlpaug.augmenter.word import ContextualWordEmbsAug

    augmenter = ContextualWordEmbsAug(request["model"], model_type="roberta", action="substitute")
    texts = [""] * len(request["texts"])
    augmenter.augment("One short sentence warms the model up.")
    started = time.perf_counter()
    for words in set(request["words"]):  # essays that need as many changes share batches
        rows = [index for index, wanted in enumerate(request["words"]) if wanted == words]
        augmenter.aug_min = augmenter.aug_max = words
        for index, text in zip(rows, augmenter.augment([request["texts"][index] for index in rows]), strict=True):
            texts[index] = text
    return {"texts": texts, "seconds": time.perf_counter() - started}


def textattack(request: dict[str, Any]) -> dict[str, Any]:
    from textattack.augmentation import Augmenter
    from textattack.constraints.pre_transformation import RepeatModification, StopwordModification
    from textattack.transformations import WordSwapMaskedLM

    swap = WordSwapMaskedLM(method="bae", masked_language_model=request["model"], max_candidates=5)
    started, texts = time.perf_counter(), []
    for text, words in zip(request["texts"], request["words"], strict=True):
        share = min(1, (words + 0.5) / len(text.split()))
        texts.append(
            Augmenter(swap, [RepeatModification(), StopwordModification()], share, 1, fast_augment=True).augment(text)[
                0
            ]
        )
    return {"texts": texts, "seconds": time.perf_counter() - started}


def deepwordbug(request: dict[str, Any]) -> dict[str, Any]:
    import numpy as np
    import torch
    from textattack.attack_recipes import DeepWordBugGao2018
    from textattack.models.wrappers import ModelWrapper
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(request["model"])

    class Target(ModelWrapper):
        model = AutoModelForSequenceClassification.from_pretrained(request["model"]).eval()

        def __call__(self, texts: list[str]) -> np.ndarray:
            with torch.no_grad():
                logits = self.model(**tokenizer(texts, padding=True, truncation=True, return_tensors="pt")).logits
            if (output := request["sigmoid"]) is not None:
                logits = torch.stack([logits[:, output], 0 * logits[:, output]], 1)
            return logits.softmax(1).numpy()

    attack = DeepWordBugGao2018.build(Target())
    attack.goal_function.query_budget = request["queries"]
    started = time.perf_counter()
    results = [attack.attack(text, label) for text, label in zip(request["texts"], request["labels"], strict=True)]
    texts = [result.perturbed_result.attacked_text.text for result in results]
    return {"texts": texts, "seconds": time.perf_counter() - started, "queries": sum(r.num_queries for r in results)}


if __name__ == "__main__":
    random.seed(0)
    print(json.dumps({f.__name__: f for f in (nlpaug, textattack, deepwordbug)}[sys.argv[1]](json.load(sys.stdin))))
