from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from advcommon.config import Training
from advcommon.models.device import Runtime
from advcommon.models.references import find_model
from natadv import checks
from natadv.adversaries import _training_pool, _with_familiar_keys
from natadv.calibration import Verdict, calibrate, verdicts
from natadv.config import Config, Decoding, Generator, Judging, Probe
from natadv.datasets import Example, Parts, load_dataset, partition
from natadv.decoding import Request, decode
from natadv.generator import fit_generator, text_losses, training_rows, with_control_tokens
from natadv.judges import ZeroShotJudge
from natadv.patterns import patterns
from natadv.probe import Probed
from natadv.prompts import Prompt, encode
from natadv.task import harmless_label, reversed_labels


def test_unlabelled_pairs_are_left_out_counted_and_named():
    labels = ["Entailment", "contradiction", "-", "CONTRADICTION", -1, None]
    dataset = load_dataset(
        [[{"premise": "A cat naps.", "hypothesis": f"h{at}", "label": x} for at, x in enumerate(labels)]], Config()
    )
    assert [example.label for example in dataset.labelled] == ["Entailment", "contradiction", "contradiction"]
    assert dataset.texts[0] == ("A cat naps.", "h0")
    assert "3 of 6 rows" in dataset.notes[0] and "rows 3, 5, 6" in dataset.notes[0]


@pytest.mark.parametrize("labels", [["-1", "1"], ["-1", "0", "1"], ["none", "some"]])
def test_signed_labels_are_labels(labels):
    rows = [{"text": "a", "label": label} for label in labels]
    assert [example.label for example in load_dataset([rows], Config()).examples] == labels


def test_a_context_column_is_not_the_text_unless_there_are_pairs():
    assert load_dataset([[{"context": "no", "text": "yes", "label": "a"}]], Config()).texts == ["yes"]


def test_anli_in_its_official_layout(tmp_path):
    for name in ("R1/train", "R3/train", "R3/test"):
        (file := tmp_path / f"{name}.jsonl").parent.mkdir(exist_ok=True)
        file.write_text(f'{{"uid": "{name}", "context": "p", "hypothesis": "h", "label": "e"}}')
    found = load_dataset([str(tmp_path)], Config(files="R[123]/*.jsonl")).examples
    assert [(e.id, e.round, e.split, e.label) for e in found[1:]] == [
        ("R3/test", "3", "test", "entailment"),
        ("R3/train", "3", None, "entailment"),
    ]


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        (["train", "my_dev", "test"], [None, "dev", "test"]),
        (["devices", "Validation"], [None, "dev"]),
        (["dev", "test"], [None, "test"]),
        (["test"], [None]),
    ],
)
def test_file_names_give_splits_where_rows_are_left_to_train_on(tmp_path, names, splits):
    for name in names:
        (tmp_path / f"{name}.csv").write_text(f"text,label\n{name},a\n")
    found = load_dataset([tmp_path / f"{name}.csv" for name in names], Config())
    assert [example.split for example in found.examples] == splits


def test_other_rounds_only_fill_a_sample_and_dev_rows_serve_a_round_without_train_rows():
    rows = [Example(str(at), "text", "a", round=name) for at, name in enumerate(["1", "3", "", "3", "3", "2"])]

    def pool(**settings):
        return "".join(example.id for example in _training_pool(Parts(rows[:4], rows[4:], []), Probe(**settings)))

    assert [pool(round="3"), pool(round="3", rows=None), pool(rows=None)] == ["1302", "13", "0123"]
    assert pool(round="2") == "540123"


def test_keys_must_be_familiar_or_in_the_premise():
    def kept(*seeds):
        probed = [Probed(Example("", text, "a"), "a", None, keys) for text, keys in seeds]
        return [seed.keys for seed in _with_familiar_keys(probed, ["good soup", "Good bread", "soup soup"], 2)]

    assert kept(("", ["GOOD", "bread"]), ("", ["s0up"]), (("Oslo is cold.", ""), ["Oslo", "warm"])) == [
        ["GOOD"],
        ["Oslo"],
    ]
    assert kept(("", ["s0up"])) == [[]]


def test_a_partition_keeps_a_premise_in_one_part():
    rows = [{"premise": f"p{at // 3}", "hypothesis": f"h{at}", "label": "neutral"} for at in range(300)]
    parts = vars(partition(load_dataset([rows], Config()).examples, 0)).values()
    assert sum(map(len, parts)) == 300 and all(parts)
    assert sum(len({example.text[0] for example in part}) for part in parts) == 100


