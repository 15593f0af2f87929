"""Shard functions that Dask's workers can import."""

import os
from pathlib import Path


def squares(shard: list[int], log: str) -> list[int]:
    with Path(log).open("a") as file:
        file.write(f"{shard[0]}\n")
    return [item * item for item in shard]


def squares_but_die_once(shard: list[int], flag: str) -> list[int]:
    if shard[0] == 6 and not Path(flag).exists():
        Path(flag).touch()
        os._exit(1)
    return [item * item for item in shard]


def die(shard: list[int]) -> list[int]:
    os._exit(1)
