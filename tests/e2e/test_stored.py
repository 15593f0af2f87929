"""What each format version wrote, from the bundled samples, must open whole in every later release."""

import json
import shutil

import openpyxl
import pandas as pd
import pytest
from support import ESSAYS, JUNK, REVIEWS, ROOT

import maplag
import natadv
import natadv.config
from advcommon import InputError
from advcommon.config import FORMAT_VERSION, resolve
from maplag.config import Config
from maplag.data.essays import load_essays


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    shutil.unpack_archive(ROOT / f"tests/stored/format-{request.param}.zip", tmp_path)
    return tmp_path


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("kind", ["jsonl", "csv", "tsv", "xlsx", "parquet"])
def test_an_augmented_set_and_its_settings_open(stored, kind):
    essays = load_essays([stored / f"augment-{kind}/augmented.{kind}"], Config()).essays
    assert [essay.row for essay in essays] == lines(stored / "augment-jsonl/augmented.jsonl")
    assert [essay.source_id is not None for essay in essays] == [False] * 4 + [True] * 2
    assert resolve(Config, "maplag", {"config": stored / f"augment-{kind}/config.yaml"}).format == kind


@pytest.mark.parametrize("model", ["best", "bigru"])
def test_a_scorer_gives_the_scores_that_it_gave(stored, model):
    before = pd.DataFrame(lines(stored / f"{model}-scores/scores.jsonl"))
    now = maplag.score(stored / model, lines(ESSAYS)[:4]).table
    assert now.raw.tolist() == pytest.approx(before.raw.tolist(), abs=0.02)


@pytest.mark.parametrize("model", ["best", "bigru"])
def test_a_scorer_flags_junk(stored, model):
    result = maplag.score(stored / model, [{"id": number, "essay": text} for number, (text, _) in enumerate(JUNK)])
    knows_topic = "no record of its topic" not in str(result.summary["notes"])
    assert knows_topic or model == "bigru"
    for (_, flag), flags, prediction in zip(JUNK, result.table["flags"], result.table.prediction, strict=True):
        assert (flag in flags and prediction == 1) or (flag == "off topic" and not knows_topic)


def test_a_filled_in_workbook_imports_into_its_candidates(stored):
    before = pd.DataFrame(lines(stored / "verify/candidates.jsonl"))
    now = natadv.review_import(stored / "verify/candidates.jsonl", workbooks=stored / "review.xlsx").table
    assert now.human.tolist() == before.requested.tolist()
    assert now[["id", "text", "predicted", "judged"]].equals(before[["id", "text", "predicted", "judged"]])


def test_a_version_1_config_keeps_the_judges_that_it_had(tmp_path):
    for version, judges in [(1, ("words", "tuned")), (2, ())]:
        (tmp_path / "config.yaml").write_text(f"format_version: {version}\ndata: [a.csv]\njudging: {{floor: 0.98}}")
        judging = resolve(natadv.config.Config, "natadv", {"config": tmp_path / "config.yaml"}).judging
        assert (judging.text_judges, judging.floor) == (judges, 0.98)


def test_a_stored_config_repeats_its_run(stored):
    before = pd.DataFrame(lines(stored / "verify/candidates.jsonl"))
    now = natadv.verify(before[["id", "text"]], calibration=REVIEWS, config=stored / "verify/config.yaml").table
    judged = now.judged.notna() & before.judged.notna()  # the stored run's fluency limit came from other rows
    assert now.predicted.equals(before.predicted) and now.judged[judged].equals(before.judged[judged])
    assert judged.sum() >= 5 and before.confirmed.any() and now.confirmed[before.confirmed].all()


def test_a_later_version_of_each_format_is_refused(stored):
    later = FORMAT_VERSION + 1
    for file in (stored / "best/scorer.json", stored / "augment-csv/summary.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": later}))
    (stored / "config.yaml").write_text(f"format_version: {later}")
    book = openpyxl.load_workbook(stored / "review.xlsx")
    book.active["A2"] = f"v{later}-0"
    book.save(stored / "review.xlsx")
    for call in (
        lambda: maplag.score(stored / "best"),
        lambda: maplag.train(stored / "augment-csv/augmented.csv"),
        lambda: maplag.augment(config=stored / "config.yaml"),
        lambda: natadv.review_import(stored / "verify/candidates.jsonl", workbooks=stored / "review.xlsx"),
    ):
        with pytest.raises(InputError, match=f"format version {later}.*Upgrade"):
            call()


def test_a_pooled_scorer_of_two_traits_gives_the_scores_that_it_gave(tmp_path):
    shutil.unpack_archive(ROOT / "tests/stored/format-3.zip", tmp_path)
    before = pd.DataFrame(lines(tmp_path / "best-traits-scores/scores.jsonl"))
    now = maplag.score(tmp_path / "best-traits", lines(ESSAYS)[:4]).table
    for column in ("raw", "raw.style", "low", "high"):
        assert now[column].tolist() == pytest.approx(before[column].tolist(), abs=0.02)


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_config_keeps_its_rewriter_and_its_guards(tmp_path, version):
    shutil.unpack_archive(ROOT / f"tests/stored/format-{version}.zip", tmp_path)
    config = resolve(Config, "maplag", {"config": tmp_path / "augment-csv/config.yaml"})
    assert (config.rewriter, config.guards.level, config.sentences.share, config.pool) == ("synonym", False, 0.2, False)
