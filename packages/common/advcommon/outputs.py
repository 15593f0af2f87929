"""The output folder. Files appear only when the run is complete, and never on top of someone else's."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from advcommon.errors import InputError
from advcommon.execution import cache

MARKER = ".run.json"


@contextmanager
def staged(folder: Path, fingerprint: str, inputs: Sequence[str]) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` if the block succeeds, `summary.json` last.

    The caller holds the folder's lock.
    """
    scratch, existed = folder / ".partial", folder.exists()
    try:
        _check(folder, fingerprint, inputs)
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            scratch.mkdir(parents=True)
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error
        yield scratch
        _publish(scratch, folder, fingerprint)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if not existed and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


def _check(folder: Path, fingerprint: str, inputs: Sequence[str]) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"--out {folder} is a file. Name a folder.")
    if inside := [name for name in inputs if Path(name).resolve().is_relative_to(folder)]:
        raise InputError(f"--out {folder} holds the input {inside[0]}. Choose another folder.")
    marker = _marker(folder)
    if marker.get("fingerprint") != fingerprint:
        if any(not path.name.startswith(".") for path in folder.iterdir()):
            holds = "a run with other data, models or settings" if marker else "other files"
            raise InputError(f"--out {folder} holds {holds}. Choose a new folder, or leave --out off.")
        return
    for name, digests in marker["files"].items():
        if (folder / name).is_file() and cache.file_digest(folder / name) not in digests:
            raise InputError(f"{folder / name} was edited after it was written. Move it, or choose another --out.")


def _marker(folder: Path) -> dict:
    try:
        return json.loads((folder / MARKER).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}


def _publish(scratch: Path, folder: Path, fingerprint: str) -> None:
    # The marker allows each file's old and new content, so a kill between two moves does not look like an edit.
    old = cache.folder_digests(folder) if _marker(folder) else {}
    files = {name: [new, old.get(name, new)] for name, new in cache.folder_digests(scratch).items()}
    cache.write_atomically(folder / MARKER, json.dumps({"fingerprint": fingerprint, "files": files}).encode())
    (folder / "summary.json").unlink(missing_ok=True)
    for name in sorted(files, key=lambda name: name == "summary.json"):
        (folder / name).parent.mkdir(exist_ok=True)
        (scratch / name).replace(folder / name)
