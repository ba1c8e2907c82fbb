import csv
import json
import random

import pyarrow.parquet
import pytest

from tests.helpers import read_table
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.sources import Corpus
from tfrecords_tools.tables.reading import Reading

PAIRS = [("a, b", "c"), ("d", "e")]


def read(tmp_path, name, text, columns=("source", "target")):
    (tmp_path / name).write_bytes(text.encode())
    return list(read_table(tmp_path / name, columns))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'source,target\n"a, b",c\nd,e\n'),
        ("a.CSV", '\ufeffid,Target , SOURCE\r\n1,c, "a, b"\r\n\r\n,,\r\n2,e,d'),
        ("a.csv", "Export, March\n\nsource;target\na, b;c\nd;e;\n"),
        ("a.csv", "source\ttarget\na, b\tc\nd\te\n"),
        ("a.csv", 'source,target\r"a, b",c\rd,e\r'),
        ("a.csv", 'source,target\r"a, b",c\rd,e\r\n'),
        ("a.csv", 'source,target,note\r"a, b",c,"two\nlines"\rd,e,\r'),
        ("a.json", '[{"source": "a, b", "target": "c"},{"source": "d", "target": "e"}]'),
        ("a.json", json.dumps([{"source": s, "target": t} for s, t in PAIRS], indent=2)),
        ("a.json", '{"source": "a, b", "target": "c"}\n{"source": "d", "target": "e"}'),
        ("a.jsonl", '[\n{"source": "a, b", "target": "c"},\n{"source": "d", "target": "e"}]'),
        ("a.tsv", "source\ttarget\na, b\tc\nd\te\n"),
        ("a.tsv", '"source"\t"target"\n"a, b"\t"c"\n"d"\t"e"\n'),
        ("a.jsonl", '{"source": "a, b", "target": "c"}\n\n{"Target": "e", "source": "d", "n": []}'),
    ],
)
def test_tables_as_people_save_them(tmp_path, name, text):
    assert read(tmp_path, name, text) == PAIRS


def test_columns_by_number_need_no_header(tmp_path):
    assert read(tmp_path, "a.tsv", "c\ta, b\ne\td\n", ("2", "1")) == PAIRS
    assert read(tmp_path, "a.tsv", 'a, b\tc\n"d\ne"\tf\n', ("1",)) == [("a, b",), ("d\ne",)]
    assert read(tmp_path, "a.csv", '"a, b", c\n \nd, e\n', ("1",)) == [("a, b",), ("d",)]


@pytest.mark.parametrize(
    "title", ["Tide tables\n", "Tide tables,\n,\n", "Tides\n\nBy the quay\n\n", "# Tides,\n"]
)
def test_a_title_above_numbered_columns_is_no_row(tmp_path, title):
    assert read(tmp_path, "a.csv", f'{title}"a, b",c\nd,e\n', ("1", "2")) == PAIRS


def test_a_first_row_with_one_cell_is_data_where_such_rows_are_usual(tmp_path):
    assert read(tmp_path, "a.csv", "a,\nb,c\nd,\n", ("1",)) == [("a",), ("b",), ("d",)]


@pytest.mark.parametrize(
    ("name", "text", "columns", "doubt"),
    [
        ("a.csv", "Tides,\na,b\nc,d\n", ("1", "2"), "line 1: .*may be a title or data"),
        ("a.csv", "Ferries stop, again.\nFog lifts, at last.\n", ("1",), "belong to the texts"),
        ("a.csv", "Some 1,200 wait.\nFog lifts.\n", ("1",), "belong to the texts"),
        ("a.csv", "Fog lifts.\nFerries stop, again.\n", ("1",), "belong to the texts"),
        ("a.tsv", 'source\n"Go, he said.\nb\nA nail of 3"\n', ("source",), "line 2: a quote opens"),
        ("a.tsv", 'source\tn\n"open\t1\nshut"\t2\n', ("source",), "line 2: a quote opens"),
    ],
)
def test_a_table_that_reads_in_two_ways_is_refused(tmp_path, name, text, columns, doubt):
    with pytest.raises(InputError, match=doubt):
        read(tmp_path, name, text, columns)


