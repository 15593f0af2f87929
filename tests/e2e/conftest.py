"""One run of each command with real pretrained weights, shared by the tests that look at it."""

import os

import pandas as pd
import pytest
from support import REVIEWS, SENTIMENT, serving

import maplag
import natadv


@pytest.fixture(scope="session")
def augmented():
    return maplag.augment()


@pytest.fixture(scope="session")
def trained():
    return maplag.train()


@pytest.fixture(scope="session")
def scored(trained):
    return maplag.score(trained.folder)


@pytest.fixture(scope="session")
def essays_explained(trained):
    return maplag.explain(trained.folder)


@pytest.fixture(scope="session")
def audited(trained):
    return maplag.audit(trained.folder, set={"audit.essays": 3})


@pytest.fixture(scope="session")
def studied(glove):
    return maplag.study(
        set={
            "study.models": ["best", "bigru"],
            "network.glove": glove,
            "network.training.epochs": 2,
            "study.seeds": [0, 1],
        }
    )


@pytest.fixture(scope="session")
def explained():
    return natadv.explain(pd.read_csv(REVIEWS)[::4], target=SENTIMENT)


@pytest.fixture(scope="session")
def generated():
    return natadv.generate()


@pytest.fixture(scope="session")
def verified():
    return natadv.verify()


@pytest.fixture(scope="session")
def evaluated():
    return natadv.evaluate()


@pytest.fixture(scope="session")
def hardened(verified):
    return natadv.harden(
        verified.folder / "failures.jsonl",
        replay=REVIEWS,
        test=REVIEWS,
        config="sample",
        set={"hardening.layers": 2, "hardening.training.learning_rate": 1e-4, "hardening.keep_worse": True},
    )


@pytest.fixture(scope="session")
def mlflow_ui(home):
    """`mlflow ui` with no store named, started where the runs were made."""
    environment = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
    environment |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with serving("mlflow", "ui", "--workers", "1", cwd=home, env=environment) as address:
        yield address
