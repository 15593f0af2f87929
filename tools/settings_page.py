"""Write docs/settings.md from the settings' own definitions."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel

import maplag.config
import natadv.config
from advcommon.config import Shared, Training

PAGE = Path(__file__).parents[1] / "docs/settings.md"
INTRODUCTION = """# Settings

Later layers win: presets and files (`--config`, repeatable), then `--set key=value`, then flags. A misspelt setting
is refused, with the nearest name. `null` empties a setting, and lists are written `[a, b]`. From Python, pass
`set={"probe.rows": 500}`.

```sh
natadv presets
natadv presets dynahate --copy mine.yaml
```

For shell completion, add `eval "$(_MAPLAG_COMPLETE=bash_source maplag)"` to your profile, and likewise with
`_NATADV_COMPLETE`; `zsh_source` and `fish_source` serve those shells.
"""


def rows(settings: BaseModel, names: Iterable[str], prefix: str = "") -> Iterator[str]:
    for name in names:
        value = getattr(settings, name)
        if isinstance(value, Training):
            defaults = ", ".join(f"{key} {each}" for key, each in value)
            yield f"| `{prefix}{name}.*` | {defaults} | See [training](#training) |"
        elif isinstance(value, BaseModel):
            yield from rows(value, type(value).model_fields, f"{prefix}{name}.")
        else:
            yield f"| `{prefix}{name}` | `{json.dumps(value)}` | {type(settings).model_fields[name].description} |"


def page() -> str:
    sections: dict[str, BaseModel] = {
        "Every command": Shared(),
        "maplag": maplag.config.Config(),
        "natadv": natadv.config.Config(),
        "Training": Training(),
    }
    parts = [INTRODUCTION]
    for title, settings in sections.items():
        names = [
            name for name in type(settings).model_fields if type(settings) is Shared or name not in Shared.model_fields
        ]
        parts.append(
            "\n".join([f"## {title}\n", "| Setting | Default | Meaning |", "|---|---|---|", *rows(settings, names), ""])
        )
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
