import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import NLI, command
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

from advcommon import InputError
from advcommon.config import Shared, Training
from advcommon.models.batching import by_length, map_batches
from advcommon.models.device import choose_runtime
from advcommon.models.encoders import Encoder
from advcommon.models.labels import match_labels
from advcommon.models.loading import load_model, load_tokenizer
from advcommon.models.references import find_model, model_name
from advcommon.models.runtime import Runtime
from advcommon.models.training import train
from advcommon.models.vectors import find_vectors, load_vectors
from random_models import random_model

TEXTS = ["The soup was good.", "The bed was hard and the room was dirty.", "Fine."]
PAIRS = [("A man sleeps.", "A person sleeps."), ("A man sleeps.", "The man is running fast.")]


def matched(model, labels, label_map=None, texts=TEXTS):
    return match_labels(find_model(model_name(model)), Runtime(), texts, labels, label_map or {})


def stock(name, *sides):
    with torch.no_grad():
        inputs = AutoTokenizer.from_pretrained(name)(*sides, padding=True, return_tensors="pt")
        return AutoModelForSequenceClassification.from_pretrained(name)(**inputs).logits


def test_labels_match_by_name_whatever_their_case_and_order(tiny_classifier):
    model, _ = matched(tiny_classifier, ["positive", "negative", None])
    assert model.labels == ("negative", "positive")
    assert model.probabilities(TEXTS) == pytest.approx(stock(tiny_classifier, TEXTS).softmax(1).numpy(), abs=1e-5)


def test_numbers_are_never_assumed_and_each_map_is_shown_with_its_accuracy():
    with pytest.raises(InputError) as raised:
        matched(NLI, ["0", "2"], texts=PAIRS)
    assert "--label-map 0=entailment --label-map 2=contradiction  (accuracy 1.00" in str(raised.value).splitlines()[1]
    model, classes = matched(NLI, ["0", "2"], {"0": "entailment", "2": "contradiction"}, PAIRS)
    assert model.predict(PAIRS) == [classes["0"], classes["2"]] == ["entailment", "contradiction"]


def test_pairs_are_encoded_as_pairs():
    model, _ = matched(NLI, ["entailment", "neutral"], texts=PAIRS)
    assert model.probabilities(PAIRS) == pytest.approx(
        stock(NLI, *map(list, zip(*PAIRS, strict=True))).softmax(1).numpy(), abs=1e-4
    )
    assert set(model.encode(PAIRS)[0]["token_type_ids"]) == {0, 1}


def test_a_sigmoid_head_gets_no_softmax(tmp_path):
    labels = {"id2label": {0: "insult", 1: "toxic", 2: "threat"}, "problem_type": "multi_label_classification"}
    name = random_model(tmp_path, "roberta", "SequenceClassification", **labels)
    model, _ = matched(name, ["hate", "fine", "fine"], {"hate": "toxic"})
    toxic = stock(name, TEXTS)[:, 1].sigmoid().numpy()
    assert model.labels == ("hate", "fine")
    assert model.probabilities(TEXTS) == pytest.approx(np.stack([toxic, 1 - toxic], 1), abs=1e-5)
    with pytest.raises(InputError, match="independent sigmoid outputs"):
        matched(name, ["hate", "fine", "fine"])
    with pytest.raises(InputError, match="several may share one"):
        matched(name, ["hate", "fine", "rude"], {"hate": "toxic"})


def test_a_coarser_model_merges_labels():
    _, classes = matched(
        lambda rows: [{"entailment": 0.4, "not_entailment": 0.6}] * len(rows),
        ["entailment", "neutral", "contradiction"],
    )
    assert classes == {"entailment": "entailment", "neutral": "not_entailment", "contradiction": "not_entailment"}


def test_a_function_may_order_its_keys_freely():
    model, _ = matched(
        lambda rows: [{"b": 0.8, "a": 0.2} if "soup" in row else {"a": 0.7, "b": 0.3} for row in rows], ["a", "b", "a"]
    )
    assert model.predict(TEXTS) == ["b", "a", "a"]


@pytest.mark.parametrize(
    "function",
    [lambda rows: [0.5] * len(rows), lambda rows: [], lambda rows: [{"a": 3}] * len(rows), lambda rows: 1 / 0],
)
def test_a_function_that_breaks_the_contract_is_named(function):
    with pytest.raises(InputError, match="python:"):
        matched(function, ["a", "b", "a"])


@pytest.mark.parametrize(
    "name", [NLI, "facebook/bart-base", "distilbert/distilgpt2", "sentence-transformers/all-MiniLM-L6-v2"]
)
def test_model_tokens_in_a_users_text_are_plain_text(name):
    tokenizer = load_tokenizer(find_model(name))
    ids = tokenizer("a <mask> </s> [SEP] [MASK] [CLS] <|endoftext|> b", add_special_tokens=False).input_ids
    assert not set(ids) & set(tokenizer.all_special_ids)


