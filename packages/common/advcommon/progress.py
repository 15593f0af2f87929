"""Notices and progress bars, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

STAGES = {
    "agreement": "Comparing with the human scores",
    "attack": "Attacking the model",
    "attribute": "Weighing each part of each text",
    "decode": "Writing candidates",
    "filter": "Learning each score's wording",
    "fit": "Training the scorer",
    "fit_judge": "Choosing and measuring the judges",
    "gaming": "Trying tricks",
    "lexicon": "Learning the essays' vocabulary",
    "predict": "Asking the model",
    "probe": "Finding the words that the model leans on",
    "relearn": "Teaching the generator its successes",
    "rewrite": "Rewriting phrases",
    "score": "Scoring",
    "seeds": "Choosing texts to start from",
    "test": "Testing on held-out rows",
    "train": "Training",
    "verify": "Checking candidates",
}
"""What each stage of a run is called on screen. `summary.json` times them under their short names."""

_quiet = ContextVar("quiet", default=False)
_stage = ContextVar("stage", default="Working")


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


@contextmanager
def stage(name: str, first_time: bool) -> Iterator[None]:
    """Name the bars within. Off a terminal there are none, and a stage gets one line instead."""
    token = _stage.set(STAGES.get(name) or STAGES.get(name.partition("_")[0], name))
    if first_time and not sys.stderr.isatty():
        say(f"{_stage.get()}...")
    try:
        yield
    finally:
        _stage.reset(token)


def bar(total: int, done: int = 0) -> tqdm:
    """A bar with the time left, which clears itself."""
    hidden = _quiet.get() or done >= total or not sys.stderr.isatty()
    return tqdm(
        desc=_stage.get(), total=total, initial=done, file=sys.stderr, disable=hidden, leave=False, dynamic_ncols=True
    )
