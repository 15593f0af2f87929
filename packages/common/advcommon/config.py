"""Settings: frozen, strict, and resolved in the order preset, file, `--set`, flags."""

import os
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, ValidationError

from advcommon.errors import InputError, suggest

Format = Literal["jsonl", "csv", "tsv", "xlsx", "parquet"]
FORMAT_VERSION = 3
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v] * (v is not None))
]
"""A list of names, where one name may stand alone."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Training(Settings):
    epochs: int = Field(2, ge=1, description="Most passes over the training rows")
    learning_rate: float = Field(2e-4, gt=0, description="Peak learning rate")
    batch_size: int = Field(16, ge=1, description="Rows per optimiser step")
    patience: int = Field(2, ge=1, description="Stop after this many epochs with no better validation figure")
    optimizer: Literal["adamw", "rmsprop"] = Field("adamw", description="AdamW warms up, then decays; RMSProp does not")


class Attribution(Settings):
    top: float = Field(0.2, gt=0, le=1, description="Share of a text's words that become keys")
    both_texts: bool = Field(False, description="For pairs, attribute the premise as well as the hypothesis")
    settle: bool = Field(True, description="Stop spending steps or samples on a text once its top words are settled")
    steps: int | None = Field(None, ge=2, description="Most integration steps for IG; empty means 16, or 32 for pairs")
    samples: int = Field(2000, ge=8, description="Most perturbed copies for LIME")
    features: int | None = Field(None, ge=1, description="Words that LIME keeps in its fit; empty means all")


class Filter(Settings):
    model: str = Field("distilbert/distilroberta-base", description="Masked language model")
    fit: Literal["marginals", "finetune"] = Field(
        "marginals", description="One frozen trunk with a vocabulary bias per class, or fine-tuning with a class token"
    )
    training: Training = Training(learning_rate=5e-5, batch_size=32)


class Chat(Settings):
    key_variable: str | None = Field(None, description="The environment variable that holds the server's key")
    task: str | None = Field(None, description="A sentence that tells the model what the labels are about")
    votes: int = Field(5, ge=1, description="Answers per text, where the server gives no log-probabilities")
    answer_tokens: int = Field(16, ge=1, description="Most tokens per answer; a model that reasons first needs more")
    concurrency: int = Field(4, ge=1, le=256, description="Most requests in flight")
    timeout: float = Field(60, gt=0, description="Seconds to wait for one answer")
    retries: int = Field(4, ge=0, description="Further tries after a time-out, a 429 or a server's error")
    requests: int = Field(10_000, ge=0, description="Stop after this many requests; the same command carries on")
    tokens: int = Field(5_000_000, ge=0, description="Stop after this many tokens, in and out")


class Shared(Settings):
    """The settings that every command has."""

    data: Names = Field((), description="Input files; none means the bundled sample")
    out: str | None = Field(None, description="Output folder; `runs/<command>-<hash>` by default")
    format: Format = Field("jsonl", description="Format of output tables")
    seed: int = Field(0, ge=0, lt=2**31, description="Seed of every random choice")
    device: str = Field("auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$", description="auto, cpu, cuda, cuda:N or mps")
    precision: Literal["auto", "fp32", "bf16"] = Field(
        "auto", description="auto takes bf16 where it is native; else fp32, and int8 for rewriting on x86"
    )
    accelerate: bool = Field(
        True, description="Use our faster layers and int8; false runs torch and transformers as they come"
    )
    scheduler: str | None = Field(None, description="Address of a Dask scheduler")
    quiet: bool = Field(False, description="Print only warnings and errors")
    upload_text: bool = Field(False, description="Send tables and reports to a remote MLflow server too")
    id_column: str | None = Field(None, description="Column of row ids")
    text_column: str | None = Field(None, description="Column of texts")
    split_column: str | None = Field(None, description="Column that says train, dev or test")

    _typed: dict[str, Any] = PrivateAttr({})

    @property
    def typed(self) -> dict[str, Any]:
        """The flags and `--set` values that made these settings, without what presets and files add."""
        return self._typed

    @staticmethod
    def implied_by(version: int) -> dict[str, Any]:
        """Return the settings that a file of this format version means, though it had no names for them."""
        return {}


GroupColumns = Annotated[Names, Field(description="Columns whose values name subgroups")]


class Options(TypedDict, total=False):
    """Keyword arguments of every command's Python function. Each is the flag of the same name."""

    out: str | os.PathLike[str] | None
    config: str | os.PathLike[str] | Sequence[str] | None
    set: Mapping[str, Any] | Sequence[str] | None
    format: Format | None
    seed: int | None
    device: str | None
    scheduler: str | None
    quiet: bool | None
    id_column: str | None
    text_column: str | None
    split_column: str | None


