"""Integrated gradients (NaturalAdversaries, appendix A.2), through captum.

The path runs from padding to the text at the output of the embedding layer, and explains the predicted class's
log-odds. Departure: texts share batches, and only those whose top words are still in doubt get the full step count.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from captum.attr import IntegratedGradients

from advcommon.attribution.embeddings import baseline_token, embedding_layers, per_token, tapped
from advcommon.attribution.words import Explanation, merge_subwords, places, sides, top_words, words_at
from advcommon.config import Attribution
from advcommon.models.batching import map_batches
from advcommon.models.transformer import Encoding, TransformerClassifier
from advcommon.records import Text

FIRST_STEPS, STEPS_PER_SIDE = 5, 16


def explain(
    texts: Sequence[Text], classes: Sequence[int], model: TransformerClassifier, settings: Attribution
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
        lengths = [len(rows[index]["input_ids"]) for index in pending]
        work = partial(integrate, classifier=model, steps=steps)
        outputs = map_batches(work, [rows[index] for index in pending], lengths, model.runtime.batch_tokens)
        unsettled = []
        for index, (tokens, change) in zip(pending, outputs, strict=True):
            weights = merge_subwords(tokens, rows[index]["offset_mapping"], rows[index]["sides"], found[index])
            results[index] = Explanation(words_at(texts[index], found[index]), weights, spent)
            # Exact weights sum to the change in output, so the gap between the two measures the error.
            margin = top_words(results[index].words, weights, settings.top)[1]
            if abs(tokens.sum() - change) / np.sqrt(max(1, sum(rows[index]["moves"]))) > 2 * margin:
                unsettled.append(index)
        pending = unsettled
    return [results[index] for index in range(len(texts))]


def integrate(rows: list[Encoding], classifier: TransformerClassifier, steps: int) -> list[tuple[np.ndarray, float]]:
    """Return, per row, a weight per token, and the change in log-odds from the baseline that they should sum to.

    The model always gets the text's own ids, which fix its positions and where it pools. Only embeddings change.
    """
    model, inputs = classifier.model, classifier.collate(rows)
    ids, mask, layers = inputs["input_ids"], inputs["attention_mask"], embedding_layers(model)
    moves = classifier.padded([row["moves"] for row in rows], False)[0].bool()
    classes = torch.tensor([row["class"][0] for row in rows], device=ids.device)
    if hasattr(layers[0], "position_embeddings") and getattr(layers[0], "padding_idx", None) is not None:
        inputs["position_ids"] = mask.cumsum(1) * mask + layers[0].padding_idx  # RoBERTa would skip the baseline's pads

    def embed(tokens: torch.Tensor) -> tuple[tuple[torch.Tensor, ...], torch.Tensor]:
        found: list[torch.Tensor] = []

        def keep(output: torch.Tensor) -> torch.Tensor:
            found.append(output.float())
            return output

        with tapped(model, layers, keep):
            logits = model(**inputs | {"input_ids": tokens}).logits
        return tuple(found), log_odds(classifier.class_logits(logits), classes)

    def forward(*arguments: torch.Tensor) -> torch.Tensor:
        embeddings, chosen = iter(arguments[:-1]), arguments[-1]
        with tapped(model, layers, lambda _: next(embeddings)):
            logits = model(**{name: tensor[chosen] for name, tensor in inputs.items()}).logits
        return log_odds(classifier.class_logits(logits), classes[chosen])

    everyone = torch.arange(len(rows), device=ids.device)
    with torch.no_grad():
        (ends, after), (starts, before) = embed(ids), embed(ids.masked_fill(moves, baseline_token(classifier)))
        if isinstance(layers[0], torch.nn.Embedding):  # a decoder pools before its padding, which the baseline moved
            before = forward(*starts, everyone)
    weights = IntegratedGradients(forward).attribute(
        ends,
        baselines=starts,
        additional_forward_args=(everyone,),
        n_steps=steps,
        internal_batch_size=max(len(rows), classifier.runtime.batch_tokens // ids.shape[1]),
    )
    return list(zip(per_token([each.sum(-1) for each in weights], mask), (after - before).tolist(), strict=True))


def log_odds(logits: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    """(rows,): log p / (1 - p) of each row's class, which does not flatten out when the model is sure."""
    chosen = torch.nn.functional.one_hot(classes, logits.shape[1]).bool()
    return logits[chosen] - logits.masked_fill(chosen, -torch.inf).logsumexp(1)
