import csv
import random

import pytest

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.tables import read_rows, read_table

PAIRS = [("a, b", "c"), ("d", "e")]


def read(tmp_path, name, text, columns=("source", "target")):
    (tmp_path / name).write_bytes(text.encode())
    return list(read_table(tmp_path / name, columns, "utf-8"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'source,target\n"a, b",c\nd,e\n'),
        ("a.CSV", '\ufeffid,Target , SOURCE\r\n1,c, "a, b"\r\n\r\n,,\r\n2,e,d'),
        ("a.csv", "Export, March\n\nsource;target\na, b;c\nd;e;\n"),
        ("a.csv", "source\ttarget\na, b\tc\nd\te\n"),
        ("a.tsv", "source\ttarget\na, b\tc\nd\te\n"),
        ("a.tsv", '"source"\t"target"\n"a, b"\t"c"\n"d"\t"e"\n'),
        ("a.jsonl", '{"source": "a, b", "target": "c"}\n\n{"Target": "e", "source": "d", "n": []}'),
    ],
)
def test_tables_as_people_save_them(tmp_path, name, text):
    assert read(tmp_path, name, text) == PAIRS


def test_columns_by_number_need_no_header(tmp_path):
    assert read(tmp_path, "a.tsv", "c\ta, b\ne\td\n", ("2", "1")) == PAIRS


@pytest.mark.parametrize(
    "rows",
    [
        [('"Yes," he said', "one"), ("two", '"three')],
        [('"open', "one"), ('close"', "two")],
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
    assert list(read_table(tmp_path / name, ("source", "target"), "utf-8")) == rows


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
        ("a.jsonl", '{"source": "a", "target": "b"}\n{"source": "c', "line 2: not one whole JSON"),
        ("a.jsonl", '{"source": "a"}', "line 1: no column 'target'"),
        ("a.jsonl", '{"source": ["a"], "target": "b"}', "line 1: 'source' holds a list"),
        ("a.jsonl", '{"source": "\\ud83d", "target": "b"}', "line 1: .*surrogate"),
        ("a.xlsx", "", "must end in .csv"),
    ],
)
def test_a_bad_table_names_line_and_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, text)


def extend(tmp_path, name, text, value, column="source"):
    (tmp_path / name).write_text(text)
    rows = read_rows(tmp_path / name, [column], "utf-8", "summary")
    return "\n".join(row.extended(value if row.texts else "summary") for row in rows)


@pytest.mark.parametrize(
    ("name", "text", "value", "expected"),
    [
        (
            "a.csv",
            'March\nsource;n\n"a\nb"; 007\n\nc\nd;1;;\n',
            'x;"y"',
            'March\nsource;n;summary\n"a\nb"; 007;"x;""y"""\nc;;"x;""y"""\nd;1;"x;""y"""',
        ),
        ("a.csv", "source\n", "", "source,summary"),
        ("a.csv", "source\na\n", "=1+1", "source,summary\na,'=1+1"),
        ("a.tsv", 'source\tn\n"a" b\t1\n', '"x" y', 'source\tn\tsummary\n"a" b\t1\t"x" y'),
        (
            "a.jsonl",
            '{"source": "a", "n": 1.50}\n',
            '="é',
            '{"source": "a", "n": 1.50, "summary": "=\\"é"}',
        ),
    ],
)
def test_a_table_is_written_back_as_it_came_with_one_more_column(
    tmp_path, name, text, value, expected
):
    assert extend(tmp_path, name, text, value) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "source,Summary\na,b\n"), ("a.jsonl", '{"source": "", "summary": 1}')],
)
def test_a_column_is_never_overwritten(tmp_path, name, text):
    with pytest.raises(InputError, match="line 1: .*--summary_column"):
        extend(tmp_path, name, text, "x")
