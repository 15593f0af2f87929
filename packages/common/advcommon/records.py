"""Records that several modules pass around."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
Text = str | tuple[str, str]
"""A classifier's input: one text, or a premise and a hypothesis."""
Span = tuple[int, int]
"""Start and end, in characters."""


@dataclass(frozen=True)
class Table:
    """Cells as the file holds them, with None for an empty one. `numbers` has each row's number in the file.

    In an `untyped` table, from CSV or TSV, every cell is text. `notes` say what was repaired or left out, and `roles`
    names the column that plays each role.
    """

    source: str
    digest: str
    columns: list[str]
    rows: list[Row]
    numbers: list[int]
    untyped: bool
    notes: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)

    def where(self, index: int) -> str:
        return f"{self.source}, row {self.numbers[index]}"


@dataclass(frozen=True)
class Result:
    """What a command made. `tables` holds its output tables by name, the main one first."""

    folder: Path
    summary: dict[str, Any]
    tables: "dict[str, pd.DataFrame]"
    run_id: str | None

    @property
    def table(self) -> "pd.DataFrame":
        return next(iter(self.tables.values()))

    @property
    def metrics(self) -> dict[str, float | None]:
        return self.summary["metrics"]

    @property
    def counts(self) -> dict[str, int]:
        return self.summary["counts"]
