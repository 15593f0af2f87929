"""What a model's name points to, and which revision of it, found without loading any weights."""

import hashlib
import importlib
import inspect
import json
import marshal
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from advcommon.errors import InputError, suggest
from advcommon.execution import cache

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

Model = str | os.PathLike[str] | Callable[..., Any]
FUNCTION = "python:"
_given: dict[str, Callable[..., Any]] = {}


@dataclass(frozen=True)
class ModelRef:
    """A hub name, a folder or `python:module:function`. The revision changes whenever the model does."""

    name: str
    revision: str

    @property
    def is_function(self) -> bool:
        return self.name.startswith(FUNCTION)


def model_name(model: Model | None) -> str | None:
    """The name that stands for `model` in settings. A callable from Python is named after where it is defined."""
    if not callable(model):
        return None if model is None else os.fspath(model)
    name = f"{FUNCTION}{model.__module__}:{getattr(model, '__qualname__', type(model).__name__)}"
    while _given.setdefault(name, model) != model:
        name += "'"  # two lambdas, or a function defined again in a notebook
    return name


def find_revision(name: str, revision: str) -> ModelRef:
    """The very model that something stored was built on. The hub keeps old revisions; a folder does not."""
    if Path(name).is_absolute() and find_model(name).revision != revision:
        raise InputError(f"{name} has changed since this model was built on it. Restore it, or train again.")
    return ModelRef(name, revision)


def find_model(name: str, probe: Sequence[Any] = ()) -> ModelRef:
    """Check that a model exists. A function's revision covers its code and its answers on the `probe` rows."""
    if name.startswith(FUNCTION):
        return ModelRef(name, _function_revision(name, probe))
    if (path := Path(name).expanduser()).is_dir():
        if not (path / "config.json").is_file() or not any(path.glob("*.safetensors")):
            raise InputError(
                f"{name} lacks config.json or safetensors weights. Pickled weights are never loaded: "
                "save the model again with save_pretrained()."
            )
        return ModelRef(str(path.resolve()), folder_revision(path))
    return ModelRef(name, _hub_revision(name))


def folder_revision(folder: Path) -> str:
    return cache.digest({file.name: cache.file_digest(file) for file in folder.iterdir() if _affects_model(file)})


def folder_ref(folder: Path) -> ModelRef:
    """A model that the cache holds: its folder's name is already a hash of all that made it."""
    return ModelRef(str(folder), folder.name)


def local_path(name: str, revision: str | None = None) -> Path | None:
    """The folder that holds this model's weights, if they are on this machine."""
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return Path(name)
    cached = (
        try_to_load_from_cache(name, file, revision=revision)
        for file in ("model.safetensors", "model.safetensors.index.json")
    )
    return next((Path(file).parent for file in cached if isinstance(file, str)), None)


def call_function(name: str, rows: Sequence[Any]) -> list[Any]:
    """The user's function on a list of rows, with one answer per row."""
    function = _function(name)
    try:
        answers = list(function(list(rows)))
    except Exception as error:
        raise InputError(f"{name} failed on a list of {len(rows)} rows: {type(error).__name__}: {error}") from error
    if len(answers) != len(rows):
        raise InputError(f"{name} returned {len(answers)} answers for {len(rows)} rows. Return one per row.")
    return answers


def _affects_model(file: Path) -> bool:
    ours = file.name.startswith(".") or file.name == "summary.json"
    return not ours and file.suffix in {".json", ".safetensors", ".txt", ".model"}


def _hub_revision(name: str) -> str:
    """The commit to load. For a model with only pickled weights, that of the hub's own conversion to safetensors."""
    from huggingface_hub import get_repo_discussions, model_info

    try:
        if path := local_path(name):
            return path.name
        info = model_info(name, timeout=8)
        if not any(file.rfilename.endswith(".safetensors") for file in info.siblings or []):
            for request in get_repo_discussions(name, author="SFconvertbot", discussion_type="pull_request"):
                return str(model_info(name, revision=request.git_reference, timeout=8).sha)
        return str(info.sha)
    except Exception as error:  # the hub's own errors, and those of whichever HTTP client it uses
        raise InputError(
            f"Model '{name}' is not a folder, is not cached, and could not be found on the Hugging Face hub "
            f"({type(error).__name__}). Check the name, or download it elsewhere and pass its folder."
        ) from error


def _function(name: str) -> Callable[..., Any]:
    if name in _given:
        return _given[name]
    module_name, _, attribute = name.removeprefix(FUNCTION).partition(":")
    if not module_name or not attribute:
        raise InputError(f"'{name}' is not of the form python:module:function.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise InputError(f"{name}: importing it from {Path.cwd()} failed: {type(error).__name__}: {error}") from error
    if not callable(function := getattr(module, attribute, None)):
        choices = [key for key, value in vars(module).items() if callable(value)]
        raise InputError(f"{name}: {module_name} has no function '{attribute}'. {suggest(attribute, choices)}")
    return function


def _function_revision(name: str, probe: Sequence[Any]) -> str:
    """Its bytecode, the source of its module and of the loaded modules beside it, and its answers."""
    function, answers = inspect.unwrap(_function(name)), call_function(name, probe) if probe else []
    digest = hashlib.sha256(marshal.dumps(code, 2) if (code := getattr(function, "__code__", None)) else b"")
    if home := getattr(inspect.getmodule(function), "__file__", None):
        files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        for file in sorted({Path(file) for file in files if isinstance(file, str)}):
            digest.update(file.read_bytes() if file.parent == Path(home).parent and file.is_file() else b"")
    answers = [{str(k): v for k, v in answer.items()} if isinstance(answer, dict) else answer for answer in answers]
    digest.update(json.dumps(answers, default=str).encode())
    return digest.hexdigest()[:32]
