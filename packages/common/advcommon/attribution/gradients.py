"""Integrated gradients (NaturalAdversaries, appendix A.2), through captum.

The path runs from padding to the text at the output of the embedding layer, and explains the predicted class's
log-odds. Departure: texts share batches, and only those whose top words are still in doubt get the full step count.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from captum.attr import IntegratedGradients

from advcommon.attribution.words import Explanation, merge_subwords, places, sides, top_words, words_at
from advcommon.config import Attribution
from advcommon.models.batching import map_batches
from advcommon.models.classifier import Classifier, Encoding
from advcommon.records import Text

FIRST_STEPS, STEPS_PER_SIDE = 5, 16


def explain(
    texts: Sequence[Text], classes: Sequence[int], model: Classifier, settings: Attribution
) -> list[Explanation]:
    rows = model.encode(texts, offsets=True)
    for row, text, target in zip(rows, texts, classes, strict=True):
        attributed = range(0 if settings.both_texts else len(sides(text)) - 1, 2)
        row |= {"class": [target], "moves": [side in attributed for side in row["sides"]]}
    found = [places(text, settings.both_texts) for text in texts]
    results: dict[int, Explanation] = {}
    pending, spent = list(range(len(texts))), 0
    most = settings.steps or STEPS_PER_SIDE * len(sides(texts[0]))
    for steps in sorted({min(FIRST_STEPS, most), most}) if settings.settle else [most]:
        spent += steps + 2
        lengths = [len(rows[at]["input_ids"]) for at in pending]
        work = partial(integrate, model=model, steps=steps)
        outputs = map_batches(work, [rows[at] for at in pending], lengths, model.runtime.batch_tokens)
        unsettled = []
        for at, (tokens, change) in zip(pending, outputs, strict=True):
            weights = merge_subwords(tokens, rows[at]["offset_mapping"], rows[at]["sides"], found[at])
            results[at] = Explanation(words_at(texts[at], found[at]), weights, spent)
            # Exact weights sum to the change in output, so the gap between the two measures the error.
            margin = top_words(results[at].words, weights, settings.top)[1]
            if abs(tokens.sum() - change) / np.sqrt(max(1, sum(rows[at]["moves"]))) > 2 * margin:
                unsettled.append(at)
        pending = unsettled
    return [results[at] for at in range(len(texts))]


def integrate(rows: list[Encoding], model: Classifier, steps: int) -> list[tuple[np.ndarray, float]]:
    """Per row: a weight per token, and the change in log-odds from the baseline, which the weights should sum to."""
    inputs, layer = model.collate(rows), embedding_layer(model.model)
    ids, mask = inputs["input_ids"], inputs["attention_mask"]
    moves = torch.tensor(
        [row["moves"] + [False] * (ids.shape[1] - len(row["moves"])) for row in rows], device=ids.device
    )
    classes = torch.tensor([row["class"][0] for row in rows], device=ids.device)
    if hasattr(layer, "position_embeddings") and getattr(layer, "padding_idx", None) is not None:
        inputs["position_ids"] = mask.cumsum(1) * mask + layer.padding_idx  # RoBERTa would skip the baseline's pads

    def forward(chosen: torch.Tensor, **changed: torch.Tensor) -> torch.Tensor:
        batch = {name: tensor[chosen] for name, tensor in (inputs | changed).items()}
        return log_odds(model.class_logits(model.model(**batch).logits), classes[chosen])

    def from_embeddings(embeddings: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
        with _hooked(layer, lambda output: embeddings.to(output.dtype)):
            return forward(chosen)

    ends: list[torch.Tensor] = []
    everyone = torch.arange(len(rows), device=ids.device)
    with torch.no_grad(), _hooked(layer, lambda output: ends.append(output.float())):
        change = forward(everyone) - forward(everyone, input_ids=ids.masked_fill(moves, model.pad_id))
    weights = IntegratedGradients(from_embeddings).attribute(
        ends[0],
        baselines=ends[-1],
        additional_forward_args=(everyone,),
        n_steps=steps,
        internal_batch_size=max(len(rows), model.runtime.batch_tokens // ids.shape[1]),
    )
    tokens = weights.detach().sum(-1).cpu().numpy()
    return [(tokens[at, : len(row["input_ids"])], change[at].item()) for at, row in enumerate(rows)]


def log_odds(logits: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    """(rows,): log p / (1 - p) of each row's class, which does not flatten out when the model is sure."""
    chosen = torch.nn.functional.one_hot(classes, logits.shape[1]).bool()
    return logits[chosen] - logits.masked_fill(chosen, -torch.inf).logsumexp(1)


def embedding_layer(model: Any) -> Any:
    if model.config.is_encoder_decoder:
        return model.base_model.encoder.layernorm_embedding
    return getattr(model.base_model, "embeddings", None) or model.get_input_embeddings()


@contextmanager
def _hooked(layer: torch.nn.Module, replace: Callable[[torch.Tensor], torch.Tensor | None]) -> Iterator[None]:
    with layer.register_forward_hook(lambda _module, _inputs, output: replace(output)):
        yield