def test_the_separator_settles_whether_commas_are_text(tmp_path):
    whole = [("Ferries stop, again.",), ("Fog lifts, at last.",)]
    text = "".join(f"{line}\n" for (line,) in whole)
    assert read(tmp_path, "a.tsv", text, ("1",)) == whole
    (tmp_path / "a.csv").write_text(text)
    assert list(read_table(tmp_path / "a.csv", ("1",), separator="tab")) == whole
    found = read_table(tmp_path / "a.csv", ("1",), separator="comma")
    assert list(found) == [("Ferries stop",), ("Fog lifts",)]


def test_where_two_separators_fit_the_user_chooses(tmp_path):
    rows = [("Acme rose on Monday, police said.", "Acme rises"), ("Beta fell, it said.", "Beta")]
    text = "".join(f"{source};{target}\n" for source, target in rows)
    with pytest.raises(InputError, match="line 1: both commas and semicolons .*--separator"):
        read(tmp_path, "a.csv", text, ("1", "2"))
    for separator in ("semicolon", ";"):
        assert list(read_table(tmp_path / "a.csv", ("1", "2"), separator=separator)) == rows
    # A row without a comma settles it, and so does a file's name for a tab.
    assert read(tmp_path, "a.csv", text + "c;d\n", ("1", "2")) == [*rows, ("c", "d")]
    assert read(tmp_path, "a.tsv", text.replace(";", "\t"), ("1", "2")) == rows
    with pytest.raises(InputError, match="--separator=colon: give one of comma"):
        Reading(separator="colon")


@pytest.mark.parametrize("kind", ["json", "csv"])
def test_a_folder_or_a_glob_of_tables_is_one_table(tmp_path, kind):
    for name in ("2", "10", "may/1", ".hidden", ".git/1"):
        path = tmp_path / f"{name}.{kind}"
        path.parent.mkdir(exist_ok=True)
        story = json.dumps({"source": name, "target": "t"}, indent=1)
        path.write_text(story if kind == "json" else f"target,source\nt,{name}\n")
    (tmp_path / "README.txt").write_text("These are stories.")
    for name, found in ((tmp_path, ["2", "10", "may/1"]), (tmp_path / f"*.{kind}", ["2", "10"])):
        assert list(Corpus(train_file=name).read()["train"]) == [(n, "t") for n in found]
    (tmp_path / "index.tsv").write_text("id")
    with pytest.raises(InputError, match="several kinds of table.*with a glob"):
        Corpus(train_file=tmp_path).read()


@pytest.mark.parametrize(
    "rows",
    [
        [('"Yes," he said', "one"), ("two", '"three')],
        [('"open', "one"), ("shut", "two")],
    ],
)
def test_quotes_in_a_plain_tsv_are_text(tmp_path, rows):
    text = "source\ttarget\n" + "".join(f"{a}\t{b}\n" for a, b in rows)
    assert read(tmp_path, "a.tsv", text) == rows


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")])
def test_what_the_csv_module_writes_comes_back(tmp_path, name, separator):
    rng = random.Random(0)
    rows = [
        tuple("x" + "".join(rng.choices('ab ,;"\n\u2028\x85', k=8)) for _ in range(2))
        for _ in range(200)
    ] + [("long " * 50_000, "y")]
    with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("source", "target"), *rows])
    assert list(read_table(tmp_path / name, ("source", "target"))) == rows


