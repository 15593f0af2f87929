import os
import subprocess
import sys
import time
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from support import ESSAYS, REVIEWS, command

import maplag.cli
import natadv.cli
from advcommon.tracking import mlflow


def every_command(group):
    for each in group.commands.values():
        yield from [each, *every_command(each)] if isinstance(each, click.Group) else [each]


@pytest.mark.parametrize("main", [maplag.cli.main, natadv.cli.main])
def test_help_has_an_example_and_imports_nothing_slow(main):
    assert all(f"{main.name} " in each.epilog for each in [main, *every_command(main)])
    check = (
        f"import sys, {main.name}.cli; print({{'torch', 'pandas', 'numpy', 'pydantic', 'mlflow'}} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
    assert "version 0." in command(main.name, "--version").stdout
    completion = command(main.name, env=os.environ | {f"_{main.name.upper()}_COMPLETE": "bash_source"})
    assert "complete" in completion.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["maplag", "augment", "--data", "absent.csv"], "absent.csv cannot be read"),
        (["maplag", "augment", "--ratio", "30"], "'ratio' cannot be 30"),
        (["maplag", "augment", "--data", REVIEWS], "Pass --score-column"),
        (["maplag", "train", "--data", ESSAYS, "--text-column", "esay"], "Did you mean 'essay'"),
        (["maplag", "score", "absent"], "no readable scorer.json"),
        (["natadv", "generate", "--data", REVIEWS], "--target"),
        (["natadv", "evaluate", "--target", "a", "--target", "b"], "--target is given more than once"),
        (["natadv", "review", "export", "--out", "a", "--out=b"], "--out is given more than once"),
        (["natadv", "harden", "--config", "dynahate", "--data", REVIEWS], "Pass --replay"),
        (["natadv", "explain", "--target", "python:support:by_keyword"], "Did you mean 'by_keywords'"),
    ],
)
def test_bad_input_exits_2_with_one_message(words, message):
    done = command(*words)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


def test_commands_that_need_no_neural_model_import_no_torch(verified):
    code = (
        "import sys, maplag, natadv;"
        "natadv.evaluate(target=lambda texts: ['positive' if 'good' in text else 'negative' for text in texts]);"
        "maplag.score(lambda texts: [len(text) for text in texts]);"
        f"book = natadv.review_export(rows := r'{verified.folder / 'candidates.jsonl'}').folder / 'review.xlsx';"
        "natadv.review_import(rows, workbooks=book); assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_fault_of_ours_exits_3(monkeypatch):
    monkeypatch.setattr("natadv.api.evaluate", lambda **_: 1 / 0)
    done = CliRunner().invoke(natadv.cli.main, ["evaluate"])
    assert done.exit_code == 3 and "ZeroDivisionError" in done.stderr


def test_a_preset_can_be_copied_but_not_over_a_file(tmp_path):
    assert "dynahate" in command("natadv", "presets").stdout
    assert [command("maplag", "presets", "paper", "--copy", tmp_path / "mine.yaml").returncode for _ in range(2)] == [
        0,
        2,
    ]


def test_a_killed_run_carries_on_to_the_same_file(tmp_path, tiny_classifier):
    words = ["natadv", "explain", "--attribution", "lime", "--target", tiny_classifier, "--out"]
    environment = os.environ | {"ADVCOMMON_CACHE": str(tmp_path / "cache")}
    process = subprocess.Popen(
        [Path(sys.executable).with_name("natadv"), *words[1:], tmp_path / "out"], env=environment
    )
    while len(finished := list(tmp_path.glob("cache/entries/lime/[0-9a-f]*"))) < 3 and process.poll() is None:
        time.sleep(0.02)
    process.kill()
    assert process.wait() == -9 and not (tmp_path / "out/summary.json").exists()
    written = [entry.stat().st_ino for entry in finished]  # a shard made again would be a new file
    assert command(*words, tmp_path / "out", env=environment).returncode == 0
    assert written == [entry.stat().st_ino for entry in finished]
    unbroken = natadv.explain(attribution="lime", target=tiny_classifier).folder
    assert (tmp_path / "out/attributions.jsonl").read_bytes() == (unbroken / "attributions.jsonl").read_bytes()
    statuses = mlflow.search_runs(
        experiment_names=["natadv"], filter_string=f"tags.folder = '{tmp_path / 'out'}'"
    ).status
    assert sorted(statuses) == ["FINISHED", "KILLED"]
