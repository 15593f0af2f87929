"""The cache's size: showing it, clearing it, and keeping it within a limit."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import NonNegativeFloat, TypeAdapter, ValidationError

from advcommon.errors import InputError
from advcommon.execution import cache

LIMIT_GB = 10


def sizes() -> dict[str, int]:
    """Bytes per stage."""
    return {stage.name: _size(stage) for stage in sorted(cache.root().iterdir()) if stage.is_dir()}


def clear() -> None:
    shutil.rmtree(cache.root())


@contextmanager
def within_limit() -> Iterator[None]:
    """Once the block succeeds, delete entries until the cache fits its limit.

    They go in order of size times idle time, as a small shard can stand for minutes of work and frees nothing.
    A run may still need whatever it has used, so nothing used since the start of any live run is deleted.
    """
    limit = _limit()
    claim = cache.locks() / f"{int(time.time()) - 2}.{uuid.uuid4().hex}.run"  # some disks keep times to two seconds
    try:
        with FileLock(claim):
            yield
            with suppress(OSError):  # another run is tidying too, and the results are safe by now
                _trim(limit)
    finally:
        claim.unlink(missing_ok=True)


def _limit() -> float:
    given = os.environ.get("ADVCOMMON_CACHE_GB") or LIMIT_GB
    try:
        return 1e9 * TypeAdapter(NonNegativeFloat).validate_python(given)
    except ValidationError as error:
        raise InputError(f"ADVCOMMON_CACHE_GB is '{given}'. Set it to a number of gigabytes, or to inf.") from error


def _held(claim: Path) -> bool:
    try:
        with FileLock(claim, blocking=False):
            return False
    except Timeout:
        return True


def _trim(limit: float) -> None:
    sizes, now = {entry: _size(entry) for entry in cache.root().glob("*/*")}, time.time()
    if (total := sum(sizes.values())) <= limit:
        return
    spare_from = min(int(claim.name.partition(".")[0]) for claim in cache.locks().glob("*.run") if _held(claim))
    for entry in sorted(sizes, key=lambda entry: sizes[entry] * (entry.stat().st_mtime - now)):
        if total > limit and entry.stat().st_mtime < spare_from:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            total -= sizes[entry]


def _size(path: Path) -> int:
    return sum(map(_size, path.iterdir())) if path.is_dir() else path.stat().st_size
