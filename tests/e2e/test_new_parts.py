"""A new part of each kind is one class and one table entry. `docs/architecture.md` points here."""

import json
from dataclasses import dataclass

import numpy as np
from click.testing import CliRunner

import maplag.cli
import natadv.cli
from maplag.rewriting.fillers import FILLERS
from maplag.rewriting.fillers.protocol import Filler
from maplag.scorers import SCORERS
from maplag.scorers.protocol import Fitted
from natadv.data.candidates import Candidate
from natadv.generators import GENERATORS
from natadv.verification.judges import JUDGES
from natadv.verification.judges.protocol import Judge


@dataclass(frozen=True)
class Plain:
    """A part with no settings and no models."""

    uses = ()

    @classmethod
    def from_config(cls, config):
        return cls()


class LengthScorer(Plain):
    needs_dev = True

    def fit(self, train, dev, runtime, checkpoint):
        tensors = {"line": np.polyfit([*map(len, train.texts)], train.scores, 1)}
        return Fitted(tensors, self.load(tensors, {}, runtime)(dev.texts), dev.scores)

    @staticmethod
    def load(tensors, details, runtime):
        return lambda texts: np.polyval(tensors["line"], [*map(len, texts)])


class PupilFiller(Plain, Filler):
    def fit(self, essays, lexicon, runtime):
        return self

    def can_rewrite(self, keyword):
        return keyword == "students"

    def fills(self, gaps, runtime, seed):
        return [[gap.phrase.replace("students", "pupils")] * ("students" in gap.phrase) for gap in gaps]


class DenialGenerator(Plain):
    def generate(self, job):
        texts = ["The food was not good.", "The food was good."][: job.count]
        return job.verify([Candidate(text, None, text, [], None) for text in texts], ())


@dataclass(frozen=True)
class NegationJudge(Plain, Judge):
    labels: tuple = ()

    def fit(self, rows, labels, runtime):
        return NegationJudge(labels)

    def probabilities(self, texts, predicted):
        return np.array(
            [[float((label == "negative") == (" not " in text)) for label in self.labels] for text in texts]
        )


def run(main, folder, table, *words):
    result = CliRunner().invoke(main, [*map(str, words), "--out", str(folder)])
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in (folder / f"{table}.jsonl").read_text().splitlines()]


def test_a_scorer(monkeypatch, tmp_path):
    monkeypatch.setitem(SCORERS.entries, "length", LengthScorer)
    assert run(maplag.cli.main, tmp_path / "model", "results", "train", "--model", "length")[0]["test_qwk"] > 0.5
    scores = run(maplag.cli.main, tmp_path / "scores", "scores", "score", tmp_path / "model")
    assert {row["prediction"] for row in scores} == {1, 2, 3, 4}


def test_a_filler(monkeypatch, tmp_path):
    monkeypatch.setitem(FILLERS.entries, "pupil", PupilFiller)
    rows = run(
        maplag.cli.main, tmp_path, "augmented", "augment", "--rewriter", "pupil", "--set", "guards.enabled=false"
    )
    edits = [edit for row in rows for edit in row["edits"]]
    assert edits and all(edit["after"] == edit["before"].replace("students", "pupils") for edit in edits)


def test_a_generator_and_a_judge(monkeypatch, tmp_path):
    monkeypatch.setitem(GENERATORS.entries, "denial", DenialGenerator)
    monkeypatch.setitem(JUDGES.entries, "negation", NegationJudge)
    parts = ["--method", "denial", "--judge", "negation", "--target", "python:support:by_keywords"]
    failures = run(natadv.cli.main, tmp_path, "failures", "generate", *parts, "--set", "judging.threshold=0.9")
    assert [(row["text"], row["label"]) for row in failures] == [("The food was not good.", "negative")]


def test_an_unknown_part_gets_the_nearest_name():
    result = CliRunner().invoke(maplag.cli.main, ["train", "--model", "bilsm"])
    assert result.exit_code == 2 and "Did you mean 'bilstm'" in result.output
