"""Every method on a tiny random classifier of each family. Each works, or is refused with the true reason."""

import json
import shutil

import numpy as np
import pytest
import sentencepiece
import torch
import transformers
from support import REVIEWS

from advcommon import InputError
from advcommon.attribution import gradients, surrogate
from advcommon.config import Attribution
from advcommon.models.encoders import Encoder
from advcommon.models.references import find_model
from advcommon.models.runtime import Runtime
from advcommon.models.transformer import TransformerClassifier
from natadv.config import Attack
from natadv.generators.hotflip import hotflip
from random_models import random_model

TEXTS = ["The soup was good but the bed was hard", "Lovely garden", ""]
DECODER = {"num_key_value_heads": 2, "head_dim": 16}
BART = {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in [("layers", 2), ("ffn_dim", 64), ("attention_heads", 2)]
}
FAMILIES = {
    "bert": {},
    "roberta": {},
    "bertweet": {},
    "deberta-v2": {},
    "bart": BART | {"init_std": 0.2},
    "t5": {"d_kv": 16, "d_ff": 64, "num_decoder_layers": 2, "decoder_start_token_id": 1},
    "gpt2": {"pad_token_id": 2},
    "llama": DECODER,
    "qwen2": DECODER | {"pad_token_id": None},
    "gemma3_text": DECODER,
    "gemma3": {},
    "xlnet": {"d_head": 16, "d_inner": 64},
}


def saved_family(folder, family):
    """Return a model folder, with the tokenizer files that this family's checkpoints are known for."""
    if family == "gemma3":
        small = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
        parts = {"text_config": small | DECODER | {"vocab_size": 900}, "vision_config": small}
        return random_model(folder, family, "SequenceClassification", tiny=False, pad_token_id=None, **parts)
    architecture = "roberta" if family == "bertweet" else family
    name = random_model(folder, architecture, "SequenceClassification", **FAMILIES[family])
    if family in ("bertweet", "deberta-v2"):
        for file in folder.glob("tokenizer*"):
            file.unlink()
    if family == "bertweet":
        letters = sorted(set("".join(TEXTS)) - {" "})
        (folder / "vocab.txt").write_text("".join(f"{letter}{end} 1\n" for letter in letters for end in ("", "@@")))
        (folder / "bpe.codes").write_text("t h 1\n")
        (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertweetTokenizer"}')
    elif family == "deberta-v2":
        pieces = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
        ids = {"pad_id": 1, "bos_id": 0, "eos_id": 2, "unk_id": 3}
        sentencepiece.SentencePieceTrainer.train(
            input=REVIEWS, model_prefix=folder / "spm", vocab_size=400, minloglevel=2, **pieces | ids
        )
    elif family in ("gpt2", "llama", "qwen2"):  # these add no special tokens, so the last word is the one pooled
        file = folder / "tokenizer.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"post_processor": None}))
    return name


@pytest.mark.parametrize("family", FAMILIES)
def test_predictions_and_every_attribution(tmp_path, tiny_masked, family):
    name = saved_family(tmp_path, family)
    model = TransformerClassifier(find_model(name), Runtime(), ("a", "b"))
    stock = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    tokenizer, ours = transformers.AutoTokenizer.from_pretrained(name), model.probabilities(TEXTS)
    with torch.no_grad():
        alone = [stock(tokenizer(text, return_tensors="pt").input_ids).logits.softmax(1)[0] for text in TEXTS[:2]]
    assert ours[:2] == pytest.approx(np.array(alone), abs=1e-4) and ours[2].sum() == pytest.approx(1)
    explained = surrogate.explain(TEXTS, [0] * 3, model.probabilities, Attribution(samples=20), 0)
    assert [np.count_nonzero(each.weights) for each in explained] == [9, 2, 0]
    rows = [(text, int(row.argmax())) for text, row in zip(TEXTS, ours, strict=True)]
    attack = (rows, model, Encoder(find_model(tiny_masked), Runtime()), Attack(similarity=0))
    if family == "bertweet":
        for method in (lambda: gradients.explain(TEXTS, [0] * 3, model, Attribution()), lambda: hotflip(*attack)):
            with pytest.raises(InputError, match="no character offsets"):
                method()
        return
    encoded = model.encode(TEXTS[:2], offsets=True)
    for row in encoded:
        row |= {"class": [0], "moves": [side == 0 for side in row["sides"]]}
    for weights, change in gradients.integrate(encoded, model, steps=200):
        assert abs(change) > 1e-3 and weights.sum() == pytest.approx(change, rel=0.02, abs=1e-3)
    assert [len(each.weights) for each in gradients.explain(TEXTS, [0] * 3, model, Attribution())] == [9, 2, 0]
    assert [bool(outcome.replaced) for outcome in hotflip(*attack)][::2] == [True, False]


def test_a_lora_folder_is_told_to_merge(tmp_path, tiny_classifier):
    (tmp_path / "adapter_config.json").write_text("{}")
    shutil.copy(f"{tiny_classifier}/model.safetensors", tmp_path / "adapter_model.safetensors")
    with pytest.raises(InputError, match="merge_and_unload"):
        find_model(str(tmp_path))
