"""Public data sets, from their official sources."""

import hashlib
import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from advcommon.downloads import download
from advcommon.errors import InputError
from advcommon.execution import cache
from advcommon.models.vectors import download_vectors

ASAP = (
    "ASAP needs your own Kaggle login. Accept the terms at https://www.kaggle.com/c/asap-aes/data, "
    "download training_set_rel3.tsv, and pass it as --data."
)


@dataclass(frozen=True)
class Corpus:
    url: str
    name: str
    sha256: str | None = None
    git_blob: str | None = None


CORPORA = {
    "dynahate": Corpus(
        "https://raw.githubusercontent.com/bvidgen/Dynamically-Generated-Hate-Speech-Dataset/"
        "dcc7603e13172221a964eaf3f93d9d5460dc4e08/Dynamically%20Generated%20Hate%20Dataset%20v0.2.3.csv",
        "dynahate.csv",
        git_blob="0e7730bfddf201bd5784c2f9ae9b0de7a9fcae54",
    ),
    "hatecheck": Corpus(
        "https://raw.githubusercontent.com/paul-rottger/hatecheck-data/"
        "d84302298ceeb34f4b0dde2d8a1f4932c2caa612/test_suite_cases.csv",
        "hatecheck.csv",
        sha256="ecf0dc1e93fccc90b6f880e632b19e635c0f0a68b3157915a9e20b6938f121cf",
    ),
    "snli-hard": Corpus(
        "https://nlp.stanford.edu/projects/snli/snli_1.0_test_hard.jsonl",
        "snli_1.0_test_hard.jsonl",
        sha256="62a1a6d6689678e5ee1fdab0d602ce520acb2b85d90908204d4f120a9b2381db",
    ),
    "anli": Corpus("https://dl.fbaipublicfiles.com/anli/anli_v1.0.zip", "anli_v1.0"),
}


def fetch(name: str, folder: Path) -> str:
    """Download into `folder`, and say where the data is. Nothing appears there until it is whole and checked."""
    if name == "asap":
        return ASAP
    if name == "glove":
        return f"GloVe is at {download_vectors('glove-wiki-gigaword-50')}, where `maplag train` looks for it."
    corpus = CORPORA[name]
    if (final := folder / corpus.name).exists():
        if final.is_file() and not _intact(final, corpus):
            raise InputError(f"{final} exists, and is not the published file. Move it, or choose another --out.")
        return f"{final} is already there."
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        file = download(corpus.url, Path(scratch) / "download")
        if not _intact(file, corpus):
            raise InputError(f"The download from {corpus.url} does not match its checksum. Try again.")
        if corpus.url.endswith(".zip"):
            shutil.unpack_archive(file, unpacked := Path(scratch) / "unpacked", "zip")
            file = unpacked / corpus.name if (unpacked / corpus.name).is_dir() else unpacked
        file.rename(final)
    checked = "its checksum matches" if corpus.sha256 or corpus.git_blob else "no checksum is published"
    return f"Saved {final}; {checked}."


def _intact(path: Path, corpus: Corpus) -> bool:
    if corpus.git_blob:
        return hashlib.sha1(b"blob %d\0" % path.stat().st_size + path.read_bytes()).hexdigest() == corpus.git_blob
    return cache.file_digest(path) == corpus.sha256 if corpus.sha256 else zipfile.is_zipfile(path)