def test_reversed_labels_and_the_harmless_one():
    nli = ("Neutral", "Entailment", "Contradiction")
    assert [reversed_labels(x, nli, True) for x in nli] == [["Contradiction"], ["Contradiction"], ["Entailment"]]
    assert reversed_labels("Neutral", nli, False) == ["Entailment", "Contradiction"]
    assert reversed_labels("b", ("a", "b", "c"), True) == ["a", "c"]
    assert [harmless_label(labels, Config()) for labels in [("hateful", "non-hateful"), ("good", "bad")]] == [
        "non-hateful",
        None,
    ]


def test_the_loss_is_stock_cross_entropy_on_the_text_alone(tiny_causal):
    model, tokenizer = with_control_tokens(find_model(tiny_causal), ["a", "b"], Runtime(), 0)
    rows = training_rows(
        [(Prompt("A premise [label].", ("[attr]",), 0, 1), "Good [text] soup."), (Prompt(None, (), 0, 0), "No.")],
        tokenizer,
    )
    ids, start = rows[0]
    controls = [token for token in ids if token >= tokenizer.convert_tokens_to_ids("[attr]")]
    assert tokenizer.convert_ids_to_tokens(controls) == ["[attr]", "[predicted0]", "[label]", "[label1]", "[text]"]
    stock = model.eval()(torch.tensor([ids]), labels=torch.tensor([[-100] * start + ids[start:]])).loss
    assert text_losses(model, rows)[: len(ids) - start].mean().item() == pytest.approx(stock.item(), abs=1e-4)


def test_a_generator_learns_its_labels_and_greedy_decoding_matches_generate(tiny_causal):
    texts = ["The soup was good.", "The bed was hard and the room was dirty."]
    examples = [(Prompt(None, ("was",) * (at % 3), None, at % 2), texts[at % 2]) for at in range(60)]
    settings = Generator(layers=None, training=Training(epochs=25, learning_rate=1e-2, patience=25))
    tuned, _ = fit_generator(examples, ["a", "b"], find_model(tiny_causal), settings, Runtime(), 0)
    requests = [Request(prompt, 1 - prompt.label, 0) for prompt, _ in examples[:4]]
    model = AutoModelForCausalLM.from_pretrained(tuned.name)
    tokenizer = AutoTokenizer.from_pretrained(tuned.name)
    prompts = encode([request.prompt for request in requests], tokenizer)
    stock = [
        tokenizer.decode(model.generate(torch.tensor([ids]), max_new_tokens=40)[0, len(ids) : -1]).strip()
        for ids in prompts
    ]
    for guidance in (0, 2):
        assert (
            [
                new.text
                for new in decode(requests, [], tuned, Runtime(), Decoding(top_k=1, guidance=guidance, repeats=True), 0)
            ]
            == stock
            == texts * 2
        )
    assert not decode(requests, [], tuned, Runtime(), Decoding(tokens=2), 0)[0].finished
    shunning = Decoding(guidance=0, plausible=0, variety=50)
    again = [decode(requests[:1], earlier, tuned, Runtime(), shunning, 0)[0].text for earlier in ([], texts[:1])]
    assert again[0] == texts[0] and not again[1].startswith("The ")


def test_sampling_follows_the_model_and_its_limits(tiny_causal, tmp_path):
    model, tokenizer = with_control_tokens(find_model(tiny_causal), ["a", "b"], Runtime(), 0)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    tuned, prompt = find_model(str(tmp_path)), Prompt(None, ("soup",), None, 0)
    logits = model.eval()(torch.tensor(encode([prompt], tokenizer))).logits[0, -1].detach()
    top = logits[: tokenizer.convert_tokens_to_ids("[attr]")].topk(3)
    chances, words = (top.values / 0.3).softmax(0).tolist(), [tokenizer.decode([t]).strip() for t in top.indices]
    assert len(set(words)) == 3 and chances[0] > 0.45

    def shares(**changes):
        plain = {"top_k": 3, "temperature": 0.3, "tokens": 1, "guidance": 0, "plausible": 0, "variety": 0}
        made = decode([Request(prompt, 1, 0)] * 2000, [], tuned, Runtime(), Decoding(**plain | changes), 0)
        return [sum(new.text == word for new in made) / len(made) for word in words]

    assert shares() == pytest.approx(chances, abs=0.035)
    assert shares(plausible=1, guidance=50) == [1, 0, 0]
    assert shares(variety=200) == pytest.approx([1 / 3] * 3, abs=0.02)


