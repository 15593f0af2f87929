from collections import Counter

import natadv
from natadv.data.candidates import Candidate
from natadv.generators.tuned import generator, relearning
from natadv.generators.tuned.relearning import failures_to_relearn

PEOPLE = ["man", "woman", "child", "cook", "pilot", "nurse", "farmer", "singer", "judge", "baker"]


def failure(text, label, confirmed=True):
    return Candidate(text, None, text, [], None, "other", label, 1.0, confirmed=confirmed)


def test_no_pattern_or_label_swamps_what_is_relearnt():
    swamp = [failure(f"born in {year}", "a") for year in range(10, 24)]
    varied = [failure(who, "a") for who in PEOPLE[:5]]
    made = [*swamp, *varied, failure("rare", "b"), failure("unsure", "b", confirmed=False)]
    followed = Counter(model.text for model in failures_to_relearn(made))
    assert followed == Counter([model.text for model in swamp[:4] + varied]) + Counter(rare=3)
    assert failures_to_relearn(made[-1:]) == []
    scarce = [failure(f"born in {year}", "b") for year in range(10, 15)]
    plenty = [failure(f"{who} {at}" if at else who, "a") for who in PEOPLE for at in range(2)]
    assert failures_to_relearn(plenty + scarce) == plenty + scarce  # repeats may not lift a pattern over its share


def always_neutral(pairs):
    return [{"neutral": 1.0, "entailment": 0.0} for _ in pairs]


def always_entailed(pairs):
    return [{"neutral": 0.0, "entailment": 1.0} for _ in pairs]


def test_after_relearning_hypotheses_are_for_new_premises_and_cost_no_attribution(tiny_causal, monkeypatch):
    rows = [
        {
            "premise": f"A {who} {act}.",
            "hypothesis": f"The {who} has got wet." if split == "test" else hypothesis,
            "label": label,
            "split": split,
        }
        for who in PEOPLE
        for act, split in [("sings", "train"), ("runs", "train"), ("reads", "dev"), ("swims", "test")]
        for hypothesis, label in [("Somebody is awake.", "entailment"), ("It is late.", "neutral")]
    ]
    settings = {
        "generator": {"model": tiny_causal, "layers": None, "training": {"epochs": 40, "learning_rate": 0.01}},
        "probe": {"keys": "random", "seeds": 2},
        "checks.natural": 1,
        "judging.threshold": 0.5,
        "relearn_after": 4,
    }
    taught, fit = [], generator.fit_generator
    for module in (generator, relearning):
        monkeypatch.setattr(module, "fit_generator", lambda rows, *rest: taught.append(rows) or fit(rows, *rest))
    result = natadv.generate(rows, count=8, target=always_neutral, judge=always_entailed, set=settings)
    first, later = result.table[:4], result.table[4:]
    assert first.confirmed.any() and all(first["keys"]) and not any(later["keys"])
    assert later.text.is_unique and not set(later.text) & set(first.text)
    assert later.text.tolist() == [rows[int(source) - 1]["premise"] for source in later.source_id]
    assert later.text.str.endswith("swims.").all() and result.counts["queries"] == 2 + 8
    assert {text for prompt, text in taught[1] if not prompt.keys} <= set(first.query("confirmed").pair)
    assert any(not prompt.keys for prompt, _ in taught[1])
