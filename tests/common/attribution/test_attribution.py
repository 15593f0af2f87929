import numpy as np
import pytest
import torch
from captum.attr import LayerIntegratedGradients
from lime.lime_text import LimeTextExplainer
from support import NLI, SENTIMENT
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoTokenizer

from advcommon.attribution import gradients, surrogate
from advcommon.attribution.words import Explanation
from advcommon.config import Attribution, Filter, Training
from advcommon.models import cmlm
from advcommon.models.references import find_model
from advcommon.models.runtime import Runtime
from advcommon.models.transformer import TransformerClassifier

TEXTS = ["The soup was good but the bed was hard", "Lovely garden"]


def classifier(name, labels=2):
    return TransformerClassifier(find_model(name), Runtime(), tuple(map(str, range(labels))))


def test_integrated_gradients_are_complete_and_keep_robertas_positions(tiny_classifier):
    found = gradients.explain(TEXTS, [1, 0], classifier(tiny_classifier), Attribution(steps=200, settle=False))
    model = AutoModelForSequenceClassification.from_pretrained(tiny_classifier)
    for text, label, explanation in zip(TEXTS, [1, 0], found, strict=True):
        ids = AutoTokenizer.from_pretrained(tiny_classifier)(text).input_ids
        ends = torch.tensor([ids, [0, *[1] * (len(ids) - 2), 2]])
        logits = model(ends, torch.ones_like(ends), position_ids=torch.arange(2, len(ids) + 2)[None]).logits
        odds = logits[:, label] - logits[:, 1 - label]
        assert sum(explanation.weights) == pytest.approx((odds[0] - odds[1]).item(), abs=2e-3)


def test_integrated_gradients_match_captum_on_a_real_model():
    model = AutoModelForSequenceClassification.from_pretrained(SENTIMENT)
    tokenizer = AutoTokenizer.from_pretrained(SENTIMENT)
    ids = tokenizer(TEXTS[0], return_tensors="pt").input_ids
    baseline = torch.cat([ids[:, :1], 0 * ids[:, 1:-1], ids[:, -1:]], 1)
    theirs = LayerIntegratedGradients(
        lambda x: model(x).logits.diff(dim=1)[:, 0], model.distilbert.embeddings
    ).attribute(ids, baseline)
    ours = gradients.explain(TEXTS, [1, 1], classifier(SENTIMENT), Attribution(steps=50, settle=False))[0]
    assert ours.weights == pytest.approx(theirs[0, 1:-1].sum(1).tolist(), abs=1e-2)


def test_a_pair_attributes_only_its_hypothesis_and_keeps_its_premise():
    pair, seen = ("A man sleeps.", "The man runs [SEP]."), []
    assert gradients.explain([pair], [0], classifier(NLI, 3), Attribution())[0].words == ["The", "man", "runs", "SEP"]
    surrogate.explain([pair], [0], lambda rows: seen.extend(rows) or np.ones((len(rows), 1)), Attribution(), 0)
    assert {premise for premise, _ in seen} == {pair[0]}
    assert len(seen) == len(set(seen)) <= 2**4


@pytest.mark.parametrize("features", [20, 3])
def test_lime_weights_are_the_lime_packages_own(tiny_classifier, features):
    model = classifier(tiny_classifier)
    settings = Attribution(samples=300, settle=False, features=features)
    theirs = LimeTextExplainer(random_state=7).explain_instance(
        TEXTS[0], model.probabilities, [0], num_features=features, num_samples=300
    )
    ours = surrogate.explain(TEXTS, [0, 0], model.probabilities, settings, 7)[0]
    expected = dict(theirs.as_list(0))
    assert ours.weights == pytest.approx([expected.get(word, 0) for word in ours.words], abs=1e-5)


def test_lime_stops_early_only_when_the_top_words_are_clear():
    text = " ".join(f"w{at}" for at in range(15))

    def run(weights):
        def predict(rows):
            present = np.array([[f"w{at}" in row.split() for at in range(15)] for row in rows])
            return np.tanh(present @ weights - 1)[:, None]

        return surrogate.explain([text], [0], predict, Attribution(), 0)[0]

    clear = run(np.array([0.5] * 3 + [0] * 12))
    assert clear.keys(0.2) == ["w0", "w1", "w2"]
    assert clear.queries <= 100 < run(np.array([0.9] * 4 + [0] * 11)).queries


def test_keys_are_distinct_and_in_text_order():
    assert Explanation([*"abAcdefghij"], [5, 9, 8, *[0] * 8], 0).keys(0.2) == ["b", "A"]
    assert Explanation([], [], 0).keys(0.2) == []


@pytest.mark.parametrize("fit", ["marginals", "finetune"])
def test_equations_4_and_5_against_a_plain_loop(tiny_masked, fit):
    texts = ["the soup was good"] * 20 + ["the bed was hard"] * 20 + ["a dull film"] * 20
    settings = Filter(fit=fit, training=Training(epochs=1))
    fitted = cmlm.fit(texts, [0] * 20 + [1] * 20 + [2] * 20, find_model(tiny_masked), settings, Runtime(), 0)
    model = AutoModelForMaskedLM.from_pretrained(fitted.ref.name)
    tokenizer = AutoTokenizer.from_pretrained(fitted.ref.name)
    ids, likelihoods = tokenizer("the soup was good today").input_ids, np.ones(3)
    first, last = (len(tokenizer(prefix).input_ids) - 1 for prefix in ("the", "the soup was good"))
    for label in range(3):
        for at in range(first, last):
            masked = [*ids[:at], tokenizer.mask_token_id, *ids[at + 1 :]]
            if fit == "finetune":
                logits = model(
                    torch.tensor([[0, tokenizer.convert_tokens_to_ids(f"<class{label}>"), *masked[1:]]])
                ).logits[0, at + 1]
            else:
                logits = model(torch.tensor([masked])).logits[0, at] + cmlm.load_file(fitted.biases)["biases"][label]
            likelihoods[label] *= logits.softmax(0)[ids[at]].item()
    ours = fitted.log_likelihoods([("a dull film", (2, 6)), ("the soup was good today", (4, 17))])[1:]
    assert ours[0] == pytest.approx(np.log(likelihoods), abs=1e-3)
    assert np.exp(cmlm.log_ratios(ours, [0])[0]) == pytest.approx(likelihoods[0] / max(likelihoods[1:]), rel=1e-2)
    assert fit == "finetune" or ours.argmax() == 0
