import pytest
from support import SHARED, needs_shared

from advcommon.tables.read import read_table
from maplag.config import Config as EssayConfig
from maplag.data.essays import load_essays
from natadv.config import Config
from natadv.data.datasets import load_dataset

pytestmark = needs_shared
ROWS = {
    "dynahate/dynahate.csv.gz": 41_125,
    "dynahate/official_columns_dev.csv": 3506,
    "anli/R*/dev.jsonl": 3198,
    "anli/R*/test.jsonl": 3200,
    "anli/r1_dev_hub_shape.json": 1000,
    "snli/train_sample.csv": 10_000,
    "snli/snli_1.0_dev.jsonl.gz": 10_000,
    "snli/snli_1.0_test_hard.jsonl.gz": 3261,
    "hatecheck/test_suite_cases.csv": 3728,
    "davidson/labeled_data.csv": 24_783,
    "hatexplain/train.csv": 14_286,
    "hatexplain/valid.csv": 1922,
    "hatexplain/test.csv": 1924,
    "sst2/train_sample.tsv": 6735,
    "sst2/dev.tsv": 872,
    "dynasent/yelp_dev.csv": 3600,
}


@pytest.mark.parametrize(("pattern", "rows"), ROWS.items())
def test_classification_sets_load_with_no_flag(pattern, rows):
    dataset = load_dataset(sorted((SHARED / "data").glob(pattern)), Config())
    assert len(dataset.examples) == rows
    assert 2 <= len({example.label for example in dataset.labelled}) <= 3
    assert pattern != "snli/snli_1.0_dev.jsonl.gz" or len(dataset.labelled) == rows - 158


@pytest.mark.parametrize(
    ("name", "rows"), [("training_set_rel3.tsv", 12_978), ("prompt3_excel_export.csv", 1726), ("valid_set.xlsx", 4218)]
)
def test_essay_sets_load_with_no_flag(name, rows):
    assert len(load_essays([SHARED / "data/asap" / name], EssayConfig(), scored="valid" not in name).essays) == rows


@pytest.mark.parametrize(
    ("name", "rows"),
    {
        "data/banking77/train.csv": 10_003,
        "data/banking77/test.csv": 3080,
        "data/dynasent/sst_dev_revalidated.csv": 1101,
        "data/ellipse/essays.csv": 900,
        "inputs/valid/label-in-text.csv": 4,
        "inputs/valid/row-like-a-header.csv": 4,
        "inputs/valid/wrapped-header.csv": 1,
        "inputs/exports/canvas.csv": 4,
        "inputs/exports/qualtrics.csv": 4,
    }.items(),
)
def test_other_tables_keep_their_rows(name, rows):
    assert len(read_table(SHARED / name).rows) == rows


@pytest.mark.parametrize(
    "name", ["letter.csv", "text-last.csv", "indented.tsv", "commas-in-paragraphs.csv", "one-column.csv"]
)
def test_line_breaks_in_an_essay_make_no_row(name):
    assert len(load_essays([SHARED / "inputs/valid" / name], EssayConfig(), scored=False).essays) == 2


def test_a_file_with_no_header_and_stray_quotes():
    dataset = load_dataset([SHARED / "data/sms/sms.tsv"], Config(text_column="2", label_column="1"))
    assert (len(dataset.labelled), {example.label for example in dataset.examples}) == (5574, {"ham", "spam"})


def test_folds_and_awkward_files():
    assert len(read_table(SHARED / "data/asap/folds.csv").rows) == 12_978
    essays = load_essays([SHARED / "inputs/spreadsheet.csv"], EssayConfig()).essays
    assert [essay.id for essay in essays] == [f"00{n}" for n in range(1, 7)]
    assert (min(essay.score for essay in essays), max(essay.score for essay in essays)) == (1, 3.5)
    assert len(read_table(SHARED / "inputs/unclosed-quote.tsv").rows) == 6
    assert len(load_dataset([SHARED / "inputs/pairs.jsonl"], Config()).labelled) == 4
