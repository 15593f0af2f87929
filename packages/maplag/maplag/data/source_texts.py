"""The prompt's own wording, or the passage that it sets."""

from pathlib import Path

import ftfy

from advcommon.errors import InputError
from advcommon.execution import cache
from advcommon.records import Table
from maplag.config import Config


def read_source_texts(config: Config) -> list[Table]:
    """Return each file as a table of one row, so that a run records it among its inputs."""
    tables = []
    for name in config.source_text:
        try:
            text = ftfy.guess_bytes(Path(name).expanduser().read_bytes())[0].lstrip("\ufeff")
        except (OSError, UnicodeError) as error:
            raise InputError(f"--source-text {name} cannot be read. Name a plain text file.") from error
        if not text.strip() or "\0" in text or text.startswith(("%PDF", "{\\rtf")):
            raise InputError(f"--source-text {name} holds no plain text. Save it as a .txt file.")
        tables.append(Table(name, cache.digest(text), ["text"], [{"text": text}], [1], untyped=True))
    return tables
