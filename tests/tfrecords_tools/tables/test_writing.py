"""Workbooks, and tables that are written with added columns."""

import csv
import datetime
import gzip
import json
import os
import threading
import zipfile

import openpyxl
import pyarrow.parquet
import pytest
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table as ExcelTable

from tests.helpers import read_table
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.reading import Reading
from tfrecords_tools.tables.table import Table
from tfrecords_tools.tables.writing import Copy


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


def shouted(rows):
    return ([f"={text.upper()}"] for (text,) in rows)


def extend(path, output, column="source", compute=shouted, **reading):
    is_lines = path.suffix == ".lines"
    table = (Table.of_lines if is_lines else Table.find)(path, Reading(**reading))
    Copy(table, [column], output, {"summary": str}).write(compute)
    return output


def never_called(rows):
    pytest.fail("the work began")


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


def test_a_title_above_numbered_columns_is_left_out_or_named(tmp_path):
    rows = [["a", "b"], ["c", "d"]]
    path = workbook(tmp_path / "a.xlsx", May=[["Tides"], [], *rows])
    assert values(extend(path, tmp_path / "b.xlsx", "1")) == [["a", "b", "=A"], ["c", "d", "=C"]]
    with pytest.raises(InputError, match="row 1: .*may be a title or data"):
        list(read_table(workbook(path, May=[["Tides"], *rows]), ["1"]))
    assert list(read_table(workbook(path, Notes=[["x"]], May=rows), ["2"])) == [("b",), ("d",)]
    with pytest.raises(InputError, match="the table lies further right"):
        list(read_table(workbook(path, May=[[None, *row] for row in rows]), ["1"]))


def test_a_workbook_becomes_one_plain_sheet(tmp_path, capsys):
    day = datetime.datetime(2025, 2, 3)
    rows = [["Tides"], ["source", "day", "code"], ["a", day, 7], [], ["b", "=1+1", "#N/A", "odd"]]
    path = workbook(
        tmp_path / "a.xlsx", May=[*rows, ["c", '=HYPERLINK("https://a.test")']], Notes=[]
    )
    book = openpyxl.load_workbook(path)
    sheet = book["May"]
    sheet.merge_cells("A1:H1")
    sheet.merge_cells("B6:H6")
    sheet["B3"].number_format, sheet["C3"].number_format = "d mmm yy", "000"
    sheet["A3"].hyperlink, sheet["A2"].font = "https://b.test/?x=1&y=2", Font(bold=True)
    sheet["H1048576"].font = Font(bold=True)
    sheet.auto_filter.ref = "A2:C3"
    sheet.add_table(ExcelTable(displayName="Tides", ref="A2:C5"))
    sheet.column_dimensions["C"].hidden = True
    sheet.column_dimensions.group("E", "XFD", hidden=True)
    book.save(path)
    rewrite_sheet(path, b"<v/>", b"<v>2</v>")

    output = extend(path, tmp_path / "b.xlsx")
    assert values(output) == [
        ["source", "day", "code", None, "summary"],
        ["a", day, 7, None, "=A"],
        ["b", 2, "#N/A", "odd", "=B"],
        ["c", 2, None, None, "=C"],
    ]
    (sheet,) = openpyxl.load_workbook(output).worksheets
    assert (sheet.title, sheet.freeze_panes, sheet.auto_filter.ref) == ("May", "A2", "A1:E4")
    assert (sheet["B2"].number_format, sheet["C2"].number_format) == ("d mmm yy", "000")
    assert (sheet["E2"].data_type, sheet["C3"].data_type) == ("s", "e")
    links = {cell: sheet[cell].hyperlink.target for cell in ("A2", "B4")}
    assert links == {"A2": "https://b.test/?x=1&y=2", "B4": "https://a.test"}
    columns = [sheet.column_dimensions[letter] for letter in "ABCDE"]
    assert [(c.min, c.max, c.hidden) for c in columns] == [(n, n, n == 3) for n in range(1, 6)]
    assert columns[1].width > len("2025-02-03") and columns[4].width == 60
    assert list(read_table(output, ["day"]))[1] == ("2",)
    assert capsys.readouterr().err == (
        "warning: the new table leaves out the rows above the table, and the other sheets, and "
        "fonts and colours\n"
    )


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (417, "00000", "00417"),
        (0.125, "0%", "13%"),
        (0.125, "0.0%", "12.5%"),
        (-1234.5, "#,##0.00", "-1,234.50"),
        (1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "$1,234.50"),
        (9, "#,##0.00\\ [$€-407]", "9.00 €"),
        (0.1 + 0.2, "General", "0.3"),
        (1500, "0.00E+00", "1500"),
        (datetime.datetime(2025, 2, 3), "dd/mm/yyyy", "2025-02-03"),
        (datetime.datetime(2025, 2, 3, 4, 5), "dd/mm/yyyy hh:mm", "2025-02-03 04:05:00"),
        (datetime.timedelta(hours=26, minutes=5), "[h]:mm:ss", "26:05:00"),
        (False, "General", "FALSE"),
        ("up_x000D_\ndown _xD83D__xDE00_ _x005F_x0041_", "General", "up\ndown 😀 _x0041_"),
    ],
)
def test_a_csv_gets_what_the_sheet_shows(tmp_path, value, number_format, text):
    book = openpyxl.Workbook()
    book.active.append(["source", "n"])
    book.active.append(["a", value])
    book.active["B2"].number_format = number_format
    book.save(tmp_path / "a.xlsx")
    with extend(tmp_path / "a.xlsx", tmp_path / "a.csv").open(newline="") as file:
        assert list(csv.reader(file))[1][1] == text


