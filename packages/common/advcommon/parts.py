"""Interchangeable parts: generators, judges, fillers and scorers. Each kind has one table from name to class."""

import pkgutil
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, Generic, TypeVar

from advcommon.errors import InputError, suggest

Part = TypeVar("Part")


class Registry(Generic[Part]):
    """An entry is a class, or its `module:Class` path, so that listing the names imports nothing slow."""

    def __init__(self, setting: str, entries: dict[str, str | type[Part]]) -> None:
        self.setting, self.entries = setting, entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __getitem__(self, name: str) -> type[Part]:
        if name not in self.entries:
            raise InputError(f"{self.setting} cannot be '{name}'. {suggest(name, self.entries)}")
        entry = self.entries[name]
        return pkgutil.resolve_name(entry) if isinstance(entry, str) else entry


def models_of(part: Any, role: str = "") -> dict[str, Any]:
    """Return every model among a part's fields, tuples and inner parts, under the name of its field."""
    from advcommon.models.references import ModelRef

    if isinstance(part, ModelRef):
        return {role: part}
    if isinstance(part, tuple):
        inner = [(f"{role}_{number}", item) for number, item in enumerate(part, 1)]
    else:
        names = [field.name for field in fields(part)] if is_dataclass(part) else []
        inner = [(f"{role}.{name}" if role else name, getattr(part, name)) for name in names]
    return {path: ref for name, item in inner for path, ref in models_of(item, name).items()}
