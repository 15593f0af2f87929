"""Names and helpers that several test modules use."""

import importlib.util
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
ESSAYS = ROOT / "packages/maplag/maplag/samples/essays.jsonl"
REVIEWS = ROOT / "packages/natadv/natadv/samples/reviews.csv"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
NLI = "cross-encoder/nli-deberta-v3-small"
JUNK = [
    ("", "blank"),
    (" - ", "blank"),
    ("idk", "too short"),
    ("asdf jkl qwer uiop zxcv bnm asdfgh jkjkjk lkjh poiu ghfj dksl", "gibberish"),
    ("The garden is good for the school. " * 12, "repetitive"),
    ("garden garden garden garden garden garden", "repetitive"),
    ("Creo que la escuela debe tener un jardín porque los estudiantes aprenden mucho y no es caro.", "not English"),
    ("我认为学校应该有一个花园，因为学生可以学到很多东西，而且不贵。", "not English"),
    (
        "The central bank raised its rate by a quarter point. Bond yields rose after the decision. "
        "Traders now expect the currency to strengthen against the yen.",
        "off topic",
    ),
]
needs_shared = pytest.mark.skipif(
    not (SHARED / "data").is_dir(), reason="the public data sets are not beside the project"
)


def command(*words, **options):
    program = Path(sys.executable).with_name(words[0])
    return subprocess.run([program, *map(str, words[1:])], capture_output=True, text=True, check=False, **options)


@contextmanager
def serving(program, *words, **options):
    """Yield the address of a server of ours on 127.0.0.1, once it answers at /health."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    line = [Path(sys.executable).with_name(program), *words, "--host", "127.0.0.1", "--port", str(port)]
    server = subprocess.Popen(line, start_new_session=True, **options)
    try:
        for _ in range(240):
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                break
            except OSError:
                time.sleep(0.5)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(server.pid, 15)
        server.wait()


def reference(package, file):
    """One module of a package that cannot be imported whole."""
    for needed in ("skll", "skll.data", "skll.learner"):  # RSMTool imports these only for annotations
        sys.modules.setdefault(needed, Mock())
    spec = importlib.util.spec_from_file_location("reference", distribution(package).locate_file(file))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def by_keywords(texts):
    """A sentiment model that knows nothing of negation."""
    good = {"good", "great", "lovely", "love", "loved", "best", "clean", "warm", "excellent", "clear", "perfect"}
    scores = [0.9 if good & set(text.lower().replace(".", " ").replace(",", " ").split()) else 0.2 for text in texts]
    return [{"positive": score, "negative": 1 - score} for score in scores]


@cache
def fitted_pipeline():
    reviews = pd.read_csv(REVIEWS)
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(reviews.text, reviews.label)


def by_pipeline(texts):
    return [dict(zip(fitted_pipeline().classes_, row, strict=True)) for row in fitted_pipeline().predict_proba(texts)]


def by_length(essays):
    return [min(4.0, 0.5 + len(essay.split()) / 25) for essay in essays]
