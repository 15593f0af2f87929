import random

from natadv.evaluation.weaknesses import Trial, find_weaknesses


def trials(*groups):
    return [Trial(text, "good", "bad" if failed else "good", failed) for text, failed in groups]


def test_a_weakness_is_a_wording_that_raises_the_failure_rate_and_its_rate_is_of_later_texts():
    hard = [(f"card {n} is dirt cheap", n != 3) for n in range(6)]
    easy = [(f"card {n} arrived", n == 0) for n in range(30)]
    named, rest = find_weaknesses(trials(*hard, *easy))
    assert (named.feature, named.members) == ("“is dirt cheap”", [0, 1, 2, 4, 5])
    assert (named.fresh, named.elsewhere) == ((3, 4), (1, 30))
    assert (rest.feature, rest.members) == (None, [6])


def test_failures_that_fall_at_random_are_seldom_given_a_name():
    draw, vocabulary = random.Random(0), [f"w{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    given = trials(*[(" ".join(draw.sample(vocabulary, 4)), draw.random() < 0.3) for _ in range(400)])
    found = find_weaknesses(given)
    assert sorted(row for each in found for row in each.members) == [n for n, t in enumerate(given) if t.failed]
    assert len(found[-1].members) > 0.75 * sum(trial.failed for trial in given)


def test_profanity_is_one_weakness_and_is_never_quoted():
    rude = [(f"{word} weather {n}", True) for n, word in enumerate(["damn", "damn", "damn", "crap"])]
    found = find_weaknesses(trials(*rude, *[(f"mild weather {n}", False) for n in range(20)]))
    assert [(each.feature, len(each.members)) for each in found] == [("profanity", 4)]


def test_a_key_made_of_stop_words_names_its_weakness():
    failures = [Trial(f"So much for {thing}.", "bad", "good", True, ["So much for"]) for thing in ("tea", "jam", "pie")]
    assert [each.feature for each in find_weaknesses(failures)] == ["“so much for”"]
