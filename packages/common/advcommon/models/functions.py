"""The user's own Python functions as models: finding one by name, calling it, and reading its answers."""

import hashlib
import importlib
import inspect
import json
import marshal
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from advcommon.errors import InputError, suggest

FUNCTION = "python:"
PROBE_ROWS = 32
CALL_ROWS = 512
_registered: dict[str, Callable[..., Any]] = {}


@dataclass(frozen=True)
class Answer:
    """A classifier function's answer for one text. If `top_only`, it names its choice and omits the other labels."""

    scores: dict[str, float]
    top_only: bool


def register(function: Callable[..., Any]) -> str:
    """Return the name that stands for a callable in settings, after where it is defined."""
    name = f"{FUNCTION}{function.__module__}:{getattr(function, '__qualname__', type(function).__name__)}"
    while _registered.setdefault(name, function) != function:
        name += "'"  # two lambdas, or a function defined again in a notebook
    return name


def call_function(name: str, rows: Sequence[Any]) -> list[Any]:
    """Return the function's answers, one per row."""
    function, answers = _find(name), []
    for start in range(0, len(rows), CALL_ROWS):
        batch = list(rows[start : start + CALL_ROWS])
        try:
            new = list(function(batch))
        except (Exception, SystemExit) as error:
            raise InputError(f"{name} failed on a list of {len(batch)} rows: {_described(error)}") from error
        if len(new) != len(batch):
            raise InputError(f"{name} returned {len(new)} answers for {len(batch)} rows. Return one per row.")
        answers += new
    return answers


def classify(texts: Sequence[Any], name: str) -> list[Answer]:
    """Return a classifier function's answers, in whichever of the usual forms it gives them."""
    answers = call_function(name, texts)
    try:
        return [_read_answer(answer) for answer in answers]
    except (TypeError, ValueError, KeyError, AttributeError, IndexError) as error:
        raise InputError(
            f"{name} must return, per row, a label, a {{label: probability}} dict, or a pipeline's "
            "{'label': ..., 'score': ...}, with probabilities from 0 to 1."
        ) from error


def function_revision(name: str, rows: Sequence[Any]) -> str:
    """Return a hash of its bytecode, its module and the loaded modules beside it, and its answers on a few rows."""
    function = inspect.unwrap(_find(name))
    digest = hashlib.sha256(marshal.dumps(code, 2) if (code := getattr(function, "__code__", None)) else b"")
    answers = call_function(name, spread_sample(rows))
    if home := getattr(inspect.getmodule(function), "__file__", None):
        files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        for file in sorted({Path(file) for file in files if isinstance(file, str)}):
            digest.update(file.read_bytes() if file.parent == Path(home).parent and file.is_file() else b"")
    answers = [{str(k): v for k, v in answer.items()} if isinstance(answer, dict) else answer for answer in answers]
    digest.update(json.dumps(answers, default=str).encode())
    return digest.hexdigest()[:32]


def spread_sample(rows: Sequence[Any]) -> Sequence[Any]:
    """Return a few rows from all over a file, which may be sorted by label."""
    return rows[:: max(1, -(-len(rows) // PROBE_ROWS))]


def _read_answer(answer: Any) -> Answer:
    if isinstance(answer, str | int | np.integer | np.bool_):
        return Answer({str(answer): 1.0}, top_only=True)
    if isinstance(answer, Mapping) and isinstance(answer.get("label"), str):
        answer = [answer]
    listed = not isinstance(answer, Mapping)
    pairs = [(entry["label"], entry["score"]) for entry in answer] if listed else answer.items()
    scores = dict(sorted((str(label), float(score)) for label, score in pairs))
    if not scores or not all(0 <= score <= 1 + 1e-6 for score in scores.values()):
        raise ValueError(scores)
    return Answer(scores, top_only=listed and len(scores) == 1)


def _described(error: BaseException) -> str:
    return (
        f"it called sys.exit({error.code!r})" if isinstance(error, SystemExit) else f"{type(error).__name__}: {error}"
    )


def _find(name: str) -> Callable[..., Any]:
    if name in _registered:
        return _registered[name]
    module_name, _, attribute = name.removeprefix(FUNCTION).partition(":")
    if not module_name or not attribute:
        raise InputError(f"'{name}' is not of the form python:module:function.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise InputError(f"{name}: importing it from {Path.cwd()} failed: {_described(error)}") from error
    if not callable(function := getattr(module, attribute, None)):
        choices = [key for key, value in vars(module).items() if callable(value)]
        raise InputError(f"{name}: {module_name} has no function '{attribute}'. {suggest(attribute, choices)}")
    return function
