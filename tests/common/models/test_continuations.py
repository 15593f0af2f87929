import pytest
import torch
from transformers import AutoModel

from advcommon.models.continuations import Continuations
from random_models import random_model


@pytest.mark.parametrize(("family", "settings"), [("llama", {"num_key_value_heads": 1}), ("gpt2", {})])
@torch.no_grad()
def test_texts_that_share_openings_match_separate_runs_of_the_stock_model(tmp_path, family, settings):
    model = AutoModel.from_pretrained(random_model(tmp_path, family, "CausalLM", **settings))
    texts = Continuations(model, [[5, 6, 7], [11, 12]], [[[8], [9, 10]], [[13, 14, 15]]])
    states = [texts.hidden]
    texts.advance(torch.tensor([True, False, True]), torch.tensor([20, 22]))
    states.append(texts.hidden)
    texts.advance(torch.tensor([False, True]), torch.tensor([32]))
    whole = [[5, 6, 7, 8], [5, 6, 7, 9, 10], [11, 12, 13, 14, 15], [5, 6, 7, 8, 20], [11, 12, 13, 14, 15, 22]]
    stock = [model(torch.tensor([ids])).last_hidden_state[0, -1] for ids in [*whole, [*whole[-1], 32]]]
    assert torch.allclose(torch.cat([*states, texts.hidden]), torch.stack(stock), atol=1e-4)


@torch.no_grad()
def test_texts_that_begin_alike_are_read_once_and_still_match(tmp_path):
    model = AutoModel.from_pretrained(random_model(tmp_path, "llama", "CausalLM"))
    openings, cues, read = [[5, 6], [7]], [[[8, 9], [8, 9], [8, 10, 9], [0]], [[8, 9]]], []
    model.embed_tokens.register_forward_hook(lambda _, given, __: read.append(given[0].numel()))
    texts = Continuations(model, openings, cues)
    texts.advance(torch.ones(5, dtype=torch.bool), torch.tensor([20] * 5))
    texts.advance(torch.ones(5, dtype=torch.bool), torch.arange(5))
    assert read[2:] == [7, 4, 5]
    whole = [opening + cue for opening, own in zip(openings, cues, strict=True) for cue in own]
    stock = [model(torch.tensor([[*ids, 20, last]])).last_hidden_state[0, -1] for last, ids in enumerate(whole)]
    assert torch.allclose(texts.hidden, torch.stack(stock), atol=1e-4)
