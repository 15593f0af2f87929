import json
import re
import shlex
import shutil
import urllib.parse

import pytest
from playwright.sync_api import sync_playwright
from support import ESSAYS, by_length

import maplag
import maplag.cli
import natadv
import natadv.cli
from advcommon.report.blocks import Lines, NextStep, Passage, Passages, Piece
from advcommon.report.render import render
from advcommon.tracking import mlflow

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")


ANSWERS = {
    "augmented": lambda r: f"An edit changes {r.metrics['words_per_edit']:.1f} words",
    "trained": lambda r: f"On 8 held-out essays, the scorer agrees with people at a QWK of {r.table.test_qwk[0]:.3f}",
    "scored": lambda r: f"A person should read {r.table.review.sum()} ",
    "essays_explained": lambda r: f"length {r.table.features[0]['length']:+.2f}",
    "audited": lambda r: f"fails {r.counts['flags']} of" if r.counts["flags"] else "It passes all",
    "studied": lambda r: f"({r.table.rare_error_over_copies_low[0]:+z.3f} to",
    "explained": lambda r: f"of the {len(r.table)} labelled texts wrong",
    "generated": lambda r: r.tables["failures"].text[0],
    "verified": lambda r: f"{r.table.confirmed.sum()} of {len(r.table)} candidates",
    "evaluated": lambda r: f"Accuracy is {(r.table.label == r.table.predicted).mean():.1%} (",
    "hardened": lambda r: r.table.text[r.table.before != r.table.after].iloc[0],
}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@needs_chromium
@pytest.mark.parametrize("run", ANSWERS)
def test_a_report_answers_its_question_offline_and_fits_a_phone(browser, run, request):
    result, events = request.getfixturevalue(run), []
    page = browser.new_page(viewport={"width": 375, "height": 700})
    address = (result.folder / "report.html").as_uri()
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.on("request", lambda sent: events.append(sent.url))
    page.goto(address)
    assert events == [address]
    assert page.inner_text("h1") == result.summary["finding"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert ANSWERS[run](result) in page.inner_text("body")
    assert page.locator("dt").all_inner_texts() == ["Model", "Data", "Changed", "Date"]
    package, verb, *arguments = shlex.split(page.inner_text("section:last-of-type code"))
    {"maplag": maplag.cli, "natadv": natadv.cli}[package].main.commands[verb].make_context(verb, arguments)
    page.evaluate("document.querySelectorAll('code, dl, .passage').forEach(each => each.remove())")
    assert not re.search(r"`|[a-z]_[a-z]", prose := page.inner_text("body"))
    assert all(f"{term}: " in prose for term in ("QWK", "SMD", "RMSE") if term in prose)


@needs_chromium
def test_only_abuse_is_hidden_and_a_slice_leads_to_its_mistakes(browser):
    page = browser.new_page()
    for bad in ("negative", "toxic"):
        rows = [
            {"text": f"text {n}", "label": bad if n < 6 else "fine", "kind": "odd" if n < 6 else "usual"}
            for n in range(12)
        ]
        result = natadv.evaluate(
            rows, target=lambda texts, bad=bad: [{"fine": 0.9, bad: 0.1}] * len(texts), group_column="kind"
        )
        page.goto((result.folder / "report.html").as_uri())
        assert "weakest slice is kind odd" in page.inner_text("h1")
        page.get_by_role("link", name="odd").click()
        assert page.locator(":target .passage").count() == 6
        assert ("text 3" in page.inner_text("body")) == (bad == "negative")


@needs_chromium
def test_search_reads_across_an_edit_and_counts(browser, tmp_path):
    pieces = [Piece("We"), Piece(" tried to", "del"), Piece(" made an effort to", "ins"), Piece(" win.")]
    block = Passages("Essays", {"": [Passage("Essay a7", pieces), Passage("Essay b2", [Piece("No (edit).")])]})
    (file := tmp_path / "report.html").write_text(render("", "", {}, [], [block], NextStep("", "")))
    page = browser.new_page(color_scheme="dark")
    page.goto(file.as_uri())
    for words in ("we tried to win", "We made an effort to win", "B2", "(edit"):
        page.fill("input", words)
        assert page.inner_text("output") == "1 of 2 match" and page.evaluate("CSS.highlights.get('found').size")
    page.fill("input", "tried to made")
    assert page.inner_text("output") == "Nothing matches"
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 29)"


def test_a_flat_lines_axis_never_rises_above_it():
    page = render("", "", {}, [], [Lines("Flat", {"": {0: 1.0, 1: 1.0}}, "Share", "Agreement")], NextStep("", ""))
    assert max(map(float, re.findall(r">(\d\.\d\d)<", page))) == 1


def test_a_report_of_150_classes_stays_small():
    rows = [{"text": f"question {n} " + "about my card " * 8, "label": f"intent {n % 150}"} for n in range(6000)]
    result = natadv.evaluate(rows, target=lambda texts: [f"intent {int(text.split()[1]) * 7 % 150}" for text in texts])
    assert result.counts["wrong"] > 5000 and (result.folder / "report.html").stat().st_size < 2e6


@needs_chromium
def test_mlflows_compare_view_shows_two_runs(browser, mlflow_ui):
    runs = [maplag.score(by_length, ESSAYS, seed=seed).run_id for seed in (11, 12)]
    experiment = mlflow.MlflowClient().get_run(runs[0]).info.experiment_id
    query = urllib.parse.urlencode(
        {"runs": json.dumps(runs), "experiments": json.dumps([experiment])}, quote_via=urllib.parse.quote
    )
    page = browser.new_page()
    page.route(lambda url: not url.startswith(mlflow_ui), lambda route: route.abort())
    page.goto(f"{mlflow_ui}/#/compare-runs?{query}")
    page.get_by_text("seed=12").first.wait_for(timeout=60_000)
    assert "seed=11" in page.inner_text("body")


@pytest.mark.parametrize("upload", [False, True])
def test_a_server_gets_no_text_unless_asked(mlflow_ui, monkeypatch, upload):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_ui)
    result = maplag.score(by_length, ESSAYS, set={"upload_text": upload})
    logged = {artifact.path for artifact in mlflow.MlflowClient().list_artifacts(result.run_id)}
    assert logged == {"summary.json", "config.yaml"} | ({"scores.jsonl", "report.html", "samples"} if upload else set())
