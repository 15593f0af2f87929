"""LIME (NaturalAdversaries, appendix A.1): lime's own sampling, kernel and fit.

Departures: a perturbed copy that repeats is scored once (and still counts each time in the fit), texts share batches,
and sampling stops once a text's top words are settled.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from lime.lime_text import LimeTextExplainer
from sklearn.metrics import pairwise_distances

from advcommon.attribution.words import Explanation, Place, places, sides, top_words, words_at
from advcommon.config import Attribution
from advcommon.records import Text
from advcommon.text import splice

FIRST_SAMPLES = 100
SETTLED_ERRORS = 3
"""Standard errors by which the last top word must lead. At half this, words that are really tied often pass."""
Predict = Callable[[list[Text]], np.ndarray]


def explain(
    texts: Sequence[Text],
    columns: Sequence[int],
    predict: Predict,
    settings: Attribution,
    seed: int,
    units: Sequence[list[Place]] | None = None,
) -> list[Explanation]:
    """Explain one column of `predict`'s output per text: a probability or a score. `units` stand in for words."""
    units = units or [places(text, settings.both_texts) for text in texts]
    neighbourhoods = [_Neighbourhood(text, found, settings, seed) for text, found in zip(texts, units, strict=True)]
    pending = [index for index, neighbourhood in enumerate(neighbourhoods) if neighbourhood.words]
    size = min(FIRST_SAMPLES, settings.samples) if settings.settle else settings.samples
    while pending:
        asked = [(index, copy) for index in pending for copy in neighbourhoods[index].grow(size)]
        for (index, copy), output in zip(asked, predict([copy for _, copy in asked]) if asked else [], strict=True):
            neighbourhoods[index].outputs[copy] = output[columns[index]]
        pending = [index for index in pending if not neighbourhoods[index].fit() and size < settings.samples]
        size = min(2 * size, settings.samples)
    return [replace(neighbourhood.explanation, queries=len(neighbourhood.outputs)) for neighbourhood in neighbourhoods]


class _Neighbourhood:
    """Copies of one text with words removed. As in lime, a word that repeats is one feature."""

    def __init__(self, text: Text, found: list[Place], settings: Attribution, seed: int) -> None:
        self.text, self.settings, self.places = text, settings, found
        self.words = words_at(text, self.places)
        index = {word: position for position, word in enumerate(dict.fromkeys(self.words))}
        self.feature, self.width = [index[word] for word in self.words], len(index)
        self.lime = LimeTextExplainer(random_state=seed)
        self.removals = self.lime.random_state.randint(1, max(1, self.width) + 1, settings.samples - 1)
        self.masks, self.copies = [np.ones(self.width)], [text]
        self.outputs: dict[Text, float] = {}
        self.explanation = Explanation([], [], 0)

    def grow(self, size: int) -> list[Text]:
        """Draw masks up to `size`, and return the copies that have no output yet."""
        for removed in self.removals[len(self.masks) - 1 : size - 1]:
            mask = np.ones(self.width)
            mask[self.lime.random_state.choice(self.width, removed, replace=False)] = 0
            cuts = [place for place, feature in zip(self.places, self.feature, strict=True) if not mask[feature]]
            parts = [
                splice(part, [(*span, "") for on, span in cuts if on == index])
                for index, part in enumerate(sides(self.text))
            ]
            self.masks.append(mask)
            self.copies.append(parts[0] if len(parts) == 1 else (parts[0], parts[1]))
        return [copy for copy in dict.fromkeys(self.copies) if copy not in self.outputs]

    def fit(self) -> bool:
        """Fit lime's surrogate, and say whether the top words are settled."""
        masks, outputs = np.array(self.masks), np.array([self.outputs[copy] for copy in self.copies])
        distances = 100 * pairwise_distances(masks, masks[:1], metric="cosine").ravel()
        kept = self.settings.features or self.width
        intercept, fitted, *_ = self.lime.base.explain_instance_with_data(
            masks, outputs[:, None], distances, 0, kept, "auto" if kept < self.width else "none"
        )
        coefficients = np.zeros(self.width)
        coefficients[[feature for feature, _ in fitted]] = [weight for _, weight in fitted]
        self.explanation = Explanation(self.words, coefficients[self.feature].tolist(), 0)
        # The standard error of a difference of two coefficients, for masks that are about half ones.
        kernel = self.lime.base.kernel_fn(distances)
        residuals = outputs - intercept - masks @ coefficients
        freedom = max(0.05, 1 - 2 * self.width / len(masks))
        error = 3 * np.linalg.norm(kernel * residuals) / kernel.sum() / freedom
        return top_words(self.words, self.explanation.weights, self.settings.top)[1] > SETTLED_ERRORS * error
