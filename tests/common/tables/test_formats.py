import csv
import gzip
import json
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from advcommon import InputError
from advcommon.tables import columns, limits
from advcommon.tables.read import nested, read_table
from advcommon.tables.write import write_table

FORMATS = ["jsonl", "csv", "tsv", "xlsx", "parquet"]
CLEAN = [
    {"id": "001", "text": "It’s “fine”, at the café", "score": "2"},
    {"id": "002", "text": "NA", "score": "3"},
    {"id": "003", "text": "null; or not", "score": "1"},
]
TSV = "id\ttext\tscore\n" + "".join("\t".join(row.values()) + "\n" for row in CLEAN)
LOOKALIKES = [
    "NA",
    "null",
    "007",
    "=1+1",
    "@CAPS1 said",
    "<script>x</script>",
    "-5",
    "'=quoted",
    "+1",
    "http://a.b",
    "1e5",
]


def read(tmp_path, content, name="data.csv"):
    (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_encodings_line_ends_and_gzip_give_the_same_rows(tmp_path, encoding, ending, pack):
    assert read(tmp_path, pack(TSV.replace("\n", ending).encode(encoding))).rows == CLEAN


def test_a_stray_windows_byte_costs_no_curly_quote(tmp_path):
    assert read(tmp_path, b"id\ttext\n1\t\x93a\x94\x9d\n").rows == [{"id": "1", "text": "“a”\x9d"}]


def test_a_spreadsheet_export_with_title_empty_rows_and_decimal_commas(tmp_path):
    table = read(tmp_path, "Autumn task;;\n;;\nID;Essay ;Score\n01;One, two.;3,5\n;;\n02;Three.;1,0\n;;\n")
    assert columns.texts(table, columns.find(table, "id")) == ["01", "02"]
    assert columns.texts(table, columns.find(table, "text")) == ["One, two.", "Three."]
    assert columns.numbers(table, columns.find(table, "score")) == [3.5, 1.0]
    assert table.numbers == [4, 6]


@pytest.mark.parametrize("mark", ["\t", ","])
@pytest.mark.parametrize(("later", "expected"), [('"Third."', "Third."), ("Third.", "Third.")])
def test_an_unclosed_quote_is_repaired_and_named(tmp_path, mark, later, expected):
    lines = [
        ["id", "text", "score"],
        ["1", '"First."', "1"],
        ["2", '"Second, unclosed', "2"],
        ["3", later, "3"],
        ["4", "Last.", "1"],
    ]
    table = read(tmp_path, "".join(mark.join(line) + "\n" for line in lines))
    assert [row["text"] for row in table.rows] == ["First.", '"Second, unclosed', expected, "Last."]
    assert "(rows 3)" in table.notes[0]


def test_an_unclosed_quote_is_refused_where_lines_are_not_rows(tmp_path):
    with pytest.raises(InputError, match="row 4 has a quote that does not close"):
        read(tmp_path, 'id,text,score\n1,"Two\nlines",1\n2,"Unclosed,2\n3,"Fine.",3\n')


def test_a_quoted_line_break_stays_in_its_cell(tmp_path):
    table = read(tmp_path, 'text,label\n"Well, yes\nand no",good\nfine,good\npoor,bad\nnice,good\n')
    assert [row["text"] for row in table.rows] == ["Well, yes\nand no", "fine", "poor", "nice"]


def test_a_space_after_each_separator_belongs_to_no_cell_and_a_stray_nul_is_text(tmp_path):
    table = read(tmp_path, 'id, text, score\n1, One.\0, 2\n2, "Two, three.", 3\n')
    assert [row["text"] for row in table.rows] == ["One.\0", "Two, three."]
    with pytest.raises(InputError, match="UTF-16"):
        read(tmp_path, TSV.encode("utf-16-le"))


def test_one_column_of_texts_keeps_its_commas(tmp_path):
    assert read(tmp_path, 'text\nWell, yes\n"No, never"\n').rows == [{"text": "Well, yes"}, {"text": "No, never"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text,score\n1,one, two,3\n", "row 2 has 4 cells"),
        ("id,text,score\n1,broken\nline,3\n", "row 3 has 2 cells"),
        ("id,text,text\n1,a,b\n", "two columns named 'text'"),
        ("id,text\n", "no rows"),
        ("", "no rows"),
        ('{"text": "a"}\n{"text": \n', "not valid JSON"),
        ('["a", "b"]', "row 1 is not an object"),
        (b"\x1f\x8b\x08broken", "cannot be read"),
        (b"PK\x03\x04broken", "cannot be read"),
        (b"PAR1broken", "cannot be read"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(CLEAN, indent=2),
        json.dumps({"version": 1, "data": CLEAN}),
        "\n\n".join(map(json.dumps, CLEAN)),
        pd.DataFrame(CLEAN).to_json(),
        json.dumps(pd.DataFrame(CLEAN).to_dict("list")),
    ],
)
def test_every_usual_json_layout(tmp_path, content):
    assert read(tmp_path, content, "data.json").rows == CLEAN


def test_rows_from_python():
    assert read_table(CLEAN).rows == read_table(pd.DataFrame(CLEAN)).rows == CLEAN
    assert read_table(pd.DataFrame(CLEAN).set_index("id")).rows == CLEAN
    assert read_table(pd.DataFrame({"text": ["a", "b"], "score": [1, None]})).rows[1] == {"text": "b", "score": None}


def test_a_workbook_finds_its_table_and_asks_when_there_are_two(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for title in ("Spring", "Autumn"):
        sheet = book.create_sheet(title)
        for row in [["Marks"], [], ["ID", "Essay", "Score"], [7, title, 2.5]]:
            sheet.append(row)
        book.save(tmp_path / f"{title}.xlsx")
    assert read_table(tmp_path / "Spring.xlsx").rows == [{"ID": 7, "Essay": "Spring", "Score": 2.5}]
    assert read_table(f"{tmp_path}/Autumn.xlsx#Autumn").rows[0]["Essay"] == "Autumn"
    with pytest.raises(InputError, match="Spring, Autumn"):
        read_table(tmp_path / "Autumn.xlsx")


@pytest.mark.parametrize("suffix", FORMATS)
@given(
    texts=st.lists(
        st.text(st.characters(codec="utf-8"), min_size=1) | st.sampled_from(LOOKALIKES), min_size=1, max_size=6
    )
)
def test_write_then_read_is_the_identity(tmp_path, suffix, texts):
    rows = [{"id": f"00{at}", "text": text, "score": at / 2, "keys": [text]} for at, text in enumerate(texts)]
    write_table(path := tmp_path / f"table.{suffix}", rows)
    table = read_table(path)
    assert columns.texts(table, "id") == [row["id"] for row in rows]
    assert columns.texts(table, "text") == texts
    assert columns.numbers(table, "score") == [row["score"] for row in rows]
    assert nested(table, "keys") == [[text] for text in texts]


def test_no_cell_becomes_a_formula(tmp_path):
    for suffix in ("xlsx", "csv"):
        write_table(tmp_path / f"t.{suffix}", [{"text": text} for text in LOOKALIKES])
    cells = [row[0] for row in openpyxl.load_workbook(tmp_path / "t.xlsx").active.iter_rows(min_row=2)]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [
        (text, "s", None) for text in LOOKALIKES
    ]
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        assert not [row for row in csv.reader(file) if row[0][0] in "=+-@"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_full_disk_is_an_os_error(tmp_path, suffix):
    (path := tmp_path / f"t.{suffix}").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        write_table(path, CLEAN)


def test_an_apostrophe_in_someone_elses_file_stays(tmp_path):
    assert read(tmp_path, "id,text\n1,'@PERSON1 left'\n").rows[0]["text"] == "'@PERSON1 left'"


def test_columns_become_numbers_only_when_nothing_is_lost(tmp_path):
    table = read(tmp_path, "text,a,b,c\nx,1,007,1.10\ny,2.5,8,2\n")
    assert [columns.typed(table, name) for name in "abc"] == [[1, 2.5], ["007", "8"], ["1.10", "2"]]
    assert columns.typed(read_table([{"a": "1"}, {"a": ""}, {"a": "2"}]), "a") == ["1", "2"]


@pytest.mark.parametrize(
    ("cell", "message"), [("1,234", "thousands or decimals"), ("good", "row 2: score 'good' is not a number")]
)
def test_a_doubtful_number_is_refused(tmp_path, cell, message):
    with pytest.raises(InputError, match=message):
        columns.numbers(read(tmp_path, f"text\tscore\na\t{cell}\n"), "score")


def test_a_misspelt_column_gets_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'score'"):
        columns.find(read_table(CLEAN), "score", "scroe")


def test_input_over_each_limit_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="row 2 has a text of over 100,000"):
        read(tmp_path, "id,text\n1," + "a" * 100_001)
    for depth in (40, 100_000):
        with pytest.raises(InputError, match="32 levels"):
            read(tmp_path, '{"text": "a", "more": ' + "[" * depth + "]" * depth + "}")
    monkeypatch.setattr(limits, "ROWS", 2)
    for suffix in FORMATS:
        write_table(tmp_path / f"t.{suffix}", CLEAN)
        with pytest.raises(InputError, match="over 2 rows"):
            read_table(tmp_path / f"t.{suffix}")
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 5000)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sheet.xml", "a" * 6000)
    for content in (gzip.compress(b"a" * 6000), (tmp_path / "big.xlsx").read_bytes()):
        with pytest.raises(InputError, match="unpacks to over"):
            read(tmp_path, content)
