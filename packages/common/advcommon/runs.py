"""One run of a command: its folder, timings, figures and MLflow record."""

import json
import math
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from advcommon import chat, naming, outputs, progress
from advcommon.config import FORMAT_VERSION, Shared, flatten
from advcommon.errors import InputError
from advcommon.execution import cache, cluster, upkeep
from advcommon.models.references import ModelRef
from advcommon.records import Result, Row, Table
from advcommon.report.blocks import Block, NextStep
from advcommon.report.render import render
from advcommon.tables.write import write_table

NO_EFFECT_ON_RESULTS = {"out", "scheduler", "quiet", "upload_text"}


class Run:
    """What a pipeline reports to. Files written to `scratch` reach the output folder when the run succeeds."""

    result: Result

    def __init__(self, command: str, config: Shared, folder: Path, scratch: Path, about: Mapping[str, str]) -> None:
        self.command, self.config, self.folder, self.scratch, self.about = command, config, folder, scratch, about
        self.counts: dict[str, int] = {}
        self.metrics: dict[str, float] = {}
        self.curves: dict[str, Sequence[float]] = {}
        self.seconds: dict[str, float] = {}
        self.notes: list[str] = []
        self.tables: dict[str, pd.DataFrame] = {}
        self.finding = ""

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        with progress.stage(name, name not in self.seconds):
            yield
        self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - started

    def note(self, message: str, warn: bool = True) -> None:
        """Tell the user now, and again in the summary and the report. Notes stay on this machine."""
        self.notes.append(message)
        (progress.warn if warn else progress.say)(message)

    def table(self, name: str, rows: Sequence[Row], columns: Sequence[str] = (), suffix: str | None = None) -> None:
        rows = [{column: _finite(cell) for column, cell in row.items()} for row in rows]
        write_table(self.scratch / f"{name}.{suffix or self.config.format}", rows, columns)
        self.tables[name] = pd.DataFrame(rows, columns=None if rows else list(columns))

    def table_means(self, name: str, columns: Sequence[str]) -> dict[str, float]:
        return self.tables[name][list(columns)].astype(float).mean().to_dict()

    def child(self, params: Mapping[str, Any], metrics: Mapping[str, float]) -> None:
        """Record one cell of a sweep as a nested MLflow run. Its `params` must hold nothing from the data."""
        from advcommon.tracking import tracked

        with tracked(
            self.command.partition(" ")[0], " ".join(f"{k}={v}" for k, v in params.items() if v is not None)
        ) as log:
            log.params(params)
            log.metrics({key: _finite(value) for key, value in metrics.items()})

    def output(self, table: str = "") -> Path:
        """Return where a table will be, or with no name the folder, as short as a command typed here can have it."""
        path = self.folder / f"{table}.{self.config.format}" if table else self.folder
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path

    def command_line(self, verb: str, *arguments: object, **options: object) -> str:
        """Return a command of this package. An option that is `...` has the value that it had in this run."""
        if options.get("data") is ... or "replay" in options:  # the user's own file again, with its own columns
            options |= {
                name: ...
                for role in ("id", "text", "pair", "label", "prompt")
                if hasattr(self.config, name := f"{role}_column")
            }
        words = [self.command.partition(" ")[0], *verb.split(), *map(str, arguments)]
        for name, given in options.items():
            value = getattr(self.config, name) if given is ... else given
            values = [f"{key}={each}" for key, each in value.items()] if isinstance(value, Mapping) else value
            for each in values if isinstance(values, list | tuple) else [values] * (values is not None):
                words += [f"--{name.replace('_', '-')}", str(each)]
        return shlex.join(words)

    def report(self, finding: str, blocks: Sequence[Block], next_step: NextStep) -> None:
        self.finding = finding
        page = render(self.command, finding, self.about, self.notes, blocks, next_step)
        (self.scratch / "report.html").write_text(page, encoding="utf-8")