def test_shared_texts_are_read_as_excel_stores_them(tmp_path):
    path = workbook(tmp_path / "a.xlsx", May=[["source"], [1], [0]])
    rewrite_sheet(path, b't="n"', b't="s"')
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    kind = openpyxl.xml.constants.SHARED_STRINGS
    listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].decode().replace("</Types>", listed)
    parts["xl/sharedStrings.xml"] = (
        f'<sst xmlns="{openpyxl.xml.constants.SHEET_MAIN_NS}"><si><t>_x005F_x0041_</t></si>'
        "<si><r><t>Low </t></r><r><t>tide</t></r></si></sst>"
    )
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    assert list(read_table(path, ["source"])) == [("Low tide",), ("_x0041_",)]


def test_an_uncomputed_formula_in_another_column_is_named_before_the_work(tmp_path, capsys):
    def compute(rows):
        assert "no spreadsheet has computed" in (told := capsys.readouterr().err)
        assert "sheet 'May', cell B2" in told
        return shouted(rows)

    path = workbook(tmp_path / "a.xlsx", May=[["source", "n"], ["a", "=1+1"], ["b", "=1+2"]])
    assert values(extend(path, tmp_path / "b.xlsx", compute=compute))[1] == ["a", None, "=A"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.csv",
            'March\nsource;n\n"a\nb";007\n\nc\nd;1;;\n',
            'source;n;summary\n"a\nb";007;"\'=A\nB"\nc;;\'=C\nd;1;\'=D\n',
        ),
        ("a.csv", "source\n", "source,summary\n"),
        ("a.csv", "\ufeffsource\né\n", "\ufeffsource,summary\né,'=É\n"),
        ("a.csv", '"the\nday",source\n1,a\n', '"the\nday",source,summary\n1,a,\'=A\n'),
        ("a.csv", "source,n,n,\na,1,2,3\n", "source,n,n,,summary\na,1,2,3,'=A\n"),
        ("a.csv", "source,@n\n+1 a,'=2\n", "source,@n,summary\n+1 a,'=2,'=+1 A\n"),
        ("a.tsv", 'source\n"a" b\n', 'source\tsummary\n"""a"" b"\t"\'=""A"" B"\n'),
        (
            "a.json",
            '{"source": "é", "n": 1.5}',
            '[\n{"source": "é", "n": 1.5, "summary": "=É"}\n]\n',
        ),
        (
            "a.jsonl",
            '{"source": "a", "n": [NaN]}',
            '{"source": "a", "n": [null], "summary": "=A"}\n',
        ),
    ],
)
def test_a_text_table_keeps_its_cells_and_its_style(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    assert extend(tmp_path / name, tmp_path / f"new-{name}").read_text() == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_csv_keeps_its_encoding(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("source\né\n", encoding)
    output = extend(tmp_path / "a.csv", tmp_path / "b.csv", encoding=encoding)
    assert output.read_bytes() == "source,summary\né,'=É\n".encode(encoding)


def test_a_character_that_the_encoding_lacks_is_not_lost(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("source\nµ\n", "cp1252")
    output = extend(tmp_path / "a.csv", tmp_path / "b.csv", encoding="cp1252")
    assert output.read_text("cp1252") == "source,summary\nµ,'=&#924;\n"
    assert "cp1252 lacks some characters" in capsys.readouterr().err


def test_the_extension_decides_what_lines_become(tmp_path):
    path = tmp_path / "a.lines"
    path.write_text("@a, b\n")
    row = {"source": "@a, b", "summary": "=@A, B"}
    written = 'source,summary\n"\'@a, b","\'=@A, B"\n'
    assert extend(path, tmp_path / "a.csv").read_text() == written
    assert gzip.decompress(extend(path, tmp_path / "a.csv.gz").read_bytes()).decode() == written
    assert gzip.decompress(extend(path, tmp_path / "a.gz").read_bytes()) == b"=@A, B\n"
    assert json.loads(extend(path, tmp_path / "a.json").read_text()) == [row]
    assert pyarrow.parquet.read_table(extend(path, tmp_path / "a.parquet")).to_pylist() == [row]
    (tmp_path / "b.csv").write_text("n,source\n1,a\n")
    assert extend(tmp_path / "b.csv", tmp_path / "b.txt").read_text() == "=A\n"
    with pytest.raises(InputError, match="end its name in .csv"):
        extend(path, tmp_path / "a.xls", compute=never_called)


def test_parquet_keeps_its_types_and_its_nan_is_null_in_json(tmp_path):
    columns = {"source": ["a"] * 2000, "n": pyarrow.array(range(2000), "int16")}
    columns |= {"share": [float("nan")] * 2000, "by": [{"names": ["x"]}] * 2000}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.pq", row_group_size=700)
    found = pyarrow.parquet.read_table(extend(tmp_path / "a.pq", tmp_path / "b.pq"))
    assert found.drop_columns("summary").schema == pyarrow.parquet.read_schema(tmp_path / "a.pq")
    assert found["n"].to_pylist() == list(range(2000))
    text = extend(tmp_path / "a.pq", tmp_path / "a.json").read_text()
    first = {"source": "a", "n": 0, "share": None, "by": {"names": ["x"]}, "summary": "=A"}
    assert json.loads(text, parse_constant=pytest.fail)[0] == first


@pytest.mark.parametrize(
    ("name", "text", "output", "message"),
    [
        ("a.csv", "source\na\nb\nc,d\n", "b.csv", "line 4: 2 fields"),
        ("a.csv", "source,Summary\na,b\n", "b.csv", "line 1: .*--summary_column"),
        ("a.jsonl", '{"source": ""}\n{"source": "", "summary": 1}', "b.csv", "line 2: .*already"),
        ("a.csv", f"source,n\na,{'😀' * 17_000}\n", "b.xlsx", "line 2, column 'n': .*32,767"),
        ("a.csv", "source\na\n", "a.csv/b.xlsx", "a.csv"),
    ],
    ids=["last row", "column", "later column", "long cell", "folder"],
)
def test_a_fault_is_found_before_the_work(tmp_path, name, text, output, message):
    (tmp_path / name).write_text(text)
    with pytest.raises((InputError, OSError), match=message):
        extend(tmp_path / name, tmp_path / output, compute=never_called)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("output", ["b.txt", "b.csv", "b.jsonl"])
def test_a_pipe_is_answered_before_it_ends(tmp_path, output):
    os.mkfifo(pipe := tmp_path / "a.lines")
    answered, waits = threading.Event(), []

    def feed():
        with pipe.open("w") as file:
            print("a", file=file, flush=True)
            waits.append(answered.wait(60))
            print("b", file=file)

    def compute(rows):
        return (answered.set() or cells for cells in shouted(rows))

    threading.Thread(target=feed, daemon=True).start()
    assert "=B" in extend(pipe, tmp_path / output, compute=compute).read_text()
    assert waits == [True]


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
        [str(stories / "2.json"), "b", None, 7, "=_x000B_me", "=B"],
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
    found = pyarrow.parquet.read_table(extend(stories, tmp_path / "out.parquet", "story.text"))
    assert found.column_names[:2] == ["file", "story.text"]
    assert found["id"].to_pylist() == ["100000000000000001", "7"]


def test_no_column_is_lost_between_kinds(tmp_path):
    (tmp_path / "a.csv").write_text("source,n,n,\na,007,2,3\n")
    assert values(extend(tmp_path / "a.csv", tmp_path / "a.xlsx")) == [
        ["source", "n", "n", None, "summary"],
        ["a", "007", "2", "3", "=A"],
    ]
    (row,) = json.loads(extend(tmp_path / "a.csv", tmp_path / "a.json").read_text())
    assert row == {"source": "a", "n": "007", "n 3": "2", "4": "3", "summary": "=A"}
    pyarrow.parquet.write_table(pyarrow.table({"n": [1.5], "source": ["a"]}), tmp_path / "a.pq")
    written = extend(tmp_path / "a.pq", tmp_path / "a.tsv").read_text()
    assert written == "n\tsource\tsummary\n1.5\ta\t'=A\n"
