import pytest

from natadv.config import Config
from natadv.data.datasets import load_dataset
from natadv.data.overlap import copies, near_duplicates
from natadv.data.splits import partition
from natadv.data.task import harmless_label, reversed_labels


def test_unlabelled_pairs_are_left_out_counted_and_named():
    labels = ["Entailment", "contradiction", "-", "CONTRADICTION", -1, None]
    dataset = load_dataset(
        [[{"premise": "A cat naps.", "hypothesis": f"h{at}", "label": x} for at, x in enumerate(labels)]], Config()
    )
    assert [example.label for example in dataset.labelled] == ["Entailment", "contradiction", "contradiction"]
    assert dataset.texts[0] == ("A cat naps.", "h0")
    assert "3 of 6 rows" in dataset.notes[0] and "rows 3, 5, 6" in dataset.notes[0]


@pytest.mark.parametrize("labels", [["-1", "1"], ["-1", "0", "1"], ["none", "some"]])
def test_signed_labels_are_labels(labels):
    rows = [{"text": "a", "label": label} for label in labels]
    assert [example.label for example in load_dataset([rows], Config()).examples] == labels


def test_a_context_column_is_not_the_text_unless_there_are_pairs():
    assert load_dataset([[{"context": "no", "text": "yes", "label": "a"}]], Config()).texts == ["yes"]


def test_anli_in_its_official_layout(tmp_path):
    for name in ("R1/train", "R3/train", "R3/test"):
        (file := tmp_path / f"{name}.jsonl").parent.mkdir(exist_ok=True)
        file.write_text(f'{{"uid": "{name}", "context": "p", "hypothesis": "h", "label": "e"}}')
    found = load_dataset([str(tmp_path)], Config(files="R[123]/*.jsonl")).examples
    assert [(e.id, e.round, e.split, e.label) for e in found[1:]] == [
        ("R3/test", "3", "test", "entailment"),
        ("R3/train", "3", None, "entailment"),
    ]


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        (["train", "my_dev", "test"], [None, "dev", "test"]),
        (["devices", "Validation"], [None, "dev"]),
        (["dev", "test"], [None, "test"]),
        (["test"], [None]),
    ],
)
def test_file_names_give_splits_where_rows_are_left_to_train_on(tmp_path, names, splits):
    for name in names:
        (tmp_path / f"{name}.csv").write_text(f"text,label\n{name},a\n")
    found = load_dataset([tmp_path / f"{name}.csv" for name in names], Config())
    assert [example.split for example in found.examples] == splits


def test_a_partition_keeps_a_premise_in_one_part():
    rows = [{"premise": f"p{at // 3}", "hypothesis": f"h{at}", "label": "neutral"} for at in range(300)]
    parts = vars(partition(load_dataset([rows], Config()).examples, 0)).values()
    assert sum(map(len, parts)) == 300 and all(parts)
    assert sum(len({example.text[0] for example in part}) for part in parts) == 100


def test_reversed_labels_and_the_harmless_one():
    nli = ("Neutral", "Entailment", "Contradiction")
    assert [reversed_labels(x, nli, True) for x in nli] == [["Contradiction"], ["Contradiction"], ["Entailment"]]
    assert reversed_labels("Neutral", nli, False) == ["Entailment", "Contradiction"]
    assert reversed_labels("b", ("a", "b", "c"), True) == ["a", "c"]
    assert [
        harmless_label(labels, Config().harmless_label) for labels in [("hateful", "non-hateful"), ("good", "bad")]
    ] == [
        "non-hateful",
        None,
    ]


def test_copies_and_near_duplicates():
    long = "the soup at this place was hot fresh and full of flavour"
    assert copies([long.upper() + "!", long + " today", "the soup was cold"], [long], 0.85) == [
        True,
        True,
        False,
    ]
    assert copies(
        [("one premise", "a dog runs"), ("another", "a dog runs")], [("one premise", "A dog runs.")], 0.85
    ) == [True, False]
    assert near_duplicates([long, "other words", long + " today"], 0.85) == [False, False, True]
    assert near_duplicates(["the dog bit the man", "The dog bit the man!", "the man bit the dog"], 1) == [
        False,
        True,
        False,
    ]
