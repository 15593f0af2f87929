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
import torch
import transformers
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tokenizers import ByteLevelBPETokenizer, processors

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


def random_model(folder, architecture, kind, tiny=True, **settings):
    """Save random weights and a tokenizer learnt from the bundled reviews. Nothing is downloaded."""
    special = {"bos": "<s>", "pad": "<pad>", "eos": "</s>", "unk": "<unk>", "mask": "<mask>"}
    pieces = ByteLevelBPETokenizer(trim_offsets=True)
    pieces.train([str(REVIEWS)], vocab_size=900, special_tokens=list(special.values()), show_progress=False)
    pieces.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokens = {f"{role}_token": text for role, text in special.items()} | {"cls_token": "<s>", "sep_token": "</s>"}
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, **tokens)
    small = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    small |= {"vocab_size": len(tokenizer), "initializer_range": 0.2}
    ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(architecture, **(small if tiny else {}) | ids | settings)
    torch.manual_seed(0)
    getattr(transformers, f"AutoModelFor{kind}").from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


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