@contextmanager
def start(
    command: str,
    config: Shared,
    uses: Sequence[str],
    inputs: Sequence[Table],
    models: Mapping[str, ModelRef],
    notes: Sequence[str] = (),
) -> Iterator[Run]:
    """Open a run of `command` ("maplag augment"). `uses` names the settings that it reads beyond the shared ones."""
    from advcommon.tracking import tracked  # slow to import, and not needed to refuse bad input

    if config.scheduler and any(ref.is_chat for ref in models.values()):
        raise InputError("A chat model is asked from this process, within one budget. Leave --scheduler off.")
    used = {*Shared.model_fields, *uses} - NO_EFFECT_ON_RESULTS
    settings = config.model_dump(mode="json", include=used)
    provenance: dict[str, Any] = {
        "data_hash": cache.digest([table.digest for table in inputs]),
        "models": {role: f"{ref.name}@{ref.revision}" for role, ref in models.items()},
    }
    fingerprint = cache.digest(command, settings | {"data": None, "chat": _answering(settings.get("chat"))}, provenance)
    package, _, verb = command.partition(" ")
    folder = Path(config.out or f"runs/{verb.replace(' ', '-')}-{fingerprint[:10]}").expanduser().resolve()
    tags = {"command": command, "folder": str(folder), "folder_key": cache.digest(str(folder))}
    started = time.perf_counter()
    with (
        progress.quietly(config.quiet),
        upkeep.within_limit(),
        cache.lock(f"run {folder}"),
        tracked(package, folder.name, tags) as log,
    ):
        with (
            cache.attempt(cache.digest(fingerprint, str(folder))),
            outputs.staged(folder, fingerprint, [table.source for table in inputs]) as scratch,
        ):
            log.name_by(naming.typed_settings(config, NO_EFFECT_ON_RESULTS), tags)
            log.params(settings | provenance)
            log.inputs(inputs)
            run = Run(command, config, folder, scratch, naming.about(config, used, inputs, models))
            roles = {role: column for table in inputs[::-1] for role, column in table.roles.items()}
            progress.say("Columns: " + ", ".join(f"{role} '{column[:80]}'" for role, column in roles.items()))
            for note in notes:
                run.note(note)
            with cluster.connected(config.scheduler), chat.metered() as asked:
                yield run
            run.counts |= {f"chat.{name}": count for name, count in asked.items()}
            if asked:
                spent = f"Chat models took {asked['requests']:,} requests and {asked['tokens']:,} tokens"
                progress.say(f"{spent}; {asked['no_label']:,} texts got a refusal or no label.")
            run.seconds["total"] = time.perf_counter() - started
            summary: dict[str, Any] = _summary(run) | {"columns": roles} | provenance
            resolved = {"format_version": FORMAT_VERSION} | settings
            (scratch / "config.yaml").write_text(yaml.safe_dump(resolved, sort_keys=False), encoding="utf-8")
            (scratch / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
            made = sorted(path.name for path in scratch.iterdir())
        log.metrics(summary["metrics"] | flatten({"count": run.counts, "seconds": run.seconds}), run.curves)
        log.outputs([folder / name for name in made], summary, run.tables, config.upload_text)
        run.result = Result(folder, summary, run.tables, log.run_id)
        if not config.quiet:
            progress.announce(f"{run.finding}\nWrote {', '.join(made)} to {folder}\n{log.how_to_view()}")


def _answering(settings: Mapping[str, Any] | None) -> list[Any]:
    """Return the chat settings that affect answers. A run that stopped at its budget resumes under a larger one."""
    return [settings[name] for name in ("task", "votes", "answer_tokens")] if settings else []


def _summary(run: Run) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "command": run.command,
        "release": version("advtext"),
        "finding": run.finding,
        "notes": run.notes,
        "counts": {name: int(count) for name, count in run.counts.items()},
        "metrics": {name: _finite(float(value)) for name, value in run.metrics.items()},
        "seconds": {name: round(value, 2) for name, value in run.seconds.items()},
    }


def _finite(cell: Any) -> Any:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell
