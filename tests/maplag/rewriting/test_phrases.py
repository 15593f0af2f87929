import pytest

from advcommon.models.references import find_model
from advcommon.models.runtime import Runtime
from advcommon.text import splice
from maplag.config import Config
from maplag.data.essays import Essay
from maplag.rewriting.changes import words_changed
from maplag.rewriting.fillers.inflection import verb_forms
from maplag.rewriting.fillers.phrase import likelihoods
from maplag.rewriting.fillers.phrasebook import _book, swaps
from maplag.rewriting.guards import level_fault, score_fault, wording_fault
from maplag.rewriting.phrases import QUOTATION
from maplag.rewriting.proposals import Fill
from maplag.rewriting.rewriter import RewritingPlan
from maplag.rewriting.selection import _compose, _Source

# Model-written and model-labelled: a sentence with its phrase in brackets, and a fill.
GOOD = [
    ("We [tried to find out] who took the ball.", "attempted to discover"),
    ("She [takes care of] her little brother after school.", "looks after"),
    ("[In conclusion,] the trip was worth the money.", "To sum up,"),
    ("He [was able to] finish the race.", "managed to"),
    ("It takes time to [get used to] a new school.", "adjust to"),
    ("There are [a lot of] good books in the library.", "plenty of"),
    ("They [began to get angry] about the noise.", "started to get mad"),
    ("My team [decided to] practice every morning.", "chose to"),
]
BAD = [
    ("We [recieved a letter] from the mayor.", "received a letter"),
    ("He [want to go] to the beach.", "wants to go"),
    ("There [was a long line] at the store.", "were long lines"),
    ("They [are going to] call us later.", "are gonna"),
    ("Dogs are [very good] friends.", "exceedingly commendable"),
    ("I think [they help with] my homework.", "it helps with"),
    ("She [passed the test] in the spring.", "failed the test"),
    ("The builders [went through many] problems.", "went many of"),
    ("He [did not like] the movie.", "really did like"),
    ("We waited [for two hours] in the rain.", "for three hours"),
]


def rewordings(sentence):
    return {splice(sentence, [(swap.start, swap.end, swap.text)]) for swap in swaps(sentence, (0, len(sentence)))}


def test_the_guards_pass_most_good_fills_and_no_bad_one():
    plan = RewritingPlan.from_config(config := Config())

    def fault(marked, fill):
        left, phrase, right = marked.replace("]", "[").split("[")
        scores = plan.model_guards.score([(left + phrase + right, left + fill + right)])[0]
        return (
            wording_fault(left, phrase, fill, right, config.infill, True)
            or level_fault(phrase, fill, {"recieved"}, config.guards)
            or score_fault(scores | {"words": words_changed(phrase, fill)}, config.guards)
        )

    assert [case for case in BAD if not fault(*case)] == []
    assert sum(not fault(*case) for case in GOOD) >= 6


@pytest.mark.parametrize(
    ("sentence", "wanted", "unwanted"),
    [
        ("She takes care of her dog.", "She looks after her dog.", "She look after her dog."),
        ("He want a dog and try to save.", "He want a dog and attempt to save.", "He want a dog and attempts to save."),
        ("In my opinion it is fine.", "In my view it is fine.", "In your view it is fine."),
        ("Yes i think that we won.", "Yes i believe that we won.", "Yes I believe that we won."),
        ("We ended it and had fun.", "We ended it and had a good time.", "We wrapped up it and had fun."),
        ("I have a lot of Big Problems.", "I have lots of Big Problems.", "I have a lot of large Problems."),
    ],
)
def test_a_wording_keeps_the_writers_grammar_and_slips(sentence, wanted, unwanted):
    assert wanted in rewordings(sentence) and unwanted not in rewordings(sentence)


def test_the_book_spells_only_real_words():
    from wordfreq import zipf_frequency

    words = {word for old, entries in _book().items() for text in (old, *dict(entries)) for word in text.split()}
    assert [word for word in words if zipf_frequency(word, "en") < 2 or not word[-1].isalnum()] == []
    assert [verb_forms(verb)[1:] for verb in ("try", "stop", "see")] == [
        ("tries", "tried", "tried", "trying"),
        ("stops", "stopped", "stopped", "stopping"),
        ("sees", "saw", "seen", "seeing"),
    ]


def test_bart_scores_wordings_as_the_stock_model_does():
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    name, wordings = "facebook/bart-base", ["look after", "take good care of"]
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    source, stock = tokenizer("We<mask> the dog.", return_tensors="pt"), []
    for wording in wordings:
        labels = tokenizer(f"We {wording} the dog.", return_tensors="pt").input_ids
        chances = model(**source, labels=labels).logits.log_softmax(2).gather(2, labels[..., None])
        stock.append(chances[0, 2:-2].sum().item())  # from the wording to two tokens after it
    blanks = [("We ", " the dog.", wordings), ("A much longer opening than that one is ", ".", ["here"])]
    assert likelihoods(blanks, find_model(name), Runtime())[0] == pytest.approx(stock, abs=0.01)


def test_a_stray_mark_does_not_expose_the_next_quotation():
    text = 'we had a lot of fun." Then he said "we had a lot of luck" and left.'
    assert [match[0] for match in QUOTATION.finditer(text)] == ['"we had a lot of luck"']


@pytest.mark.parametrize(("phrases", "texts"), [(True, ["a B c", "A b C"]), (False, ["A B C"])])
def test_one_word_edits_wait_until_no_longer_one_is_left(phrases, texts):
    fills = [Fill((2 * n, 2 * n + 1), 2 * n, 2 * n + 1, "ABC"[n], "", None, {"words": 1 + n % 2}) for n in range(3)]
    source = _Source(Essay("1", "a b c", 1, "", None, None, {}, {}, ("", 0)), None, fills)
    assert [new.text for new in iter(lambda: _compose(source, 3, set(), phrases), None)] == texts
