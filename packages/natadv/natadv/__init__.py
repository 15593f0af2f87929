"""Find natural text that a classifier gets wrong, confirm each failure, and harden the classifier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from advcommon.errors import GateFailed, InputError

if TYPE_CHECKING:
    from natadv.api import evaluate, explain, generate, harden, review_export, review_import, verify

__all__ = [
    "GateFailed",
    "InputError",
    "evaluate",
    "explain",
    "generate",
    "harden",
    "review_export",
    "review_import",
    "verify",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `natadv --help` answers at once."""
    if name not in __all__:
        raise AttributeError(f"module 'natadv' has no attribute '{name}'")
    return getattr(import_module("natadv.api"), name)
