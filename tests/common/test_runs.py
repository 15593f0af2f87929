import json
import os
import re
import socket
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import ESSAYS, by_length

import maplag
from advcommon import InputError, corpora, runs
from advcommon.config import Shared
from advcommon.execution.cache import file_digest
from advcommon.tracking import Tracker, mlflow, tracked


def last_run():
    client = mlflow.MlflowClient()
    return client.search_runs([client.get_experiment_by_name("maplag").experiment_id], max_results=1)[0]


def test_a_run_logs_all_that_made_it_and_says_how_to_see_it(home, capsys):
    result = maplag.score(by_length, ESSAYS)
    run = mlflow.MlflowClient().get_run(result.run_id)
    assert run.info.status == "FINISHED"
    assert run.data.params["data_hash"] == result.summary["data_hash"]
    assert run.data.params["models.scorer"].startswith("python:support:by_length@")
    assert run.data.metrics["count.essays"] == 40 and "seconds.score" in run.data.metrics
    assert run.inputs.dataset_inputs[0].dataset.name == "essays.jsonl"
    logged = {artifact.path for artifact in mlflow.MlflowClient().list_artifacts(result.run_id)}
    assert logged == {"scores.jsonl", "summary.json", "config.yaml", "report.html", "samples"}
    assert capsys.readouterr().out.endswith(f"mlflow ui --backend-store-uri sqlite:///{home}/mlflow.db\n")
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"


@pytest.mark.parametrize("out", [None, "a-folder-with-a-rather-long-name"])
@pytest.mark.parametrize(
    ("key", "values"),
    [("seed", (5, 6)), ("network.training.learning_rate", (0.002, 0.003))],
)
def test_two_runs_show_what_differs_early_in_their_names(tmp_path, out, key, values):
    same = {"review_share": 0.25, "lower_flagged": False, "infill.fills": 3}
    results = [
        maplag.score(by_length, ESSAYS, set=same | {key: value}, out=out and tmp_path / str(value) / out, format="csv")
        for value in values
    ]
    for result, value in zip(results, values, strict=True):
        run = mlflow.MlflowClient().get_run(result.run_id)
        assert run.info.run_name.startswith(result.folder.name[:19]) and f"={value}" in run.info.run_name[:40]
        assert not re.search(r"[\[\]{}']|False|None", run.info.run_name)
        assert run.data.tags["mlflow.note.content"] == result.summary["finding"]


def test_off_a_terminal_each_stage_is_one_line(capsys):
    maplag.score(by_length, ESSAYS, seed=9)
    assert capsys.readouterr().err.splitlines()[1:] == ["Scoring..."]


def test_the_saved_config_repeats_the_run():
    first = maplag.score(by_length, ESSAYS, seed=3, format="csv")
    assert maplag.score(config=first.folder / "config.yaml").folder == first.folder


@pytest.mark.parametrize(("error", "status"), [(RuntimeError, "FAILED"), (KeyboardInterrupt, "KILLED")])
def test_a_broken_run_is_marked_and_leaves_nothing_that_looks_complete(tmp_path, error, status):
    with pytest.raises(error), runs.start("maplag score", Shared(out=str(tmp_path / "out")), (), [], {}) as run:
        run.table("scores", [{"id": "1"}])
        raise error
    assert last_run().info.status == status
    assert not (tmp_path / "out").exists()


