"""A chat model as the target and as the judge, behind a real `transformers serve`."""

import pytest
from support import by_keywords, by_pipeline, serving

import maplag
import natadv

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
ROWS = [
    {"text": "What a wonderful hotel, we loved every minute!", "label": "positive"},
    {"text": "Terrible service and a filthy room. Not good.", "label": "negative"},
]
SETTINGS = {"chat": {"votes": 2, "answer_tokens": 6, "concurrency": 1, "timeout": 300}}


@pytest.fixture(scope="module")
def model():
    with serving("transformers", "serve", MODEL, "--dtype", "float32") as address:
        yield f"chat:{MODEL}@{address}/v1"


def test_as_the_target(model):
    result = natadv.evaluate(ROWS, target=model, set=SETTINGS)
    assert result.table.predicted.tolist() == ["positive", "negative"]
    assert result.counts["chat.requests"] == 4 and result.counts["chat.tokens"] > 200


def test_as_the_judge(model):
    result = natadv.verify(ROWS[1:], target=by_keywords, judge=model, set=SETTINGS)
    assert result.table[["predicted", "judged"]].values.tolist() == [["positive", "negative"]]


def test_as_the_generator(model):
    settings = SETTINGS | {"prompting": {"rows": 20, "examples": 2, "tokens": 12}}
    result = natadv.generate(generator=model, count=3, target=by_keywords, judge=by_pipeline, set=settings)
    assert result.counts["chat.requests"] == 3 and result.table.text.str.contains(r"\w+ \w+").all()


def test_as_the_rewriter(model):
    rows = [
        {"essay": f"My {who} really enjoys long walks in the park.", "score": n}
        for n, who in enumerate(["aunt", "dog"])
    ]
    result = maplag.augment(
        rows, rewriter=model, size=1, set=SETTINGS | {"infill.fills": 1, "sentences.tries": 1, "per_source": 1}
    )
    assert result.counts["chat.requests"] >= 2 and any(name.startswith("fills.") for name in result.counts)
