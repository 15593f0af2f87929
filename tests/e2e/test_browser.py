import json
import shutil
import urllib.parse

import pytest
from playwright.sync_api import sync_playwright
from support import ESSAYS, by_length

import maplag
from advcommon.tracking import mlflow

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@needs_chromium
@pytest.mark.parametrize(
    "run", ["augmented", "trained", "audited", "studied", "explained", "generated", "evaluated", "hardened"]
)
def test_a_report_opens_offline_and_fits_a_phone(browser, run, request):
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


@needs_chromium
def test_failures_are_hidden_until_clicked_and_can_be_searched(browser, verified):
    page, text = browser.new_page(), verified.tables["failures"].text[0]
    page.goto((verified.folder / "report.html").as_uri())
    assert text not in page.inner_text("body")
    page.fill("input", text)
    failures = page.locator("section", has_text="Confirmed failures, by pattern")
    failures.locator("summary:visible").click()
    assert text in page.inner_text("body") and failures.locator("summary:visible").count() == 1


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
