"""Where TextFooler's substitutes come from: a vector file, or else a masked language model."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from advcommon.models.batching import map_batches
from advcommon.models.cmlm import masked_logits
from advcommon.models.loading import load_model, load_tokenizer, max_tokens
from advcommon.models.references import ModelRef
from advcommon.models.runtime import Runtime
from advcommon.models.vectors import load_vectors
from advcommon.records import Span
from advcommon.text import NEGATION, word_spans

LEAST_COSINE = 0.5


def editable(text: str) -> list[Span]:
    """Words that an attack may change: no stop words, negations or numbers."""
    spans = [(span, text[slice(*span)]) for span in word_spans(text)]
    return [span for span, word in spans if replaceable(word)]


def replaceable(word: str) -> bool:
    return word.isalpha() and len(word) > 2 and word.lower() not in ENGLISH_STOP_WORDS and not NEGATION.match(word)


def recased(word: str, like: str) -> str:
    return word.upper() if like.isupper() else word.capitalize() if like[0].isupper() else word.lower()


@dataclass(frozen=True)
class Substitutes:
    ref: ModelRef
    from_vectors: bool
    runtime: Runtime
    count: int

    def __call__(self, asks: Sequence[tuple[str, Span]]) -> list[list[str]]:
        """For each word in its text, other words that could stand there."""
        words = [text[start:end] for text, (start, end) in asks]
        found = [self._neighbours(word.lower()) for word in words] if self.from_vectors else self._predictions(asks)
        usable = (
            dict.fromkeys(
                recased(other, word) for other in others if replaceable(other) and other.lower() != word.lower()
            )
            for word, others in zip(words, found, strict=True)
        )
        return [list(others)[: self.count] for others in usable]

    def _neighbours(self, word: str) -> list[str]:
        near = load_vectors(self.ref).neighbours(word, 2 * self.count)
        return [other for other, cosine in near if cosine >= LEAST_COSINE]

    @torch.inference_mode()
    def _predictions(self, asks: Sequence[tuple[str, Span]]) -> list[list[str]]:
        tokenizer = load_tokenizer(self.ref)
        model = load_model(self.ref, "ModelForMaskedLM", self.runtime)
        reach, rows = max_tokens(self.ref) // 2 - 2, []
        for text, (start, end) in asks:
            before, after = tokenizer([text[:start].rstrip(), text[end:]], add_special_tokens=False).input_ids
            ids = [
                tokenizer.cls_token_id,
                *before[-reach:],
                tokenizer.mask_token_id,
                *after[:reach],
                tokenizer.sep_token_id,
            ]
            rows.append((ids, [1 + len(before[-reach:])]))

        def predict(batch: list[tuple[list[int], list[int]]]) -> list[list[str]]:
            top = masked_logits(model, tokenizer, batch, self.runtime)[0].topk(3 * self.count).indices.tolist()
            return [[tokenizer.decode([token]).strip() for token in tokens] for tokens in top]

        return map_batches(predict, rows, [len(ids) for ids, _ in rows], self.runtime.batch_tokens)
