"""Notices and progress bars, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_quiet = ContextVar("quiet", default=False)


@contextmanager
def quietly(quiet: bool) -> Iterator[None]:
    token = _quiet.set(quiet)
    try:
        yield
    finally:
        _quiet.reset(token)


def say(message: str) -> None:
    if not _quiet.get():
        warn(message)


def warn(message: str) -> None:
    """A notice that `--quiet` does not hide."""
    tqdm.write(message, file=sys.stderr)


def announce(message: str) -> None:
    """Print a run's outcome on standard output, escaping whatever its encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(message.encode(encoding, "backslashreplace").decode(encoding))


def bar(title: str, total: int, done: int = 0) -> tqdm:
    """A bar with the time left. It redraws rarely when standard error is a log file."""
    return tqdm(
        desc=title,
        total=total,
        initial=done,
        file=sys.stderr,
        disable=_quiet.get() or done >= total,
        mininterval=0.2 if sys.stderr.isatty() else 30,
        dynamic_ncols=True,
    )
