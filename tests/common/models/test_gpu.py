"""Each model step on an accelerator against the CPU, with random weights of the real shapes."""

import copy

import numpy as np
import pytest
from support import REVIEWS, by_keywords

import maplag
import natadv
from advcommon.attribution import gradients
from advcommon.config import Attribution, Filter, Shared, Training
from advcommon.models import cmlm
from advcommon.models.device import choose_runtime
from advcommon.models.references import find_model
from advcommon.models.runtime import Runtime
from advcommon.models.transformer import TransformerClassifier
from maplag.config import Infill
from maplag.rewriting.fillers.infill import Infiller
from maplag.rewriting.phrases import Gap
from maplag.scorers.network import Network, Shape
from natadv.config import Decoding, Generator, Prompting
from natadv.generators.prompted import writers
from natadv.generators.tuned.decoding import Request, decode
from natadv.generators.tuned.prompts import Prompt
from natadv.generators.tuned.training import fit_generator
from random_models import random_model

GPU = choose_runtime(Shared())
pytestmark = pytest.mark.skipif(GPU.device == "cpu", reason="needs a CUDA or MPS device")
TEXTS = ["The soup was good but the bed was hard.", "Lovely garden.", "The train was an hour late and very dirty."]


def test_predictions_and_gradients(tmp_path):
    ref = find_model(random_model(tmp_path, "roberta", "SequenceClassification", tiny=False))
    cpu, exact, mixed = (TransformerClassifier(ref, runtime, ("a", "b")) for runtime in (Runtime(), GPU.exact, GPU))
    assert exact.probabilities(TEXTS) == pytest.approx(cpu.probabilities(TEXTS), abs=1e-3)
    assert mixed.probabilities(TEXTS) == pytest.approx(cpu.probabilities(TEXTS), abs=3e-2)
    here, there = (
        gradients.explain(TEXTS, [0] * 3, model, Attribution(settle=False))[0].weights for model in (cpu, mixed)
    )
    assert np.corrcoef(here, there)[0, 1] > 0.95


def test_filter(tmp_path):
    ref = find_model(random_model(tmp_path, "roberta", "MaskedLM", tiny=False, num_hidden_layers=6))
    here, there = (
        cmlm.fit(TEXTS, [0, 1, 0], ref, Filter(), each, 0).log_likelihoods([(TEXTS[0], (4, 17))])
        for each in (Runtime(), GPU)
    )
    assert there == pytest.approx(here, rel=0.02)


def test_infilling(tmp_path):
    base = {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in [("layers", 6), ("ffn_dim", 3072), ("attention_heads", 12)]
    }
    ref = find_model(random_model(tmp_path, "bart", "Seq2SeqLM", tiny=False, d_model=768, **base))
    gaps = [Gap(text, (0, len(text)), 0, text.index(" "), "") for text in TEXTS]
    here, there = (Infiller(ref, each, Infill(within=None)).fills(gaps, None, 0) for each in (Runtime(), GPU.exact))
    assert here == there and all(here)


def test_training_and_decoding(tmp_path):
    ref = find_model(random_model(tmp_path, "gpt2", "CausalLM", tiny=False, n_layer=6))
    examples = [(Prompt(None, (), 0, 1), text) for text in TEXTS * 8]
    settings = Generator(training=Training(epochs=2, batch_size=8))
    (_, here), (tuned, there) = (
        fit_generator(examples, ["a", "b"], ref, settings, each, 0) for each in (Runtime(), GPU)
    )
    assert there["dev_loss"] == pytest.approx(here["dev_loss"], rel=0.05)
    requests = [Request(examples[0][0], 0, 0)]
    assert (
        len({decode(requests, [], tuned, each, Decoding(top_k=1, tokens=8), 0)[0] for each in (Runtime(), GPU.exact)})
        == 1
    )


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_scoring_networks_gradients(cell):
    sizes = {"width": 8, "filters": 8, "hidden": 6, "typical_tokens": 20, "low": 0, "high": 1}
    here = Network(Shape(vocabulary=[*"abcde"], cell=cell, dropout=0, **sizes))
    there = copy.deepcopy(here).to(GPU.device)
    for network in (here, there):
        network([np.arange(size) % 5 for size in (4, 17, 30)]).sum().backward()
    for ours, theirs in zip(here.parameters(), there.parameters(), strict=True):
        assert theirs.grad.cpu().numpy() == pytest.approx(ours.grad.numpy(), abs=1e-3)


def test_prompted_decoding(tmp_path):
    ref = find_model(random_model(tmp_path, "llama", "CausalLM", num_key_value_heads=1))
    prompts = [
        writers.Prompt("Write.", text, ("A:", "B b:"), ("C:", "D:"), ("good", "bad"), {"bed": 1.0}) for text in TEXTS
    ]
    here, there = (writers.sample_lines(prompts, ref, each, Prompting(tokens=12), 0) for each in (Runtime(), GPU.exact))
    assert here == there and all(line.text for line in here)


def test_a_classifier_is_probed_and_hardened_the_same_way_twice(tiny_classifier, tiny_causal, tmp_path, monkeypatch):
    models = {"checks.fluency_model": tiny_causal, "prompting.tokens": 8}
    runs = []
    for name in "ab":
        monkeypatch.setenv("ADVCOMMON_CACHE", str(tmp_path / name))
        options = {"target": tiny_classifier, "judge": by_keywords, "generator": tiny_causal, "set": models}
        made = natadv.generate(REVIEWS, count=32, out=tmp_path / f"found-{name}", **options)
        failures = [{"text": text, "label": "negative"} for text in TEXTS]
        fixed = natadv.harden(failures, replay=REVIEWS, target=tiny_classifier, out=tmp_path / f"fixed-{name}")
        runs.append((made.table.text.tolist(), (fixed.folder / "model.safetensors").read_bytes()))
    assert runs[0] == runs[1]


def test_a_scorer_trained_here_scores_alike_on_the_cpu(tiny_masked):
    model = maplag.train(set={"best.encoders": [tiny_masked], "best.screen": False}).folder
    here, there = (maplag.score(model, device=device, set={"precision": "fp32"}).table for device in ("cpu", "auto"))
    assert there.raw.tolist() == pytest.approx(here.raw.tolist(), abs=0.02) and here.raw.std() > 0.1