def test_a_lone_cr_does_not_end_a_row(tmp_path):
    assert read(tmp_path, "a.csv", "source,target\na\rb,c\n") == [("a b", "c")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "text,target\na,b\n", "line 1: no column 'source', only 'text', 'target'"),
        ("a.csv", "source,source,target\n", "2 columns are named 'source'"),
        ("a.csv", "source,target\na,b\nc, d,e\n", "line 3: 3 fields where 2"),
        ("a.csv", 'source,target\na,b\nc,"cut sh', "line 3: a quoted field is cut short"),
        ("a.tsv", "source\ttarget\na\tb\nc", "line 3: 1 fields where 2"),
        (
            "a.jsonl",
            '{"source": "a", "target": "b"}\n{"source": "c',
            "line 2: the JSON is cut short",
        ),
        ("a.jsonl", '{"source": "a"}', "line 1: no column 'target'"),
        ("a.jsonl", '{"source": ["a"], "target": "b"}', "1: 'source' holds a list: put [.][*]"),
        ("a.jsonl", '{"source": "\\ud83d", "target": "b"}', "line 1: .*surrogate"),
        ("a.jsonl", '{"source": {"x": "a"}, "target": "b"}', "name a key, as in source.x"),
        ("a.csv", "\n" * 60 + "source,target\na,b\n", "must begin within 50 lines"),
        ("a.parquet", "source,target", "is no Parquet file"),
        ("a.xlsx", "source,target", "is no .xlsx workbook"),
        ("a.xls", "", "must end in .csv"),
        ("a.json", '[{"source": "a", "target": "b"},\n {"source": "c"}]', "object 2: no column"),
        ("a.json", '[{"source": "a", "target": "b"},\n {"sou', "line 2: the JSON is cut short"),
        ("a.json", '[{"source": "a", "target": "b"},\n', "line 1: the JSON is cut short"),
        ("a.json", '[{"source": "a", "target": "b"}]\n[]', "line 2: .*Extra data"),
        ("a.json", '["a"]', "object 1: expected one JSON object for each row"),
    ],
)
def test_a_bad_table_names_line_and_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, text)


NESTED = [
    {"Story": {"a.b": "one", "parts": [{"t": "x"}, {"t": "y"}]}, "titles": ["1st", "2nd"]},
    {"Story": None, "titles": []},
]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_dotted_path_reaches_into_nested_columns(tmp_path, name):
    if name == "a.jsonl":
        (tmp_path / name).write_text("\n".join(map(json.dumps, NESTED)))
    else:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(NESTED), tmp_path / name)
    columns = ["story.a.b", "story.parts.*.t", "titles.1"]
    assert list(read_table(tmp_path / name, columns)) == [
        ("one", "x\ny", "2nd"),
        ("",) * 3,
    ]
    for column, message in [
        ("story.c", "no column 'c', only 'a.b'"),
        ("titles.0.x", "nothing is nested"),
    ]:
        with pytest.raises(InputError, match=f"(line|row) 1: .*{message}"):
            list(read_table(tmp_path / name, [column]))


def test_a_glob_reads_shards_in_the_order_of_their_numbers(tmp_path):
    for number in (10, 2, 1):
        (tmp_path / f"part-{number}.csv").write_text(f"source,target\ns{number},t{number}\n")
        (tmp_path / f"{number}.src").write_text(f"s{number}\n")
        (tmp_path / f"{number}.tgt").write_text(f"t{number}\n")
    aligned = {"train_source": tmp_path / "*.src", "train_target": tmp_path / "*.tgt"}
    for flags in ({"train_file": tmp_path / "part-*.csv"}, aligned):
        assert list(Corpus(**flags).read()["train"]) == [(f"s{n}", f"t{n}") for n in (1, 2, 10)]
    (tmp_path / "2.tgt").unlink()
    with pytest.raises(InputError, match="names 3 files, but .* 2"):
        Corpus(**aligned)


def test_a_file_of_subtitles_is_one_text(tmp_path):
    cues = "1\n00:00:01,000 --> 00:00:02,000\nThe ferry\n\n2\n00:00:02,000 --> 00:00:03,000\nsails"
    (tmp_path / "a.srt").write_text("\ufeff" + cues.replace("\n", "\r\n"))
    (tmp_path / "b.VTT").write_text(f"WEBVTT\n\n{cues}\n")
    assert list(read_table(tmp_path, ["source"])) == [(cues,), (f"WEBVTT\n\n{cues}",)]