def test_nothing_is_overwritten(tmp_path):
    out = maplag.score(by_length, ESSAYS, out=tmp_path / "out").folder
    before = {path: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(InputError, match="other data, models or settings"):
        maplag.score(by_length, ESSAYS, out=out, seed=1)
    assert before == {path: path.read_bytes() for path in out.iterdir()}
    (tmp_path / "mine.jsonl").write_bytes(ESSAYS.read_bytes())
    with pytest.raises(InputError, match="holds the input"):
        maplag.score(by_length, tmp_path / "mine.jsonl", out=tmp_path)
    with pytest.raises(InputError, match="other files"):
        maplag.score(by_length, ESSAYS, out=tmp_path)
    (out / "scores.jsonl").write_text("my notes")
    with pytest.raises(InputError, match="was edited"):
        maplag.score(by_length, ESSAYS, out=out)


def test_an_unreachable_server_costs_no_results(tmp_path, monkeypatch, capsys):
    with socket.socket() as ours:  # bound but not listening, so it refuses at once
        ours.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{ours.getsockname()[1]}")
        result = maplag.score(by_length, ESSAYS, out=tmp_path / "out")
    assert len(result.table) == 40 and "could not log" in capsys.readouterr().err
    assert (
        mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').absolute()}").get_run(result.run_id).info.status
        == "FINISHED"
    )


def test_a_run_names_its_columns(capsys):
    result = maplag.score(by_length, [{"ID": "1", "Full Text": "One."}])
    assert result.summary["columns"] == {"id": "ID", "text": "Full Text"}
    assert "text 'Full Text'" in capsys.readouterr().err


def test_names_that_mlflow_refuses_stay_distinct_and_its_experiment_variable_counts(monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "mine")
    names = ["a.да", "a.не", "a.好", "a.坏", "a:b", "a_b", "a?b", "x" * 300 + "1", "x" * 300 + "2"]
    with tracked("maplag", "names") as log:
        log.metrics(dict(zip(names, range(9), strict=True)))
    run = mlflow.MlflowClient().get_run(log.run_id)
    assert sorted(run.data.metrics.values()) == list(range(9)) and ":" not in "".join(run.data.metrics)
    assert mlflow.MlflowClient().get_experiment(run.info.experiment_id).name == "mine"


def test_a_store_that_fails_says_why_at_once(monkeypatch, capsys):
    def outdated(uri):
        raise mlflow.MlflowException("Run 'mlflow db upgrade postgresql://ann:secret@db/runs'.")

    def read_only(dir):
        raise PermissionError("Read-only file system")

    monkeypatch.setattr(mlflow, "MlflowClient", outdated)
    assert Tracker("maplag", "old", {}).run_id is None
    assert "mlflow db upgrade postgresql://db/runs" in capsys.readouterr().err
    monkeypatch.setattr("tempfile.TemporaryFile", read_only)
    assert Tracker("maplag", "locked", {}).run_id is None and "Read-only" in capsys.readouterr().err


def test_two_runs_at_once_share_a_new_database_and_cache(tmp_path):
    environment = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
    line = [Path(sys.executable).with_name("maplag"), "score", "python:support:by_length", "-q", "--seed"]
    both = [subprocess.Popen([*line, seed], cwd=tmp_path, env=environment) for seed in "12"]
    assert [process.wait() for process in both] == [0, 0]
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    found = client.search_runs([client.get_experiment_by_name("maplag").experiment_id])
    assert sorted((re.search(r"seed=\d", run.info.run_name)[0], run.info.status) for run in found) == [
        ("seed=1", "FINISHED"),
        ("seed=2", "FINISHED"),
    ]


@pytest.fixture
def served(tmp_path):
    (site := tmp_path / "site").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield site, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_fetch_checks_what_it_downloads(served, tmp_path, monkeypatch):
    site, url = served
    (file := site / "set.csv").write_text("text,label\na,b\n")
    blob = subprocess.check_output(["git", "hash-object", file], text=True).strip()
    (site / "tree/anli/R1").mkdir(parents=True)
    (site / "tree/anli/R1/dev.jsonl").write_text(json.dumps({"label": "e"}))
    corpora.shutil.make_archive(site / "anli", "zip", site / "tree")
    known = {
        "sha": corpora.Corpus(f"{url}/set.csv", "a.csv", sha256=file_digest(file)),
        "blob": corpora.Corpus(f"{url}/set.csv", "b.csv", git_blob=blob),
        "zip": corpora.Corpus(f"{url}/anli.zip", "anli"),
        "changed": corpora.Corpus(f"{url}/set.csv", "c.csv", sha256="0" * 64),
        "gone": corpora.Corpus(f"{url}/gone.csv", "d.csv"),
    }
    monkeypatch.setattr(corpora, "CORPORA", known)
    out = tmp_path / "data"
    assert ["checksum matches" in corpora.fetch(name, out) for name in ("sha", "blob", "zip")] == [True, True, False]
    for name, message in [("changed", "does not match its checksum"), ("gone", "404")]:
        with pytest.raises(InputError, match=message):
            corpora.fetch(name, out)
    assert sorted(path.name for path in out.iterdir()) == ["a.csv", "anli", "b.csv"]
    assert (out / "anli/R1/dev.jsonl").exists() and "Kaggle" in corpora.fetch("asap", out)
