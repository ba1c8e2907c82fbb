"""`evaluate` on tables, and on languages with accents."""

import json

import pytest

from tests.helpers import run, write
from tfrecords_tools.base.errors import InputError
from tfsum import evaluate

SOURCES = ["Acme won on Monday", "Beta fell on Friday"]
# Half of the words of each summary are right, and half of each source's first two.
HALF = {"rouge1": 50.0, "lines": 2}


@pytest.fixture
def score(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{SOURCES[0]},Acme rises", f"{SOURCES[1]},Beta drops"]
    write(tmp_path / "in.csv", ["source,target", *rows])
    write(tmp_path / "out.csv", ["source,target,summary", f"{rows[0]},Acme x", f"{rows[1]},Beta y"])
    write(tmp_path / "out.txt", ["Acme x", "Beta y"])
    write(tmp_path / "in.txt", ["Acme rises", "Beta drops"])

    def scores(**flags):
        run(evaluate, "--json", **flags)
        return json.loads(capsys.readouterr().out)

    return scores


@pytest.mark.parametrize(
    "flags",
    [
        {"hypotheses": "out.csv", "references": "in.csv"},
        {"hypotheses": "out.csv"},
        {"hypotheses": "out.csv", "references": "in.txt", "hypothesis_column": "Summary"},
        {"hypotheses": "out.txt", "references": "in.csv", "reference_column": "target"},
    ],
)
def test_a_table_scores_as_its_columns_do(score, flags):
    found = score(**flags)
    assert found == score(hypotheses="out.txt", references="in.txt")
    assert found.items() >= HALF.items()


def test_the_first_of_several_summaries_is_scored_against_several_references(score, tmp_path):
    row = {"a": "Acme won&#39;t", "b": "Acme rises up", "summary_1": "Acme won't", "summary_2": ""}
    write(tmp_path / "out.jsonl", [json.dumps(row)])
    assert score(hypotheses="out.jsonl", reference_column="a")["rouge1"] == 100
    assert score(hypotheses="out.jsonl", reference_column="a,b")["rouge1"] == 66.6667


def test_sources_add_the_score_of_their_first_words(score, tmp_path):
    write(tmp_path / "sources", ["Acme rises again", "So it goes"])
    expected = {"rouge1": 50.0, "rouge2": 50.0, "rougeL": 50.0}
    assert score(hypotheses="out.csv", sources="sources")["first_words"] == expected
    found = score(hypotheses="out.csv", source_column="source")
    assert found["first_words"] == expected | {"rouge2": 0.0}
    write(tmp_path / "sources", ["Acme rises again", "So it goes for Beta"])
    write(tmp_path / "out.txt", ["Acme up 5%", "Beta goes"])
    shares = score(hypotheses="out.txt", references="in.txt", sources="sources")["warnings"]
    assert shares == {"name": 0, "number": 0.5, "negation": 0, "reversal": 0, "any": 0.5}


def test_tables_in_another_order_are_refused(score, tmp_path):
    write(tmp_path / "in.csv", ["source,target", *(f"{text},x" for text in SOURCES[::-1])])
    with pytest.raises(InputError, match="row 1 has one source in out.csv and another in in.csv"):
        score(hypotheses="out.csv", references="in.csv", source_column="source")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"hypotheses": "in.csv"}, "no column 'summary'.*--hypothesis_column"),
        ({"hypotheses": "out.csv", "reference_column": "title"}, "'title'.*--reference_column"),
        ({"hypotheses": "out.csv", "source_column": "text"}, "'text'.*--source_column"),
        ({"hypotheses": "out.csv", "reference_column": "summary"}, "against itself"),
        ({"hypotheses": "out.txt"}, "--references is required"),
        ({"hypotheses": "table.txt", "references": "table.txt"}, "can't be scored as lines"),
    ],
)
def test_a_table_is_never_scored_as_lines(score, tmp_path, flags, message):
    (tmp_path / "table.txt").write_bytes((tmp_path / "out.csv").read_bytes())
    with pytest.raises(InputError, match=message):
        score(**flags)


@pytest.mark.parametrize(
    ("references", "expected"),
    [
        (["thé"], 0),
        (["the\u0301"], 0),
        (["thé", "th", "thé", "th"], 50),
        (["thé", "th", "th"], 100),  # A stray accent in English is dropped, as Perl drops it.
        (["thé", "thé", *["th"] * 98], 100),
    ],
)
def test_words_keep_their_accents_where_those_are_common(score, tmp_path, references, expected):
    write(tmp_path / "a", ["th"] * len(references))
    assert score(hypotheses="a", references=write(tmp_path / "b", references))["rouge1"] == expected
