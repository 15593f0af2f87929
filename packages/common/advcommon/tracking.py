"""MLflow. A store that cannot be reached costs the record of a run, never its results."""

import json
import logging
import os
import re
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import pandas as pd

from advcommon import progress
from advcommon.config import flatten
from advcommon.execution import cache
from advcommon.naming import run_name
from advcommon.records import Table

if not {"MLFLOW_DISABLE_TELEMETRY", "DO_NOT_TRACK"} & set(os.environ):
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")  # that line shows the password in a URL

import mlflow
from mlflow.entities import Dataset, DatasetInput, Metric, Param

LARGEST_ARTIFACT = 100 * 2**20
RECENT_RUNS, SAMPLE_ROWS = 10, 50
TEXT_FREE = ("format_version", "command", "release", "counts", "metrics", "seconds", "data_hash", "models")
"""The parts of a summary that a remote store gets. Notes and findings may name ids and groups."""
_parent: ContextVar[str | None] = ContextVar("parent", default=None)


class Tracker:
    """One MLflow run. Runs that start while it is open nest under it."""

    def __init__(self, experiment: str, name: str, tags: Mapping[str, str]) -> None:
        local = f"sqlite:///{Path('mlflow.db').absolute().as_posix()}"
        chosen = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else local
        self.run_id: str | None = None
        experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or experiment
        for self.uri in dict.fromkeys([chosen, local]):
            if self._try(lambda: self._start(experiment, name, tags)):
                break

    def _start(self, experiment: str, name: str, tags: Mapping[str, str]) -> None:
        database = Path(self.uri.removeprefix("sqlite:///").partition("?")[0]).absolute()
        if self.uri.startswith("sqlite:"):  # MLflow would retry a folder that it cannot write to for over a minute
            database.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=database.parent).close()
        with cache.lock(self.uri):  # two processes that create the database at once corrupt it
            self.client = mlflow.MlflowClient(self.uri)
            found = self.client.get_experiment_by_name(experiment)
            if found and found.lifecycle_stage != "active":
                self.client.restore_experiment(found.experiment_id)
            location = database.with_name("mlartifacts").as_uri() if self.uri.startswith("sqlite:") else None
            self.experiment_id = found.experiment_id if found else self.client.create_experiment(experiment, location)
        if "folder" in tags:  # the caller holds that folder's lock, so a run that still claims it was killed
            query = f"attributes.status = 'RUNNING' and tags.folder_key = '{tags['folder_key']}'"
            for stale in self.client.search_runs([self.experiment_id], query):
                self.client.set_terminated(stale.info.run_id, "KILLED")
        nesting = {"mlflow.parentRunId": parent} if (parent := _parent.get()) else {}
        info = self.client.create_run(self.experiment_id, tags={**tags, **nesting}, run_name=name).info
        self.run_id = info.run_id
        self.local = self.uri.startswith("sqlite:") and info.artifact_uri.startswith(("file:", "/"))

    def _try(self, action: Callable[[], object]) -> bool:
        logger = logging.getLogger("mlflow")  # it reports each table that it creates
        level = logger.level
        logger.setLevel(max(level, logging.WARNING))
        try:
            action()
        except Exception as error:  # MLflow passes on the errors of whichever store and driver it uses
            reason = _without_passwords(" ".join(str(error).split()))[:600] or type(error).__name__
            progress.warn(f"MLflow could not log to {self._shown_uri()}, and the run goes on: {reason}")
            return False
        finally:
            logger.setLevel(level)
        return True

    def _log(self, action: Callable[[], object]) -> None:
        if self.run_id:
            self._try(action)

    def _shown_uri(self) -> str:
        return _without_passwords(self.uri)

    def name_by(self, typed: Mapping[str, str], tags: Mapping[str, str]) -> None:
        """Name this run, and the recent one that is most like it, so that each leads with what sets it apart."""

        def rename() -> None:
            query = f"tags.command = '{tags['command']}' and tags.typed != ''"
            recent = self.client.search_runs([self.experiment_id], query, max_results=RECENT_RUNS)
            others = [(json.loads(run.data.tags["typed"]), run) for run in recent]
            unlike = [(len(typed.items() ^ other.items()), n) for n, (other, _) in enumerate(others) if other != typed]
            other, run = others[min(unlike)[1]] if unlike else ({}, None)
            self.client.set_tag(self.run_id, "typed", json.dumps({key: value[:200] for key, value in typed.items()}))
            self._rename(str(self.run_id), run_name(Path(tags["folder"]).name, typed, other))
            one_apart = len({key for key, _ in typed.items() ^ other.items()}) == 1
            if run and one_apart and run.info.run_name == run.data.tags.get("given_name"):  # not the user's own name
                self._rename(run.info.run_id, run_name(Path(run.data.tags["folder"]).name, other, typed))

        self._log(rename)

    def _rename(self, run_id: str, name: str) -> None:
        self.client.update_run(run_id, name=name)
        self.client.set_tag(run_id, "given_name", name)

    def params(self, values: Mapping[str, Any]) -> None:
        batch = [Param(_legal(key), str(value)[:6000]) for key, value in flatten(values).items()]
        self._log(lambda: self.client.log_batch(self.run_id, params=batch))

    def metrics(self, values: Mapping[str, float | None], curves: Mapping[str, Sequence[float]] = {}) -> None:
        now = int(time.time() * 1000)
        batch = [Metric(_legal(key), value, now, 0) for key, value in values.items() if value is not None]
        batch += [Metric(_legal(key), y, now, x) for key, curve in curves.items() for x, y in enumerate(curve, 1)]
        self._log(lambda: self.client.log_batch(self.run_id, metrics=batch))

    def inputs(self, tables: Sequence[Table]) -> None:
        sets = [Dataset(Path(table.source).name, table.digest[:32], "local", "{}") for table in tables]
        self._log(lambda: self.client.log_inputs(self.run_id, [DatasetInput(dataset, []) for dataset in sets]))

    def outputs(
        self, files: Sequence[Path], summary: Mapping[str, Any], tables: Mapping[str, pd.DataFrame], upload_text: bool
    ) -> None:
        """Log files and a sample of each table. Users' text stays on this machine unless `upload_text`."""

        def upload() -> None:
            with_text = self.local or upload_text
            if not with_text:
                self.client.log_dict(self.run_id, {key: summary[key] for key in TEXT_FREE}, "summary.json")
            else:  # MLflow renders a description as Markdown, and a finding may hold the user's words
                description = re.sub(r"[\\`*_<>\[\]]", r"\\\g<0>", summary["finding"])
                self.client.set_tag(self.run_id, "mlflow.note.content", description)
            for file in files:
                if file.name == "config.yaml" or (
                    with_text and file.is_file() and file.stat().st_size <= LARGEST_ARTIFACT
                ):
                    self.client.log_artifact(self.run_id, str(file))
            for name, table in tables.items():
                if with_text and len(table):
                    made = table[table["source_id"].notna()] if "edits" in table else table
                    sample = (made if len(made) else table).head(SAMPLE_ROWS)
                    self.client.log_table(self.run_id, sample.astype(str).astype(object), f"samples/{name}.json")

        self._log(upload)

    def end(self, status: str) -> None:
        self._log(lambda: self.client.set_terminated(self.run_id, status))

    def how_to_view(self) -> str:
        if not self.run_id:
            return "MLflow has no record of this run."
        if self.uri.startswith("http"):
            return f"See it at {self._shown_uri()}/#/experiments/{self.experiment_id}/runs/{self.run_id}"
        return f"See it with: mlflow ui --backend-store-uri {shlex.quote(self._shown_uri())}"


@contextmanager
def tracked(experiment: str, name: str, tags: Mapping[str, str] = {}) -> Iterator[Tracker]:
    tracker = Tracker(experiment, name, tags)
    token, status = _parent.set(tracker.run_id), "FAILED"
    try:
        yield tracker
        status = "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
        _parent.reset(token)
        tracker.end(status)


def _without_passwords(text: str) -> str:
    return re.sub(r"//[^/\s]+@", "//", text)


def _legal(name: str) -> str:
    """Return a name that MLflow takes on every system. A changed one ends in a hash, so that no two meet."""
    legal = re.sub(r"[^\w ./-]|\.(?=\.|/|$)|/(?=/|$)|^[./]", "_", name)
    return name if legal == name and len(name) <= 250 else f"{legal[:240]}-{cache.digest(name)[:6]}"
