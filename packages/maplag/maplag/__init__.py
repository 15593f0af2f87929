"""Rewrite phrases in scored essays without changing their quality; train, attack and audit essay scorers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from advcommon import InputError

if TYPE_CHECKING:
    from maplag.api import audit, augment, explain, score, study, train
    from maplag.estimator import EssayScorer

__all__ = ["EssayScorer", "InputError", "audit", "augment", "explain", "score", "study", "train"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `maplag --help` answers at once."""
    if name not in __all__:
        raise AttributeError(f"module 'maplag' has no attribute '{name}'")
    return getattr(import_module("maplag.estimator" if name == "EssayScorer" else "maplag.api"), name)
