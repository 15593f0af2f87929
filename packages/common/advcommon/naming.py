"""A run in words: its name in MLflow, and the lines at the top of its report."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from pathlib import PurePath
from typing import Any

from advcommon.config import Shared, flatten
from advcommon.models.references import ModelRef
from advcommon.records import Table

NAME_WIDTH, FOLDER_WIDTH = 40, 20
"""MLflow's table of runs shows about this much of a name, of which the folder's may take half."""
UNDER_TEST = ("target", "scorer", "baseline")


def typed_settings(config: Shared, ignored: Collection[str]) -> dict[str, str]:
    """Return what the user typed, as short text, with the data last."""
    typed = sorted(config.typed.items(), key=lambda item: item[0] == "data")
    return {key: _short(value) for key, value in typed if key not in ignored}


def run_name(folder: str, typed: Mapping[str, str], other: Mapping[str, str]) -> str:
    """Return the folder's name and the settings, led by those in which an `other` run differs."""
    folder = folder if len(folder) <= FOLDER_WIDTH else f"{folder[: FOLDER_WIDTH - 1]}…"
    keys = sorted(typed, key=lambda key: typed[key] == other.get(key))
    settings = [f"{key}={typed[key]}" for key in keys]
    if keys and len(settings[0]) > (room := NAME_WIDTH - len(folder) - 1):
        key, value, rival = keys[0].rpartition(".")[2], typed[keys[0]], other.get(keys[0], "")
        alike = next(
            (place for place, pair in enumerate(zip(value, rival + "\0", strict=False)) if len(set(pair)) > 1), 0
        )
        if len(key) + alike + 2 > room and alike > 3:
            value, alike = f"…{value[alike - 2 :]}", 3
        settings[0] = f"{key[: max(4, room - min(len(value), alike + 4) - 1)]}={value}"
    return " ".join([folder, *settings])[:200]


def about(
    config: Shared, used: Collection[str], inputs: Sequence[Table], models: Mapping[str, ModelRef]
) -> dict[str, str]:
    """Return the model, the data, the changed settings and the date, under headings for a reader."""
    given, usual = (flatten(each.model_dump(mode="json", include=set(used))) for each in (config, type(config)()))
    changed = [
        f"{re.sub('[._]', ' ', key)}: {_short(value, ', ') or 'none'}"
        for key, value in given.items()
        if value != usual.get(key) and key not in ("data", *UNDER_TEST)
    ]
    tested = [f"{'baseline: ' * (role == 'baseline')}{ref.name}" for role, ref in models.items() if role in UNDER_TEST]
    return {
        "Model": ", ".join(tested or dict.fromkeys(ref.name for ref in models.values())) or "none",
        "Data": ", ".join(f"{PurePath(table.source).name} ({len(table.rows):,} rows)" for table in inputs),
        "Changed": "; ".join(changed) or "no setting",
        "Date": date.today().isoformat(),
    }


def _short(value: Any, comma: str = ",") -> str:
    if isinstance(value, list | tuple):
        return comma.join(_short(item, "/") for item in value)
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "none"}[value]
    text = str(value)
    return text.partition("@")[0] if text.startswith("chat:") else PurePath(text).name or text
