"""Word vectors, through gensim."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from advcommon.errors import InputError
from advcommon.execution import cache
from advcommon.models.references import ModelRef


def find_vectors(name: str) -> ModelRef:
    """A text file of vectors, gzipped or not, or one of gensim's GloVe downloads by name."""
    if (path := Path(name).expanduser()).is_file():
        return ModelRef(str(path.resolve()), cache.file_digest(path)[:32])
    if not name.startswith(("glove-wiki-", "glove-twitter-")):
        raise InputError(f"Word vectors '{name}' are neither a file nor a gensim name such as glove-wiki-gigaword-50.")
    return ModelRef(name, "gensim")


def download_vectors(name: str) -> Path:
    import gensim.downloader

    try:
        return Path(gensim.downloader.load(name, return_path=True))
    except Exception as error:  # gensim raises plain Exception for a bad checksum
        raise InputError(
            f"Word vectors '{name}' could not be downloaded ({error}). Pass a GloVe file instead."
        ) from error


@lru_cache(maxsize=2)
def load_vectors(ref: ModelRef) -> Any:
    from gensim.models import KeyedVectors
    from gensim.utils import open as open_any

    path = str(download_vectors(ref.name)) if ref.revision == "gensim" else ref.name
    try:
        with open_any(path, "rb") as file:
            counted = len(file.readline().split()) == 2  # word2vec files start with their size, and GloVe's do not
        return KeyedVectors.load_word2vec_format(path, no_header=not counted)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} is not a text file of word vectors ({error}). Pass one in GloVe's layout.") from error
