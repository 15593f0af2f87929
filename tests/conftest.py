import os

import pytest
from hypothesis import HealthCheck, settings
from support import ROOT

from random_models import random_model

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

SHARED_RUNS = {
    "maplag": {"augmented", "trained", "scored", "essays_explained", "audited", "studied", "essays.md"},
    "natadv": {"explained", "generated", "verified", "evaluated", "hardened", "test_natadv.py"}
    | {
        "classifiers.md",
        "README.md",
        "test_a_stored_config_repeats_its_run[2]",
        "test_a_stored_config_repeats_its_run[3]",
    },
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Send tests that share a slow run, or a file, to one worker."""
    for item in items:
        names = {*item.fixturenames, item.path.name, item.name, item.name.partition("[")[2].rstrip("]")}
        group = next((product for product, runs in SHARED_RUNS.items() if runs & names), item.path.name)
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """One cache and one MLflow database for the whole run, away from the developer's own."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("ADVCOMMON_CACHE", str(folder / "cache"))
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        patch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT / "tests"), str(folder)]))
        yield folder


@pytest.fixture
def cold(tmp_path, monkeypatch):
    monkeypatch.setenv("ADVCOMMON_CACHE", str(tmp_path / "cold"))


@pytest.fixture(scope="session")
def tiny_classifier(tmp_path_factory):
    labels = {0: "NEGATIVE", 1: "POSITIVE"}
    return random_model(tmp_path_factory.mktemp("classifier"), "roberta", "SequenceClassification", id2label=labels)


@pytest.fixture(scope="session")
def tiny_masked(tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("masked"), "roberta", "MaskedLM")


@pytest.fixture(scope="session")
def tiny_causal(tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("causal"), "gpt2", "CausalLM")


@pytest.fixture(scope="session")
def glove(tmp_path_factory):
    path = tmp_path_factory.mktemp("glove") / "vectors.txt"
    vectors = {"the": "1 0 0", "library": "0 1 0", "good": "0 0 1", "great": "0 0.1 1", "fine": "0.1 0 1"}
    path.write_text("".join(f"{word} {vector}\n" for word, vector in vectors.items()))
    return str(path)
