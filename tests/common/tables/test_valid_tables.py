"""A file that its own library reads back is read the same by us, whatever its cells look like."""

import csv
import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from advcommon import InputError
from advcommon.tables import columns
from advcommon.tables.read import read_table
from maplag.config import Config as EssayConfig
from maplag.data.essays import load_essays
from natadv.config import Config
from natadv.data.datasets import load_dataset

PIECES = [
    "\n",
    ",",
    ";",
    "\t",
    "|",
    '"',
    '""',
    " ",
    "2020",
    "3,5",
    "word",
    "id,text,score",
    "id\ttext",
    "label",
    "Mean",
]
CELLS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join).filter(str.strip)
NAMES = CELLS.map(lambda cell: f"q{cell}z")


@st.composite
def tables(draw):
    header = draw(st.permutations(["essay", *draw(st.lists(NAMES, max_size=3, unique=True))]))
    row = st.lists(CELLS, min_size=len(header), max_size=len(header))
    return header, draw(st.lists(row, min_size=1, max_size=6))


def by_csv(path, header, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([header, *rows])


def by_pandas(path, header, rows, **options):
    pd.DataFrame(rows, columns=header).to_csv(path, **options)


def is_rectangle(path, separator):
    with path.open(newline="", encoding="utf-8") as file:
        widths = {len(row) for row in csv.reader(file, delimiter=separator)}
    return len(widths) == 1 and widths != {1}


def by_openpyxl(path, header, rows):
    book = openpyxl.Workbook()
    for row in [header, *rows]:
        book.active.append(row)
    book.save(path)


@pytest.mark.parametrize(
    ("name", "write", "options"),
    [
        ("t.csv", by_csv, {}),
        ("t.tsv", by_csv, {"delimiter": "\t"}),
        ("t.csv", by_csv, {"delimiter": ";", "quoting": csv.QUOTE_ALL}),
        ("t.csv", by_pandas, {"index": False}),
        ("t.csv", by_pandas, {"sep": ";"}),
        ("t.xlsx", by_openpyxl, {}),
    ],
)
@settings(max_examples=150)
@given(table=tables())
def test_a_valid_table_reads_back_exactly(tmp_path, name, write, options, table):
    header, rows = table
    write(tmp_path / name, header, rows, **options)
    assume(name != "t.csv" or not all(is_rectangle(tmp_path / name, mark) for mark in ",;"))  # both readings are valid
    found = read_table(tmp_path / name)
    assert [column for column in found.columns if column != "column_1"] == header
    assert [[row[column] for column in header] for row in found.rows] == rows
    assert found.notes == []


def saved(tmp_path, content, name="data.csv"):
    (path := tmp_path / name).write_text(content)
    return [path]


@pytest.mark.parametrize(
    ("content", "scores"),
    [
        ('id,essay,score\n1,Short.,2\n2,"June 9, 1999\nYours, Kim",3\n', [2, 3]),
        ('score,essay\n2,Short.\n3,"Say no.\n1999, Leeds"\n', [2, 3]),
        ("Pupil,Essay,Kind,Score\nMark,One.,Review,2\nAl,Two.,Story,3\n", [2, 3]),
        ("id,response,score\n1,Average,1\n2,sum,0\n3,Total,0\n", [1, 0, 0]),
        ("response,score\nmean,1\nthe range,0\nmedian,0\nTotal,1\n", [1, 0, 0]),
        ("Exported,today,10:00\n\nid,essay,score\n1,One.,2\n", [2]),
        ("Details,,Marks\nid,essay,score\n1,One.,2\n", [2]),
        ("id,1.0,essay,1.0,score\n1,a,One.,b,2\n", [2]),
        ("id,essay,score,part\n7,One.,2,a\n7,One.,2,b\n8,Two.,3,a\n", [2, 3]),
        ("ResponseId,essay,score\nResponse ID,Why?,Score\nR_1,One.,2\n", [2]),
        ('essay,score\nWhy?,Sum\n"{""ImportId"":""QID1""}","{""ImportId"":""SC""}"\nOne.,2\n', [2]),
        ("id,essay,grade\n1,One.,2\n2,Two.,3\n", [2, 3]),
    ],
)
def test_essays_and_their_scores(tmp_path, content, scores):
    assert [essay.score for essay in load_essays(saved(tmp_path, content), EssayConfig()).essays] == scores


@pytest.mark.parametrize(
    ("load", "content", "message"),
    [
        (load_essays, "essay,grade,Overall\nOne.,8,2.5\nTwo.,9,3\n", "any of grade, Overall"),
        (load_essays, "answer,pupil_wrote,score\nB,It is the second one,1\n", "any of answer, pupil_wrote"),
        (load_dataset, "text,category,stars\na,toys,1\nb,toys,5\nc,food,5\n", "any of category, stars"),
        (load_dataset, "text,label\na,-1\nb,-1\n", "has no labels"),
        (load_dataset, "ham\tsee you at the gate\nspam\twin a prize\n", "no header, give positions"),
        (load_dataset, '{"text": "a", "label": ["x", "y"]}', "row 1 has 2 labels"),
    ],
)
def test_a_doubtful_column_is_refused(tmp_path, load, content, message):
    with pytest.raises(InputError, match=message):
        load(saved(tmp_path, content), EssayConfig() if load is load_essays else Config())


@pytest.mark.parametrize("header", ["", "label\ttext\n"])
def test_columns_by_position_keep_the_first_row_of_data(tmp_path, header):
    file = saved(tmp_path, f'{header}1\t"Hi" is all that he said\n2\twin a prize\n')
    dataset = load_dataset(file, Config(text_column="2", label_column="1"))
    assert [(e.text, e.label) for e in dataset.examples] == [('"Hi" is all that he said', "1"), ("win a prize", "2")]


def test_annotation_tools_exports():
    prodigy = [{"text": "a", "label": "x", "_task_hash": 1, "answer": word} for word in ("accept", "reject", "ignore")]
    doccano = [{"text": "a", "label": labels} for labels in (["x"], [], [])]
    for rows in (prodigy, doccano):
        assert [example.label for example in load_dataset([rows], Config()).examples] == ["x", None, None]


def test_parquet_class_labels_have_their_names(tmp_path):
    features = {"label": {"names": ["up", "down"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table({"text": [*"abc"], "label": [1, 0, -1]}, metadata=metadata), tmp_path / "t.parquet")
    assert columns.labels(read_table(tmp_path / "t.parquet"), "label") == ["down", "up", ""]


def test_a_sheet_with_fewer_usual_columns_is_not_dropped(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"essay": ["a"]}).to_excel(book, sheet_name="One", index=False)
        pd.DataFrame({"id": [1], "essay": ["b"], "score": [1]}).to_excel(book, sheet_name="Two", index=False)
    with pytest.raises(InputError, match="One, Two"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize(("name", "separator", "other"), [("t.tsv", "\t", ","), ("t.csv", ",", "\t")])
def test_the_files_name_decides_between_two_valid_readings(tmp_path, name, separator, other):
    header, row = ["essay", other.join(["q", "id", "text", "z"])], [f"a{other}b", other.join("cde")]
    by_csv(tmp_path / name, header, [row], delimiter=separator)
    assert read_table(tmp_path / name).rows == [dict(zip(header, row, strict=True))]