Config = TypeVar("Config", bound=Shared)


def presets(package: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files(package) / "presets")).glob("*.yaml"))}


def locate(package: str, name: str) -> Path:
    """The preset or YAML file of this name."""
    known = presets(package)
    if name not in known and not Path(name).is_file():
        raise InputError(f"--config: '{name}' is neither a preset nor a file. {suggest(name, known)}")
    return known.get(name, Path(name))


def read_yaml(path: Path, kind: type[Shared] = Shared) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as plain YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content or {}, dict):
        raise InputError(f"{path} must hold settings as 'name: value' lines.")
    content = content or {}
    check_version(version := content.pop("format_version", FORMAT_VERSION), path)
    return _merge(kind.implied_by(version), content)


def check_version(version: object, source: object) -> None:
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade advtext."
        )


def resolve(kind: type[Config], package: str, options: Mapping[str, Any]) -> Config:
    """Merge the layers of settings. With no data in any of them, the `sample` preset goes underneath."""
    flags = {key: _plain(value) for key, value in options.items() if value is not None and value != ()}
    names = flags.pop("config", [])
    layers = [read_yaml(locate(package, name), kind) for name in ([names] if isinstance(names, str) else names)]
    typed = [*_assignments(flags.pop("set", {})), *flags.items()]
    layers += [_nest(key, value) for key, value in typed]
    if not any(layer.get("data") for layer in layers):
        layers.insert(0, read_yaml(presets(package)["sample"]))
    merged = kind().model_dump()
    for layer in layers:
        merged = _merge(merged, layer)
    try:
        config = kind.model_validate(merged)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            raise InputError(f"There is no setting '{name}'. {suggest(name, flatten(kind().model_dump()))}") from None
        raise InputError(f"Setting '{name}' cannot be {problem['input']!r}: {problem['msg']}.") from None
    config._typed = {
        key: value for key, value in flatten(dict([("config", names), *typed])).items() if value not in ([], {})
    }
    return config


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        nests = isinstance(value, Mapping) and value
        flat |= flatten(value, f"{prefix}{key}.") if nests else {f"{prefix}{key}": value}
    return flat


def split_assignment(text: str, flag: str, form: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{flag} '{text}' is not of the form {form}.")
    return key.strip(), value.strip()


def _assignments(given: Mapping[str, Any] | Iterable[str]) -> Iterable[tuple[str, Any]]:
    if isinstance(given, Mapping):
        yield from given.items()
        return
    for text in [given] if isinstance(given, str) else given:
        key, value = split_assignment(text, "--set", "key=value")
        try:
            # Scalars stay text for pydantic to convert: YAML alone would turn the label `no` into False.
            yield key, yaml.safe_load(value) if value[:1] in "[{" or value == "null" else value
        except yaml.YAMLError as error:
            raise InputError(f"--set {key}: '{value}' is not a valid YAML list or mapping.") from error


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _nest(key: str, value: Any) -> dict[str, Any]:
    head, dot, rest = key.partition(".")
    return {head: _nest(rest, value) if dot else value}


def _merge(base: dict[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge(base[key], value) if isinstance(value, Mapping) and isinstance(base.get(key), dict) else value
        for key, value in layer.items()
    }
