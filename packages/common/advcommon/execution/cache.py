"""Results on disk, keyed on everything that made them, checked on reading, and published by rename."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path
from pydantic_core import to_jsonable_python
from safetensors import SafetensorError

MANIFEST = ".manifest.json"
_attempt: ContextVar[str | None] = ContextVar("attempt", default=None)


def root() -> Path:
    """Entries live in a folder of our own, so clearing never touches what else `ADVCOMMON_CACHE` holds."""
    path = Path(os.environ.get("ADVCOMMON_CACHE") or user_cache_path("advcommon")).expanduser().absolute() / "entries"
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(parts), sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digests(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


def locks() -> Path:
    (path := root().parent / "locks").mkdir(exist_ok=True)
    return path


def lock(key: str) -> FileLock:
    return FileLock(locks() / f"{digest(key)}.lock")


def write_atomically(path: Path, *content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save(path: Path, content: bytes) -> None:
    write_atomically(path, hashlib.sha256(content).digest(), content)


def load(path: Path) -> bytes | None:
    """What `save` stored, or None if it is missing or damaged."""
    try:
        os.utime(path)  # marks it as used
        with path.open("rb") as file:
            checksum, content = file.read(32), file.read()
    except FileNotFoundError:
        return None
    return content if hashlib.sha256(content).digest() == checksum else None


@contextmanager
def attempt(key: str) -> Iterator[None]:
    """Mark a run, which keeps its `attempt_token` through interruptions until the block has once run to its end."""
    path = root() / "unfinished" / key
    if (token := load(path)) is None:
        save(path, token := uuid.uuid4().hex.encode())
    outer = _attempt.set(token.decode())
    try:
        yield
    finally:
        _attempt.reset(outer)
    path.unlink(missing_ok=True)


def attempt_token() -> str:
    """Return what to add to the key of a result that only this run may reuse. Outside a run, nothing may."""
    return _attempt.get() or uuid.uuid4().hex


def save_checkpoint(home: Path, write: Callable[[Path], object]) -> None:
    """For a file too large to copy in memory. It is named after its checksum, and replaces the one before it."""
    home.mkdir(parents=True, exist_ok=True)
    write(partial := home / ".partial")
    final = partial.replace(home / file_digest(partial))
    for older in set(home.iterdir()) - {final}:
        older.unlink()


def find_checkpoint(home: Path) -> Path | None:
    return next((file for file in home.glob("[!.]*") if file_digest(file) == file.name), None)


def folder(stage: str, key: str, build: Callable[[Path, Path], object]) -> Path:
    """A cached folder. On a miss, `build(folder, checkpoint)` fills it; the checkpoint outlives a kill."""
    final = root() / stage / key
    partial, checkpoint = final.with_suffix(".partial"), final.with_suffix(".checkpoint")
    with lock(str(final)):
        if (final / MANIFEST).is_file() and (final / MANIFEST).read_bytes() == _manifest(final):
            os.utime(final)
            return final
        for stale in (final, partial):
            shutil.rmtree(stale, ignore_errors=True)
        partial.mkdir(parents=True)
        try:
            build(partial, checkpoint)
        except SafetensorError as error:  # what safetensors makes of a full disk
            raise OSError(f"Cannot write to {partial}: {error}") from error
        (partial / MANIFEST).write_bytes(_manifest(partial))
        partial.rename(final)
        shutil.rmtree(checkpoint, ignore_errors=True)
    return final


def _manifest(path: Path) -> bytes:
    return json.dumps(folder_digests(path)).encode()
