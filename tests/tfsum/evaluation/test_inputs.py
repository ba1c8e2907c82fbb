"""`evaluate` on tables, and on languages with accents."""

import json
from pathlib import Path

import pytest

from tests.helpers import lines, run, write
from tfrecords_tools.base.errors import InputError
from tfsum import evaluate, summarize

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
        capsys.readouterr()  # Drops what a fixture printed as it trained.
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
    found = score(hypotheses="out.txt", references="in.txt", sources="sources")
    assert found["first_words"] == expected
    found = score(hypotheses="out.csv", source_column="source")
    assert found["first_words"] == expected | {"rouge2": 0.0}
    write(tmp_path / "sources", ["Acme rises again", "So it goes for Beta"])
    write(tmp_path / "out.txt", ["Acme up 5%", "Beta goes"])
    shares = score(hypotheses="out.txt", references="in.txt", sources="sources")["warnings"]
    assert shares.pop("quotation") == 0
    assert shares == {"name": 0, "number": 0.5, "any": 0.5}


def test_tables_in_another_order_are_refused(score, tmp_path):
    write(tmp_path / "in.csv", ["source,target", *(f"{text},x" for text in SOURCES[::-1])])
    with pytest.raises(InputError, match="row 1 has one source in out.csv and another in in.csv"):
        score(hypotheses="out.csv", references="in.csv", source_column="source")


@pytest.mark.parametrize("name", ["source", "Text"])
def test_shared_sources_are_compared_without_a_flag(score, tmp_path, name):
    rows = ["Zoë won,Acme x", "Beta fell,Beta y"]
    write(tmp_path / "out.csv", [f"{name},summary", *rows])
    write(tmp_path / "in.csv", [f"{name},target", *rows[::-1]])
    with pytest.raises(InputError, match="row 1 has one source in out.csv and another in in.csv"):
        score(hypotheses="out.csv", references="in.csv")
    write(tmp_path / "in.csv", [f"{name},target", "<p>Zoe\u0308 won</p>,Acme x", rows[1]])
    assert score(hypotheses="out.csv", references="in.csv")["rouge1"] == 100


def test_a_baseline_and_a_file_of_sources_are_compared_too(score, tmp_path):
    write(tmp_path / "old.csv", ["source,summary", *(f"{text},x" for text in SOURCES[::-1])])
    with pytest.raises(InputError, match="one source in out.csv and another in old.csv"):
        score(hypotheses="out.csv", baseline="old.csv")
    write(tmp_path / "sources", SOURCES[::-1])
    with pytest.raises(InputError, match="one source in sources and another in out.csv"):
        score(hypotheses="out.csv", sources="sources")


def test_a_column_that_holds_no_sources_is_not_compared(score, tmp_path):
    row = {"source": {"id": 1}, "text": "Acme won on Monday", "summary": "Acme won"}
    write(tmp_path / "out.jsonl", [json.dumps(row)])
    write(tmp_path / "in.jsonl", [json.dumps({"source": "Wire", "text": "Acme won"})])
    assert score(hypotheses="out.jsonl", references="in.jsonl", reference_column="text")["rouge1"]


@pytest.mark.parametrize(
    "added",
    [
        "\t0.5\t",
        "\t0.5",
        "\t0.25\tname: Acme; cut",
        "\t\t",
        "\t\tunmet: never; cut",
        "\t-0.5\tAcme up\t-1.25",
        "\t-0.0\t\t",
        "\t-0.5\t\tcut\tAcme up\t-12.0\t\t",
    ],
)
def test_only_the_best_summary_of_a_line_is_scored(score, tmp_path, added):
    write(tmp_path / "out.txt", [f"Acme rises{added}", f"Beta drops{added}"])
    assert score(hypotheses="out.txt", references="in.txt")["rouge1"] == 100
    assert score(hypotheses="in.txt", references="out.txt")["rouge1"] == 100


def test_any_other_tab_is_a_space(score, tmp_path):
    write(tmp_path / "out.txt", ["Acme\trises", "Beta\t\tdrops 2.5", "Up\t2.5"])
    write(tmp_path / "in.txt", ["Acme rises", "Beta drops 2.5", "Up 2.5"])
    assert score(hypotheses="out.txt", references="in.txt")["rouge1"] == 100


@pytest.mark.parametrize("flags", [{"checks": True}, {"n_best": 2}, {"checks": True, "n_best": 2}])
def test_lines_are_read_as_summarize_writes_them(score, trained, demo, tmp_path, flags):
    write(tmp_path / "texts", [*lines(demo / "test.src")[:2], "", "Too short"])
    flags = {"n_best": 1, **flags, "input": "texts", "output": "out.txt"}
    run(summarize, model_dir=trained("headline"), **flags)
    write(tmp_path / "in.txt", [line.split("\t")[0] for line in lines(tmp_path / "out.txt")])
    found = score(hypotheses="out.txt", references="in.txt")
    assert (found["rouge1"], found["lines"]) == (100, 3)


def test_a_json_list_of_references_is_never_joined_unasked(score, tmp_path):
    rows = [("Acme won", ["Acme won", "Acme won"]), ("Beta fell", ["Beta fell"])]
    write(tmp_path / "out.jsonl", [json.dumps({"summary": a, "target": b}) for a, b in rows])
    with pytest.raises(InputError, match=r"'target' holds a list.*\.0") as error:
        score(hypotheses="out.jsonl")
    assert "*" not in str(error.value)
    assert score(hypotheses="out.jsonl", reference_column="target.0,target.1")["rouge1"] == 100


@pytest.mark.parametrize(
    ("source", "summary", "name"),
    [
        ("La mairie ne fermera pas ses 3 écoles.", "La mairie fermera 4 écoles à Brest", 1),
        ("la mairie ne fermera pas ses 3 écoles.", "la mairie fermera 4 écoles", None),
        ("The town will not close its 3 schools.", "Brest fermera 4 écoles", None),
        ("市政府不会关闭3所学校。", "市政府关闭4所学校", None),
    ],
)
def test_a_check_that_does_not_know_the_language_says_so(score, capsys, source, summary, name):
    flags = {"hypotheses": write(Path("a"), [summary]), "sources": write(Path("b"), [source])}
    shares = score(references="a", **flags)["warnings"]
    assert shares.pop("quotation") == 0
    assert shares == {"name": name, "number": 1, "any": 1}
    run(evaluate, references="a", **flags)
    assert ("name not checked" in capsys.readouterr().out) == (name is None)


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
