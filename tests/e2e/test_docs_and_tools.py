import re
import shlex
import shutil

import pytest
from click.testing import CliRunner
from support import ESSAYS, REVIEWS, ROOT

import grid
import maplag.cli
import natadv.cli
import settings_page
from advcommon.config import read_yaml
from advcommon.tables.read import read_table
from advcommon.tracking import mlflow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_and_examples_run_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for sample in (ESSAYS, REVIEWS, REVIEWS.with_name("candidates.csv")):
        shutil.copy(sample, tmp_path)
    text = page.read_text()
    assert [link for link in re.findall(r"\]\((?!http|#)([^)#]+)", text) if not (page.parent / link).exists()] == []
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, {"__name__": "example"})
        for program, *words in (
            shlex.split(line, comments=True) for line in code.splitlines() if re.match("(maplag|natadv) ", line)
        ):
            words += ["--set", "explain.steps=2"] * ([program, words[0]] == ["natadv", "explain"])  # for speed
            result = CliRunner().invoke(
                {"maplag": maplag.cli.main, "natadv": natadv.cli.main}[program], words, catch_exceptions=False
            )
            assert result.exit_code == 0, result.output


def test_the_settings_page_is_current():
    assert settings_page.PAGE.read_text() == settings_page.page()


def test_a_grid_runs_each_combination_as_a_nested_run(tmp_path):
    (file := tmp_path / "small.yaml").write_text(
        "vary: {gate: [0.1, 0.99]}\nsteps:\n  check:\n    command: natadv evaluate\n"
        "    options: {data: $data/reviews.csv, target: 'python:support:by_keywords', fail_under: $gate}\n"
    )
    grid.run_grid(file, REVIEWS.parent, tmp_path / "results.csv")
    assert [(row["gate"], row["count.passed"]) for row in read_table(tmp_path / "results.csv").rows] == [
        ("0.1", "1"),
        ("0.99", "0"),
    ]
    parent = mlflow.search_runs(experiment_names=["natadv"], filter_string="attributes.run_name = 'grid small'").run_id[
        0
    ]
    assert (
        len(mlflow.search_runs(experiment_names=["natadv"], filter_string=f"tags.mlflow.parentRunId = '{parent}'")) == 2
    )


def test_a_grid_hands_on_a_table_labelled_by_another_column(tmp_path):
    target, judge = "target: 'python:support:by_keywords'", "judge: 'python:support:by_pipeline'"
    judge += ", set: {judging.threshold: 0.5}"
    (file := tmp_path / "relabel.yaml").write_text(
        f"steps:\n  first: {{command: natadv verify, rows: candidates.predicted, options: {{{target}, {judge}}}}}\n"
        f"  second: {{command: natadv evaluate, options: {{data: $first_rows, {target}}}}}\n"
    )
    first, second = grid.run_grid(file, tmp_path, tmp_path / "results.csv")
    assert first["count.failures"] > 0 and (second["count.rows"], second["accuracy"]) == (32, 1)


def test_the_committed_grids_are_valid():
    grids = [grid.Grid.model_validate(read_yaml(path)) for path in (ROOT / "experiments").glob("*.yaml")]
    assert {step.command.split()[0] for each in grids for step in each.steps.values()} == {"maplag", "natadv"}