def test_long_text_is_counted_by_classifiers_and_read_whole_by_encoders(tiny_classifier):
    long = "the soup was good " * 200
    assert matched(tiny_classifier, ["positive"] * 3)[0].truncated([long, "short"]) == 1
    encoder = Encoder(find_model(tiny_classifier), Runtime())
    assert len(encoder.tokens([long])[0]) > 800
    assert not np.allclose(*encoder.embed([long + "good", long + "bad"]))


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode": "max"}, lambda states: states.max(0).values),
        (None, lambda states: states.mean(0)),
    ],
)
@torch.no_grad()
def test_an_encoder_pools_as_its_own_configuration_says(tiny_masked, tmp_path, settings, pool):
    shutil.copytree(tiny_masked, folder := tmp_path / "encoder")
    if settings:
        (folder / "1_Pooling").mkdir()
        (folder / "1_Pooling/config.json").write_text(json.dumps(settings))
    inputs = AutoTokenizer.from_pretrained(folder)(TEXTS[0], return_tensors="pt")
    states = AutoModel.from_pretrained(folder)(**inputs).last_hidden_state[0]
    encoder = Encoder(find_model(str(folder)), Runtime())
    assert encoder.embed(TEXTS)[0] == pytest.approx(pool(states).numpy(), abs=1e-4)
    assert replace(encoder, pooling="mean").embed(TEXTS)[0] == pytest.approx(states.mean(0).numpy(), abs=1e-4)


def test_one_setting_turns_every_patch_off(tiny_causal):
    runtime = choose_runtime(Shared(accelerate=False, device="cpu"), int8=True)
    ours = load_model(find_model(tiny_causal), "ModelForCausalLM", runtime)
    stock = AutoModelForCausalLM.from_pretrained(tiny_causal)
    assert [*map(type, ours.modules())] == [*map(type, stock.modules())] and not runtime.int8
    assert ours.config._attn_implementation == stock.config._attn_implementation


def test_the_callers_logging_is_left_as_it_was(tiny_classifier):
    code = (
        "import logging, mlflow, transformers; logs = transformers.logging; logs.set_verbosity_info();"
        "state = lambda: (logs.get_verbosity(), logs.is_progress_bar_enabled(), logging.getLogger('mlflow').level);"
        f"before = state(); import natadv; natadv.evaluate(target='{tiny_classifier}'); assert state() == before"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_revisions_follow_weights_code_and_answers(tiny_classifier, tmp_path, monkeypatch):
    shutil.copytree(tiny_classifier, folder := tmp_path / "model")
    before = find_model(str(folder)).revision
    (weights := folder / "model.safetensors").write_bytes(weights.read_bytes()[:-1] + b"\1")
    assert find_model(str(folder)).revision != before
    monkeypatch.syspath_prepend(tmp_path)
    revisions = set()
    for limit, stored in [(1, "1"), (22, "1"), (22, "2")]:
        (tmp_path / "fitted.txt").write_text(stored)
        (tmp_path / "mine.py").write_text(
            f"LIMIT = {limit}\ndef f(rows): return [int(open(r'{tmp_path}/fitted.txt').read())] * len(rows)"
        )
        sys.modules.pop("mine", None)
        revisions.add(find_model("python:mine:f", ["a"]).revision)
    assert len(revisions) == 3


def test_pickled_weights_and_untrained_heads_are_refused(tiny_masked, tmp_path):
    shutil.copy(Path(tiny_masked) / "config.json", tmp_path)
    (tmp_path / "pytorch_model.bin").write_bytes(b"")
    with pytest.raises(InputError, match="Pickled weights are never loaded"):
        find_model(str(tmp_path))
    with pytest.raises(InputError, match="not trained for this job"):
        load_model(find_model(tiny_masked), "ModelForSequenceClassification", Runtime())


def test_a_hub_model_with_only_pickled_weights_resolves_to_its_conversion(monkeypatch):
    def info(name, revision="main", timeout=None):
        return SimpleNamespace(sha=f"sha of {revision}", siblings=[SimpleNamespace(rfilename="pytorch_model.bin")])

    monkeypatch.setattr("huggingface_hub.model_info", info)
    monkeypatch.setattr(
        "huggingface_hub.get_repo_discussions", lambda *_, **__: [SimpleNamespace(git_reference="refs/pr/2")]
    )
    assert find_model("someone/old-model").revision == "sha of refs/pr/2"


def test_a_model_that_one_online_run_downloaded_is_found_offline(tmp_path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    code = (
        "from advcommon.models.encoders import *; from advcommon.models.references import find_model;"
        f"print(Encoder(ref := find_model('{name}'), Runtime()).embed(['a']).shape, ref.revision)"
    )
    online, offline = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"HF_HUB_CACHE": str(tmp_path)} | more)
        for more in ({}, {"HF_HUB_OFFLINE": "1"})
    )
    assert online == offline == b"(1, 384) " + next(tmp_path.glob("*/refs/main")).read_bytes() + b"\n"


