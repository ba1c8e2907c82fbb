"""Workbooks, and tables that are written as another kind."""

import csv
import datetime
import json
import zipfile

import openpyxl
import pyarrow.parquet
import pytest

from tests.helpers import read_table
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.extending import extend_table
from tfrecords_tools.corpus.reading import Reading
from tfrecords_tools.corpus.tables import Table


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rewrite_sheet(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = parts["xl/worksheets/sheet1.xml"].replace(b" />", b"/>").replace(b"<v></v>", b"<v/>")
    assert old in sheet
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in {**parts, "xl/worksheets/sheet1.xml": sheet.replace(old, new)}.items():
            archive.writestr(name, data)


def extend(path, output, column="source"):
    def compute(rows):
        return ([f"={text.upper()}"] for (text,) in rows)

    extend_table(Table.find(path, Reading()), [column], output, {"summary": str}, compute)
    return output


def values(path, sheet=0):
    return [list(row) for row in openpyxl.load_workbook(path).worksheets[sheet].values]


def test_a_workbook_is_read_as_editors_lay_it_out(tmp_path):
    rows = [
        ["Export"],
        [],
        [None, "Target ", "SOURCE"],
        [1, 2024, "a_x000D_\nb"],
        [],
        [2, None, "c"],
    ]
    rows.append([3, datetime.datetime(2024, 5, 1), "d"])
    path = workbook(tmp_path / "a.xlsx", Notes=[["By the desk"]], May=rows)
    assert list(read_table(path)) == [("a\nb", "2024"), ("c", ""), ("d", "2024-05-01")]


def test_where_two_sheets_fit_the_user_chooses(tmp_path):
    path = workbook(tmp_path / "a.xlsx", May=[["source"], ["a"]], June=[["source"], ["b"]])
    with pytest.raises(InputError, match="'May', 'June' could each be meant.*--sheet"):
        list(read_table(path, ["source"]))
    for sheet in ("june", "2"):
        assert list(read_table(path, ["source"], sheet=sheet)) == [("b",)]
    assert list(read_table(path, ["1"], sheet="May")) == [("source",), ("a",)]
    with pytest.raises(InputError, match="no sheet 'July', only 'May', 'June'"):
        list(read_table(path, ["source"], sheet="July"))


def test_a_wrong_stored_size_loses_no_row(tmp_path):
    path = workbook(tmp_path / "a.xlsx", May=[["source"], ["a"], ["b"]])
    rewrite_sheet(path, b'ref="A1:A3"', b'ref="A1:A1"')
    assert list(read_table(path, ["source"])) == [("a",), ("b",)]


def test_a_formula_is_its_value_and_one_without_a_value_is_refused(tmp_path):
    path = workbook(tmp_path / "a.xlsx", May=[["source", "target"], ["=1+1", "#N/A"]])
    with pytest.raises(InputError, match="sheet 'May', cell A2: it holds a formula without"):
        list(read_table(path, ["source"]))
    rewrite_sheet(path, b"<v/>", b"<v>2</v>")
    assert list(read_table(path, ["source"])) == [("2",)]
    with pytest.raises(InputError, match="cell B2: it holds #N/A"):
        list(read_table(path))


def test_a_workbook_is_written_back_with_all_that_it_had(tmp_path):
    day = datetime.datetime(2024, 5, 1)
    rows = [["Export"], ["source", "day"], ["a", day], [], ["b", "=B3+1", "unnamed"]]
    path = workbook(tmp_path / "a.xlsx", May=rows, Notes=[["kept"]])
    output = extend(path, tmp_path / "b.xlsx")
    assert values(output)[1:] == [
        ["source", "day", None, "summary"],
        ["a", day, None, "=A"],
        [None] * 4,
        ["b", "=B3+1", "unnamed", "=B"],
    ]
    sheet = openpyxl.load_workbook(output)["May"]
    assert (sheet["D3"].data_type, sheet["B5"].data_type) == ("s", "f")
    assert values(output, 1) == [["kept"]]


@pytest.fixture
def stories(tmp_path):
    (tmp_path / "in").mkdir()
    first = {"story": {"text": "a", "tags": ["x", "y"]}, "id": 10**17 + 1}
    for name, story in (("1", first), ("2", {"story": {"text": "b"}, "id": 7, "by": "=\x0bme"})):
        (tmp_path / f"in/{name}.json").write_text(json.dumps(story, indent=1))
    return tmp_path / "in"


def test_a_folder_of_stories_becomes_one_sheet(stories, tmp_path):
    output = extend(stories, tmp_path / "out.xlsx", "story.text")
    assert values(output) == [
        ["file", "story.text", "story.tags", "id", "by", "summary"],
        [str(stories / "1.json"), "a", "x\ny", "100000000000000001", None, "=A"],
        [str(stories / "2.json"), "b", None, 7, "= me", "=B"],
    ]
    cells = (cell for row in openpyxl.load_workbook(output).active.iter_rows() for cell in row)
    assert {cell.data_type for cell in cells} == {"s", "n"}


def test_it_becomes_any_other_kind_too(stories, tmp_path):
    with extend(stories, tmp_path / "out.csv", "story.text").open(newline="") as file:
        found = [(row["story.tags"], row["summary"]) for row in csv.DictReader(file)]
    assert found == [("x\ny", "'=A"), ("", "'=B")]
    array = json.loads(extend(stories, tmp_path / "out.json", "story.text").read_text())
    lines = extend(stories, tmp_path / "out.jsonl", "story.text").read_text().split("\n")[:-1]
    assert array == list(map(json.loads, lines))
    assert (array[0]["story"]["tags"], array[1]["summary"]) == (["x", "y"], "=B")
    with pytest.raises(InputError, match="only one Parquet file"):
        extend(stories, tmp_path / "out.parquet", "story.text")


def test_no_column_is_lost_between_kinds(tmp_path):
    (tmp_path / "a.csv").write_text("source,n,n,\na,007,2,3\n")
    assert values(extend(tmp_path / "a.csv", tmp_path / "a.xlsx")) == [
        ["source", "n", "n 3", "4", "summary"],
        ["a", "007", "2", "3", "=A"],
    ]
    pyarrow.parquet.write_table(pyarrow.table({"n": [1.5], "source": ["a"]}), tmp_path / "a.pq")
    written = extend(tmp_path / "a.pq", tmp_path / "a.tsv").read_text()
    assert written == "n\tsource\tsummary\n1.5\ta\t'=A\n"


def test_a_text_too_long_for_a_cell_gets_a_warning(tmp_path, capsys):
    (tmp_path / "a.csv").write_text(f"source,long\na,{'x' * 40_000}\n")
    extend(tmp_path / "a.csv", tmp_path / "a.xlsx")
    assert "a.xlsx, cell B2: the text is cut at Excel's 32,767" in capsys.readouterr().err
