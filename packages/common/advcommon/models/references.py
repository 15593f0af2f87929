"""What a model's name points to, and which revision of it, found without loading any weights."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from advcommon.chat import CHAT, parse_name
from advcommon.errors import InputError
from advcommon.execution import cache
from advcommon.models.functions import FUNCTION, function_revision, register

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

Model = str | os.PathLike[str] | Callable[..., Any]
WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json")


@dataclass(frozen=True)
class ModelRef:
    """A hub name, a folder, `python:module:function` or `chat:MODEL@URL`. The revision changes whenever weights do."""

    name: str
    revision: str

    @property
    def is_function(self) -> bool:
        return self.name.startswith(FUNCTION)

    @property
    def is_black_box(self) -> bool:
        """Whether we see only its answers, which may change with nothing in its revision to show for it."""
        return self.is_function or self.is_chat

    @property
    def is_chat(self) -> bool:
        return self.name.startswith(CHAT)


def model_name(model: Model | None) -> str | None:
    """The name that stands for `model` in settings. A callable from Python is named after where it is defined."""
    if not callable(model):
        return None if model is None else os.fspath(model)
    return register(model)


def find_revision(name: str, revision: str) -> ModelRef:
    """The very model that something stored was built on. The hub keeps old revisions; a folder does not."""
    if Path(name).is_absolute() and find_model(name).revision != revision:
        raise InputError(f"{name} has changed since this model was built on it. Restore it, or train again.")
    return ModelRef(name, revision)


def find_model(name: str, rows: Sequence[Any] = ()) -> ModelRef:
    """Check that a model exists. A function's revision covers its code and its answers on some of `rows`."""
    if name.startswith(CHAT):
        return ModelRef(name, cache.digest(parse_name(name)))
    if name.startswith(FUNCTION):
        return ModelRef(name, function_revision(name, rows))
    if (path := Path(name).expanduser()).is_dir():
        if (path / "adapter_config.json").is_file() and not (path / "config.json").is_file():
            raise InputError(
                f"{name} holds a LoRA adapter, not a whole model. Load it with peft, call merge_and_unload(), "
                "and save the result and its tokenizer with save_pretrained()."
            )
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
    cached = (try_to_load_from_cache(name, file, revision=revision) for file in WEIGHT_FILES)
    return next((Path(file).parent for file in cached if isinstance(file, str)), None)


def model_file(ref: ModelRef, name: str) -> Path | None:
    """Return one of a model's optional files, or None if it has none of that name."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    if Path(ref.name).is_dir():
        return path if (path := Path(ref.name, name)).is_file() else None
    if (cached := try_to_load_from_cache(ref.name, name, revision=ref.revision)) is not None:
        return Path(cached) if isinstance(cached, str) else None  # the cache also remembers that a file is absent
    try:
        return Path(hf_hub_download(ref.name, name, revision=ref.revision))
    except EntryNotFoundError:
        return None


def _affects_model(file: Path) -> bool:
    ours = file.name.startswith(".") or file.name == "summary.json"
    return not ours and file.suffix in {".json", ".safetensors", ".txt", ".model"}


def _hub_revision(name: str) -> str:
    """Return the commit to load: the one on this machine if there is one, so that it never changes unasked.

    For a model with only pickled weights, it is that of the hub's own conversion to safetensors.
    """
    from huggingface_hub import get_repo_discussions, hf_hub_download, model_info

    try:
        if path := local_path(name) or _snapshot(name, *WEIGHT_FILES):
            return path.name
        info = model_info(name, timeout=8)
        if not any(file.rfilename.endswith(".safetensors") for file in info.siblings or []):
            for request in get_repo_discussions(name, author="SFconvertbot", discussion_type="pull_request"):
                return str(model_info(name, revision=request.git_reference, timeout=8).sha)
        # Downloads by commit leave `refs/main` unwritten, and offline tools look there.
        return Path(hf_hub_download(name, "config.json")).parent.name
    except Exception as error:  # the hub's own errors, and those of whichever HTTP client it uses
        if path := _snapshot(name, "config.json"):  # an earlier run named it, and never needed its weights
            return path.name
        raise InputError(
            f"Model '{name}' is not a folder, is not cached, and could not be found on the Hugging Face hub "
            f"({type(error).__name__}). Check the name, or download it elsewhere and pass its folder."
        ) from error


def _snapshot(name: str, *files: str) -> Path | None:
    """Return the folder of the last commit downloaded that has one of these files."""
    from huggingface_hub import constants

    snapshots = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots")
    found = [path for file in files for path in snapshots.glob(f"*/{file}")]
    return max(found, key=lambda path: path.lstat().st_mtime).parent if found else None
