from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from advcommon.models.runtime import Runtime
from maplag.config import Config
from maplag.rewriting.fillers.bart import SynonymFiller
from maplag.rewriting.fillers.infill import Tree
from maplag.rewriting.fillers.synonyms import _kept_apart, _stands_in
from maplag.rewriting.lexicon import fit_lexicon


def test_a_synonym_is_never_a_look_alike_or_another_form():
    assert _stands_in("tough", "rough") and _stands_in("starting", "beginning")
    assert not any(_stands_in(*pair) for pair in [("effect", "affect"), ("taken", "took"), ("trips", "journey")])


def test_synonyms_exclude_companions_and_words_of_another_meaning():
    essays = ["The cyclist rode his bike.", "He began a journey of years.", "The trip took decades."] * 5
    filler = replace(SynonymFiller.from_config(Config()), nearness=0.4)
    lexicon = fit_lexicon(essays, essays, filler.encoder)
    assert "decades" in replace(filler, judges=()).fit(essays, lexicon, Runtime()).synonyms["years"]
    found = filler.fit(essays, lexicon, Runtime()).synonyms
    assert "trip" in found["journey"]
    assert "bike" not in found.get("cyclist", {}) and "decades" not in found.get("years", {})
    assert _kept_apart([("bike", "cyclist"), ("journey", "trip")], essays) == [("journey", "trip")]


@torch.no_grad()
def test_branches_that_share_a_sequence_match_separate_runs_of_stock_bart():
    model = AutoModelForSeq2SeqLM.from_pretrained("facebook/bart-base")
    tokenizer = AutoTokenizer.from_pretrained("facebook/bart-base")
    sides = [["The dog ran", " home.", ""], ["On a cold day last week we", " and left early.", " had a"]]
    contexts = [tokenizer(each, add_special_tokens=False).input_ids for each in sides]
    tree = Tree(model, tokenizer, contexts)
    tree.advance(torch.zeros(2, 2, dtype=torch.long), torch.tensor([[10, 11]] * 2))
    tree.advance(torch.tensor([[1, 0]] * 2), torch.tensor([[12, 13]] * 2))
    for row, (before, after, opening) in enumerate(contexts):
        for branch, path in enumerate([[11, 12], [10, 13]]):
            source = torch.tensor([[0, *before, tokenizer.mask_token_id, *after, 2]])
            written = torch.tensor([[2, 0, *before, *opening, *path]])
            stock = model.model(source, decoder_input_ids=written).last_hidden_state[0, -1]
            assert tree.hidden[row, branch] == pytest.approx(stock, abs=1e-3)