def test_a_download_that_stopped_before_the_tokenizer_is_completed(tmp_path):
    code = (
        "from huggingface_hub import snapshot_download as download; from advcommon.models.loading import *;"
        "from advcommon.models.references import find_model; name = 'sentence-transformers/all-MiniLM-L6-v2';"
        "download(name, allow_patterns=['config.json', 'model.safetensors']);"
        "print(load_tokenizer(find_model(name)).tokenize('A garden'))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"HF_HUB_CACHE": str(tmp_path)})
    assert printed == b"['a', 'garden']\n"


def test_word_vectors_in_either_layout(tmp_path):
    for name, top, end in [("glove.txt", "", ""), ("word2vec.txt", "3 2\n", " ")]:
        (tmp_path / name).write_text(f'{top}null 1 0{end}\n" 0 1{end}\n7 3 4{end}\n')
        vectors = load_vectors(find_vectors(str(tmp_path / name)))
        assert vectors.lookup(["7", "absent", "null"]).tolist() == [[3, 4], [0, 0], [1, 0]]
        assert vectors.neighbours("7", 1) == [('"', pytest.approx(0.8))]


def test_with_no_network_an_uncached_model_is_named():
    done = command("natadv", "explain", "--target", "someone/not-cached", env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert done.returncode == 2
    assert "'someone/not-cached'" in done.stderr and "pass its folder" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("runtime", [Runtime(precision="bf16"), Runtime(int8=True)])
def test_lower_precision_stays_close_to_fp32(runtime):
    ref = find_model("sentence-transformers/all-MiniLM-L6-v2")
    exact, rough = (Encoder(ref, each).units(TEXTS) for each in (Runtime(), runtime))
    assert (exact * rough).sum(1).min() > 0.98


@pytest.mark.parametrize("words", [0, 5, 150, 400])
@torch.no_grad()
def test_deberta_with_trimmed_distances_matches_the_stock_model(words):
    inputs = AutoTokenizer.from_pretrained(NLI)(
        [" ".join(["dog", "runs"] * words)[: 4 * words], "Hi"], padding=True, return_tensors="pt"
    )
    ours = load_model(find_model(NLI), "ModelForSequenceClassification", Runtime())
    stock = AutoModelForSequenceClassification.from_pretrained(NLI)
    assert torch.allclose(ours(**inputs).logits, stock(**inputs).logits, atol=1e-3)
    assert ours.deberta.encoder.layer[0].attention.self.pos_ebd_size <= inputs.input_ids.shape[1]


def test_int8_is_only_for_those_who_ask_and_an_absent_device_is_refused():
    assert not choose_runtime(Shared()).int8
    assert not choose_runtime(Shared(precision="fp32"), int8=True).int8
    with pytest.raises(InputError, match="not available"):
        choose_runtime(Shared(device="cuda:99"))


@given(st.lists(st.integers(1, 300), max_size=60), st.integers(1, 1000))
def test_batches_cover_every_row_within_the_budget(lengths, budget):
    batches = list(by_length(lengths, budget))
    assert sorted(at for batch in batches for at in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * max(lengths[at] for at in batch) <= budget for batch in batches)


def test_running_out_of_memory_halves_the_batch():
    def work(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return [2 * item for item in batch]

    assert map_batches(work, range(9), [1] * 9, 100) == list(range(0, 18, 2))


@pytest.mark.parametrize("optimizer", ["adamw", "rmsprop"])
def test_training_resumes_to_the_same_weights_and_keeps_the_best_epoch(tmp_path, optimizer):
    def fit(checkpoint, stop_at=None):
        torch.manual_seed(0)
        model, calls, kept = torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(1, 1)), [], []

        def loss(batch):
            calls.append(batch)
            if len(calls) == stop_at:
                raise KeyboardInterrupt
            return ((model(torch.tensor(batch)[:, None]) - 3) ** 2).sum()

        def validate():
            kept.append(model[1].bias.item())
            return -abs(5 - len(calls) / 2 - (3 if checkpoint.name == "resumed" else 0) - 1)

        settings = Training(epochs=5, batch_size=4, learning_rate=0.05, patience=9, optimizer=optimizer)
        train(model, [float(x) for x in range(8)], [1] * 8, loss, settings, Runtime(), 0, checkpoint, validate)
        return model[1].bias.item(), len(calls), kept

    whole, _, kept = fit(tmp_path / "whole")
    assert whole == kept[3] != kept[4]
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "broken", stop_at=8)
    (tmp_path / "broken").rename(tmp_path / "resumed")
    assert fit(tmp_path / "resumed")[:2] == (whole, 4)
