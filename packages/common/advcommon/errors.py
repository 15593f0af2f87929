"""The errors that users are meant to see."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from advcommon.records import Result


class InputError(ValueError):
    """Bad input or usage. The message names the file, row or setting, and the fix; commands exit with status 2."""


class GateFailed(AssertionError):
    """A model missed the gate that it was asked to meet. `result` is the finished run; commands exit with status 1."""

    def __init__(self, result: "Result") -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"{self.result.summary['finding']} See {self.result.folder / 'report.html'}"


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence with the valid name nearest to `name`, or with the choices when none is near."""
    by_fold = {option.casefold(): option for option in valid}
    if near := get_close_matches(name.casefold(), by_fold, n=1):
        return f"Did you mean '{by_fold[near[0]]}'?"
    return f"Choose from: {listing(list(by_fold.values()), most=30)}."


def listing(items: Sequence[object], most: int = 10) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(str(item)[:80] for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"
