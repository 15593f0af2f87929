from natadv.generators.tuned.patterns import patterns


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
