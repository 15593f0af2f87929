import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from advcommon.config import Training
from advcommon.models.references import find_model
from advcommon.models.runtime import Runtime
from natadv.config import Decoding, Generator, Probe
from natadv.data.examples import Example
from natadv.data.splits import Parts
from natadv.generators.keys import Probed
from natadv.generators.tuned.decoding import Request, decode
from natadv.generators.tuned.prompts import Prompt, encode
from natadv.generators.tuned.seeds import training_pool, with_familiar_keys
from natadv.generators.tuned.training import fit_generator, text_losses, training_rows, with_control_tokens


def test_other_rounds_only_fill_a_sample_and_dev_rows_serve_a_round_without_train_rows():
    rows = [Example(str(at), "text", "a", round=name) for at, name in enumerate(["1", "3", "", "3", "3", "2"])]

    def pool(**settings):
        return "".join(example.id for example in training_pool(Parts(rows[:4], rows[4:], []), Probe(**settings)))

    assert [pool(round="3"), pool(round="3", rows=None), pool(rows=None)] == ["1302", "13", "0123"]
    assert pool(round="2") == "540123"


def test_keys_must_be_familiar_or_in_the_premise():
    def kept(*seeds):
        probed = [Probed(Example("", text, "a"), "a", None, keys) for text, keys in seeds]
        return [seed.keys for seed in with_familiar_keys(probed, ["good soup", "Good bread", "soup soup"], 2)]

    assert kept(("", ["GOOD", "bread"]), ("", ["s0up"]), (("Oslo is cold.", ""), ["Oslo", "warm"])) == [
        ["GOOD"],
        ["Oslo"],
    ]
    assert kept(("", ["s0up"])) == [[]]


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
