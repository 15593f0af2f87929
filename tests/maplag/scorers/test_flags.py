import json

import numpy as np
import pytest
from support import ESSAYS, JUNK

from advcommon.models.encoders import Encoder
from advcommon.models.references import find_model
from advcommon.models.runtime import Runtime
from maplag.scorers import reading
from maplag.scorers.flags import text_flags
from maplag.scorers.screening import fit_topics, without_padding

TEXTS = [json.loads(line)["essay"] for line in ESSAYS.read_text().splitlines()]


@pytest.mark.parametrize(("text", "flag"), [pair for pair in JUNK if pair[1] != "off topic"])
def test_each_kind_of_junk_gets_its_own_flag(text, flag):
    assert text_flags(text, fewest_words=4) == [flag]


@pytest.mark.parametrize(
    "text",
    [
        "i tink scool is gud becus we lern tings an mi frend are ther evry dey",
        "My abuela say hola mi amor, and we eat pupusas and tamales in the casa de mi tia.",
        "@CAPS1 @CAPS2 told @PERSON1 about @LOCATION1 and @ORGANIZATION2.",
        f"{TEXTS[0]} {TEXTS[0]}",
        *TEXTS,
    ],
)
def test_weak_or_unusual_writing_is_not_flagged(text):
    assert text_flags(text, fewest_words=4) == []


def test_padding_goes_even_when_it_suits_another_prompt():
    random = np.random.default_rng(0)
    subjects = random.normal(size=(12, 64))

    def essay(*runs):
        vectors = np.vstack([subjects[subject] + random.normal(0, 0.7, (size, 64)) for subject, size in runs])
        return reading.Reading([f"on {subject}" for subject, size in runs for _ in range(size)], [vectors])

    fitted = fit_topics([essay((number % 12, 16)) for number in range(240)])
    assert set(without_padding(essay((0, 20), (5, 6)), fitted).sentences) == {"on 0"}
    assert len(without_padding(essay((3, 20)), fitted).sentences) == 20


def test_what_is_encoded_together_never_depends_on_what_was_read_before(tiny_masked, monkeypatch):
    encoder, shards, run_shards = Encoder(find_model(tiny_masked), Runtime()), [], reading.run_shards
    monkeypatch.setattr(reading, "run_shards", lambda *given: shards.extend(given[2]) or run_shards(*given))

    def shard_of_each_sentence(*calls):
        shards.clear()
        with reading.rereading(["One. Two.", "Three."]):
            for texts in calls:
                reading.read_sentences(texts, [encoder], screen=False)
        return {sentence: shard for shard in shards for sentence in shard}

    resumed = shard_of_each_sentence(["Two. Four. Five."])
    unbroken = shard_of_each_sentence(["One. Four."], ["Two. Four. Five."])
    assert resumed == unbroken and resumed["Two."] == ["One.", "Two.", "Three."]
