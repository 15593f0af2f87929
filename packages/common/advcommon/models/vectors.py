"""Word vectors in text form, as GloVe and word2vec publish them."""

import csv
import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from advcommon.downloads import download
from advcommon.errors import InputError
from advcommon.execution import cache
from advcommon.models.references import ModelRef

RELEASES = "https://github.com/RaRe-Technologies/gensim-data/releases/download"


@dataclass(frozen=True)
class WordVectors:
    """`matrix` is (words, width)."""

    words: pd.Index
    matrix: np.ndarray

    @cached_property
    def directions(self) -> np.ndarray:
        return self.matrix / np.linalg.norm(self.matrix, axis=1, keepdims=True).clip(min=1e-12)

    def lookup(self, words: list[str]) -> np.ndarray:
        """Return (words, width), with zeros for a word that has no vector."""
        rows = self.words.get_indexer(words)
        return np.where(rows[:, None] < 0, np.float32(0), self.matrix[rows])

    def neighbours(self, word: str, count: int) -> list[tuple[str, float]]:
        """Return the nearest other words and their cosines, nearest first."""
        if word not in self.words:
            return []
        cosines = pd.Series(self.directions @ self.directions[self.words.get_loc(word)], self.words)
        return [(other, cosine) for other, cosine in cosines.nlargest(count + 1).items() if other != word][:count]


def find_vectors(name: str) -> ModelRef:
    """A text file of vectors, gzipped or not, or one of gensim-data's GloVe downloads by name."""
    if (path := Path(name).expanduser()).is_file():
        return ModelRef(str(path.resolve()), cache.file_digest(path)[:32])
    if not name.startswith(("glove-wiki-", "glove-twitter-")):
        raise InputError(f"Word vectors '{name}' are neither a file nor a gensim name such as glove-wiki-gigaword-50.")
    return ModelRef(name, "gensim")


def download_vectors(name: str) -> Path:
    """Return the file, which is kept where gensim keeps it, so that the two share one copy."""
    folder = Path(os.environ.get("GENSIM_DATA_DIR") or Path.home() / "gensim-data")
    return download(f"{RELEASES}/{name}/{name}.gz", folder / name / f"{name}.gz")


@lru_cache(maxsize=2)
def load_vectors(ref: ModelRef) -> WordVectors:
    path = download_vectors(ref.name) if ref.revision == "gensim" else ref.name
    layout = {"sep": " ", "header": None, "quoting": csv.QUOTE_NONE, "keep_default_na": False, "dtype": {0: str}}
    try:
        counted = pd.read_csv(path, nrows=1, **layout).shape[1] == 2  # word2vec files start with their size
        table = pd.read_csv(path, skiprows=int(counted), **layout).drop_duplicates(0).set_index(0)
        return WordVectors(table.index, table.loc[:, table.iloc[0] != ""].to_numpy(np.float32))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} is not a text file of word vectors ({error}). Pass one in GloVe's layout.") from error
