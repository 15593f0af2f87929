"""Nothing from the user's rows reaches a tracking server."""

import json
import os
import re
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
from support import ESSAYS, REVIEWS, by_keywords, by_length

import maplag
import natadv

MARK = "zebra"


@pytest.fixture
def overheard(mlflow_ui):
    """Yield the address of a relay to the real server, and every request that passes through it."""
    requests = []

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(self.path.encode() + body)
            kind = {"Content-Type": self.headers.get("Content-Type", "application/octet-stream")}
            request = urllib.request.Request(mlflow_ui + self.path, body or None, kind, method=self.command)
            try:
                response = urllib.request.urlopen(request)
            except urllib.error.HTTPError as error:
                response = error
            self.send_response(response.status)
            self.end_headers()
            self.wfile.write(response.read())

        do_GET = do_POST = do_PUT = do_PATCH = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_no_command_sends_an_id_a_text_or_a_group(overheard, monkeypatch, tmp_path, glove, tiny_classifier):
    address, requests = overheard
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{address}")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "remote")
    essays = [
        {"id": f"{MARK}{n}@school.example", "essay": f"{MARK} {row['essay']}", "score": row["score"]}
        | {"school": f"{MARK}{n % 2}", "prompt": f"{MARK} garden"}
        for n, row in enumerate(map(json.loads, ESSAYS.read_text().splitlines()))
    ]
    reviews = pd.read_csv(REVIEWS).assign(id=lambda t: MARK + t.id, text=lambda t: t.text + f" {MARK}", shop=MARK)
    network = {"network.glove": glove, "network.training.epochs": 1}
    task = {"target": by_keywords, "config": "sample"}
    odd = [essays[0] | {"id": f"{MARK}-{n}", "essay": f"{MARK}{n}"} for n in range(2)]
    unfair = {"group_column": "school", "set": {"audit.essays": 0}}
    favoured = {row["essay"]: row["score"] + n % 2 for n, row in enumerate(essays)}
    results = [
        maplag.augment(odd, size=1),
        maplag.train(essays, model="bigru", set=network),
        maplag.score(by_length, essays),
        maplag.audit(lambda texts: [favoured[text] for text in texts], essays, **unfair),
        maplag.study(essays, set=network | {"study.settings": [], "study.models": ["bigru"]}),
        natadv.explain(reviews[:3], **task),
        natadv.evaluate(reviews, group_column="shop", **task),
        natadv.generate(reviews, method="textfooler", count=2, judge="words", **task),
        verified := natadv.verify([{"id": MARK, "text": f"No good, {MARK}."}], calibration=reviews[:9], **task),
        exported := natadv.review_export(verified.table),
        natadv.review_import(verified.table, workbooks=exported.folder / "review.xlsx"),
        natadv.harden(reviews[:4], replay=reviews, target=tiny_classifier),
    ]
    assert MARK in str(results[0].summary["notes"]) and MARK in results[3].summary["finding"]
    sent = b"\n".join(requests).decode()
    assert all(f"{result.run_id}/artifacts/summary.json" in sent for result in results)
    assert re.findall(f".{{0,60}}{MARK}.{{0,60}}", sent) == []


def test_a_password_in_the_address_is_never_printed_even_on_a_windows_console(overheard, tmp_path):
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": f"http://ann:hunter2@{overheard[0]}",
        "PYTHONIOENCODING": "cp1252",
    }
    environment.pop("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", None)
    line = [Path(sys.executable).with_name("maplag"), "score", "python:support:by_length", "--out", tmp_path / "好"]
    done = subprocess.run(line, env=environment, capture_output=True, check=True)
    assert b"See it at http://127.0.0.1" in done.stdout and b"hunter2" not in done.stdout + done.stderr