def test_each_direction_gets_its_own_threshold_or_none():
    rows = [("a", Verdict("b", 0.99), "b")] * 40 + [("a", Verdict("b", 0.92), gold) for gold in "ab" * 20]
    rows += [("b", Verdict("a", 0.99), gold) for gold in "aab" * 20] + [("a", Verdict("a", 0.99), "a")] * 500
    predicted, judged, gold = zip(*rows, strict=True)
    found = calibrate(judged, predicted, gold, "ab", Judging(floor=0.9))
    assert (found["a", "b"].threshold, found["a", "b"].rows, found["b", "a"].threshold) == (0.99, 40, None)
    assert calibrate(judged, predicted, gold, "ab", Judging(precision=0.6, floor=0.9))["a", "b"].threshold == 0.92
    assert calibrate(judged[:3], predicted[:3], gold[:3], "ab", Judging())["a", "b"].threshold is None


def test_judges_must_agree_and_later_ones_see_only_disputes():
    asked = []

    def judge(table):
        return SimpleNamespace(
            only_votes=False,
            probabilities=lambda texts: asked.append(texts) or np.array([table[text] for text in texts]),
        )

    first = judge({"w": [0.9, 0.1, 0], "x": [0.2, 0.8, 0], "y": [0.2, 0.8, 0], "z": [0, 1, 0]})
    second = judge({"x": [0.05, 0.95, 0], "y": [0.7, 0.3, 0], "z": [0, 0.01, 0.99]})
    assert verdicts([first, second], "wxyz", "aaaa", "abc", 0) == [
        Verdict("a", 0.9),
        Verdict("b", 0.8),
        Verdict("a", 0.7),
        Verdict("b", 0.01),
    ]
    assert asked[1] == ["x", "y", "z"]
    assert verdicts([first, second], "xz", "aa", "abc", 0.9)[0] == Verdict("b", 0.8) and asked[3] == ["z"]
    first.only_votes = True
    assert verdicts([first, second], "x", "a", "abc", 0.9) == [Verdict("b", 0.95)]


def test_a_zero_shot_judge_can_pass_the_floor_but_not_on_a_text_that_entails_nothing():
    entailed = np.array([[0.995], [0.001], [0.01], [0.0]])
    model = SimpleNamespace(labels=("entailment",), cached_probabilities=lambda pairs: entailed)
    sure, unsure = ZeroShotJudge(model, ("good", "bad")).probabilities(["plain", "vague"]).max(1)
    assert sure > 0.99 > Judging().floor and unsure < 0.7


def test_a_garbled_word_of_many_tokens_is_not_fluent():
    real = [example.text for example in load_dataset([], Config()).examples]
    texts = ["The hotel was very good.", "The hotel was ghghghghghghghghghghghghghghgh good."]
    assert checks.natural(texts, real, 0.9, find_model(Config().checks.fluency_model), Runtime()) == [True, False]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("It was very very good.", None),
        (" ...", "empty"),
        ("Good [label1] soup", "control token"),
        ("so bad so bad so bad", "repetition"),
    ],
)
def test_form_faults(text, fault):
    assert checks.form_fault(text) == fault


def test_copies_and_near_duplicates():
    long = "the soup at this place was hot fresh and full of flavour"
    assert checks.copies([long.upper() + "!", long + " today", "the soup was cold"], [long], 0.85) == [
        True,
        True,
        False,
    ]
    assert checks.copies(
        [("one premise", "a dog runs"), ("another", "a dog runs")], [("one premise", "A dog runs.")], 0.85
    ) == [True, False]
    assert checks.near_duplicates([long, "other words", long + " today"], 0.85) == [False, False, True]
    assert checks.near_duplicates(["the dog bit the man", "The dog bit the man!", "the man bit the dog"], 1) == [
        False,
        True,
        False,
    ]


def test_all_profanity_is_one_pattern():
    names = patterns(["damn rain", "crap weather", "bloody cold", "a mild day"], ["fine"] * 4, ["rude"] * 4)
    assert names == ["fine taken for rude: profanity"] * 3 + ["fine taken for rude: other"]


def test_hypotheses_that_quote_their_premise_are_one_pattern():
    premise = "The ferry left late. Its captain was asleep, and nobody minded."
    hypotheses = [
        "The ferry left.",
        "its captain was asleep",
        "Nobody minded!",
        "The captain was asleep.",
        "Nobody mind",
    ]
    names = patterns([(premise, hypothesis) for hypothesis in hypotheses], ["e"] * 5, ["n"] * 5)
    assert names == ["e taken for n: quotes the premise"] * 3 + ["e taken for n: other"] * 2
