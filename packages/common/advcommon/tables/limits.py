"""How large an input may be."""

from typing import Any

from advcommon.errors import InputError

UNPACKED_BYTES = 256 * 2**20
ROWS = 1_000_000
CELLS = 20_000_000
TEXT_CHARACTERS = 100_000
NESTING = 32


def check_bytes(size: int, source: str) -> None:
    if size > UNPACKED_BYTES:
        raise InputError(f"{source} unpacks to over {UNPACKED_BYTES >> 20} MB. Split it, or drop unused columns.")


def check_shape(rows: int, columns: int, source: str) -> None:
    if rows > ROWS or rows * columns > CELLS:
        raise InputError(f"{source} has over {ROWS:,} rows or {CELLS:,} cells. Split it, or take a sample.")


def too_deep(value: Any, depth: int = 1) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return depth >= NESTING or any(too_deep(child, depth + 1) for child in children)
