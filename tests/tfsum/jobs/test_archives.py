"""Archives as Spark, Hive and pandas write them come back whole, and nothing else is touched."""

import csv
import datetime
import decimal
import json
import random
import resource
import urllib.parse

import pandas
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from tests.helpers import lines, run, run_process, snapshot, write
from tfrecords_tools.tables import lines as line_reading
from tfsum import InputError, check
from tfsum.jobs.parts import Parts

ROW = {"source": "Hull won 2 games.", "summary": "Hull win 3 games"}
END_OF_TIME = datetime.datetime(9999, 12, 31)
VALUES = {
    pa.int8(): [-128, 127],
    pa.int64(): [-(2**63), 2**63 - 1],
    pa.uint64(): [0, 2**64 - 1],
    pa.float32(): [0.1, float("inf"), -0.0],
    pa.bool_(): [True, False],
    pa.large_string(): ["", "007", "\0😀"],
    pa.binary(): [b"", b"\xff\0"],
    pa.decimal128(38, 9): [decimal.Decimal("9" * 29 + ".000000001")],
    pa.date32(): [-719162, 2932896, 5_000_000],
    pa.timestamp("ns", "Asia/Kolkata"): [1, 2**63 - 1],
    pa.timestamp("us"): [253402214400 * 10**6, -(2**62)],
    pa.timestamp("ms", "America/New_York"): [1699162200000, 1699165800000],
    pa.duration("ns"): [1_500_000_001, -1],
    pa.time64("ns"): [1, 86_399_999_999_999],
    pa.null(): [None],
}


def checked(source, output):
    run(check, judge="none", input=source, output=output)
    return output


def parquet(path, options=(), **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({k: [v] for k, v in ROW.items()} | columns), path, **dict(options))
    return path


def jsonl(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write(path, map(json.dumps, rows))


def csv_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def random_column(rng, depth=0):
    """Returns a type, and a function that draws a value of it."""
    shape = rng.choice(["leaf"] * (2 + 9 * depth) + ["list", "struct", "map"])
    if shape == "leaf":
        kind = rng.choice([*VALUES])
        return kind, lambda: rng.choice([None, *VALUES[kind]])
    inner, draw = random_column(rng, depth + 1)
    kind, filled = {
        "list": (pa.list_(pa.field("element", inner)), lambda: [draw()] * rng.randrange(3)),
        "struct": (pa.struct({"a.b": inner, "c": inner}), lambda: {"a.b": draw(), "c": draw()}),
        "map": (pa.map_(pa.string(), inner), lambda: [("key", draw())]),
    }[shape]
    return kind, lambda: rng.choice([None, filled(), filled()])


@pytest.mark.parametrize("seed", range(5))
def test_every_row_value_and_type_of_a_random_archive_comes_back(tmp_path, seed):
    rng, size = random.Random(seed), 300
    columns = {
        "id": range(size),
        "source": [f"Hull won {n} games." for n in range(size)],
        "summary": [f"Hull win {n + n % 2} games" for n in range(size)],
        "year": pa.array(rng.choices([1999, 2024], k=size), pa.int32()),
        "desk": rng.choices(rng.sample(["city", "a/b c", "x=1", "ß", None], 2), k=size),
    }
    for number in range(12):
        kind, draw = random_column(rng)
        columns[f"c{number}"] = pa.array([draw() for _ in range(size)], kind)
    keys = rng.sample(["year", "desk"], rng.randrange(3))
    pyarrow.dataset.write_dataset(
        pa.table(columns),
        tmp_path / "in",
        format="parquet",
        max_rows_per_file=200,
        max_rows_per_group=rng.choice([7, 200]),
        **({"partitioning": keys, "partitioning_flavor": "hive"} if keys else {}),
    )

    def read(path):
        table = pyarrow.dataset.dataset(path, partitioning="hive").to_table()
        return table.take(pa.compute.sort_indices(table["id"]))

    given = read(tmp_path / "in")
    folder, one = (read(checked(tmp_path / "in", tmp_path / x)) for x in ("out", "out.parquet"))
    assert folder.drop_columns("warnings").equals(given)
    assert one.drop_columns(["file", "warnings", *keys]).equals(given.drop_columns(keys))
    assert one.select(keys).to_pylist() == given.select(keys).to_pylist()
    for table in (folder, one):
        assert [bool(x) for x in table["warnings"].to_pylist()] == [n % 2 == 1 for n in range(size)]
    assert len(lines(checked(tmp_path / "in", tmp_path / "out.jsonl"))) == size


def test_sparks_times_and_schema(tmp_path):
    times = {"until": [END_OF_TIME], "spans": [[{"end": END_OF_TIME}]]}
    table = pa.table({k: [v] for k, v in ROW.items()} | times)
    table = table.replace_schema_metadata(
        {"org.apache.spark.sql.parquet.row.metadata": "{}", "org.apache.spark.version": "4.0.0"}
    )
    with pq.ParquetWriter(
        tmp_path / "a.parquet",
        table.schema,
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(table.schema.metadata)
    found = pq.read_table(checked(tmp_path / "a.parquet", tmp_path / "b.parquet"))
    instant = END_OF_TIME.replace(tzinfo=datetime.UTC)
    assert found.select(times).to_pylist() == [{"until": instant, "spans": [{"end": instant}]}]
    assert [*found.schema.metadata] == [b"org.apache.spark.version"]


def test_a_csv_keeps_an_index_a_fraction_and_a_far_year(tmp_path):
    frame = pandas.DataFrame([ROW] * 2, index=pandas.RangeIndex(1001, 1003, name="story"))
    frame.to_parquet(tmp_path / "a.parquet")
    found = csv_rows(checked(tmp_path / "a.parquet", tmp_path / "a.csv"))
    assert [row["story"] for row in found] == ["1001", "1002"]
    again = pandas.read_parquet(checked(tmp_path / "a.parquet", tmp_path / "b.parquet"))
    pandas.testing.assert_frame_equal(again.drop(columns="warnings"), frame)
    odd = {"took": pa.array([1500], "duration[ms]"), "until": pa.array([3_000_000], "date32")}
    (row,) = csv_rows(checked(parquet(tmp_path / "c.parquet", **odd), tmp_path / "c.csv"))
    assert row["took"] == "0:00:01.5" and row["until"].startswith("10183-")


def test_json_keeps_its_long_numbers_and_keys_that_would_collide(tmp_path):
    line = (
        json.dumps(ROW)[:-1] + ', "x": 0.1234567890123456789012, "a": {"b": 2}, "a.b": 1, "z": {}'
    )
    source = write(tmp_path / "a.jsonl", [line + "}"])
    assert lines(checked(source, tmp_path / "b.jsonl")) == [line + ', "warnings": "number: 3"}']
    (row,) = csv_rows(checked(source, tmp_path / "b.csv"))
    assert [*row.values()][2:-1] == ["0.1234567890123456789012", "2", "1", "{}"]


def test_sparks_json_stays_lines_and_may_leave_out_a_null(tmp_path, capsys):
    jsonl(tmp_path / "in/part-0.json", {"source": "Hull won."})
    jsonl(tmp_path / "in/part-1.json", ROW, ROW)
    jsonl(tmp_path / "in/part-2.json")
    out = checked(tmp_path / "in", tmp_path / "out")
    assert "part-0.json, line 1 has no 'summary'" in capsys.readouterr().err
    assert json.loads((out / "part-0.json").read_text())["warnings"] == "blank"
    assert [len((out / f"part-{n}.json").read_text().splitlines()) for n in range(3)] == [1, 2, 0]
    assert len([*map(json.loads, lines(checked(tmp_path / "in", tmp_path / "one.json")))]) == 3
    with pytest.raises(InputError, match="no column 'title'"):
        run(check, judge="none", input=tmp_path / "in", summary_column="title")


def test_each_file_is_read_once_skipped_by_its_name_or_refused(tmp_path):
    for name in ("part-0.parquet", "000000_0", "_temporary/0/part-0.parquet", ".part-1.parquet"):
        parquet(tmp_path / "in" / name)
    for name in ("_SUCCESS", "README.md"):
        (tmp_path / "in" / name).touch()
    found = csv_rows(checked(tmp_path / "in", tmp_path / "a.csv"))
    assert [row["file"].rpartition("/")[2] for row in found] == ["000000_0", "part-0.parquet"]
    assert len(csv_rows(checked(tmp_path / "in/**/*.parquet", tmp_path / "a.csv"))) == 1
    (tmp_path / "in/part-2.json.bz2").touch()
    with pytest.raises(InputError, match="part-2.json.bz2 can't be read"):
        checked(tmp_path / "in", tmp_path / "b.csv")
    jsonl(tmp_path / "in/_delta_log/0.json", {"remove": {"path": "part-0.parquet"}})
    with pytest.raises(InputError, match="holds a Delta table.*plain Parquet"):
        checked(tmp_path / "in", tmp_path / "b.csv")


def test_a_lone_partition_is_kept_as_folders_or_as_columns(tmp_path):
    folder = f"year=2024/code=007/desk={urllib.parse.quote('a/b', safe='')}"
    jsonl(tmp_path / "in" / folder / "part-0.json", ROW)
    checked(tmp_path / "in", f"{tmp_path}/out.v2/")
    assert (tmp_path / "out.v2" / folder / "part-0.json").is_file()
    row = json.loads(checked(tmp_path / "in", tmp_path / "a.jsonl").read_text())
    assert (row["year"], row["code"], row["desk"]) == (2024, "007", "a/b")


def test_schemas_are_unified_or_refused(tmp_path):
    parquet(tmp_path / "in/a.parquet", day=[None], n=pa.array([1], "int8"))
    parquet(tmp_path / "in/b.parquet", n=[2], day=[datetime.date(2024, 5, 1)], more=[[1.5]])
    found = pq.read_table(checked(tmp_path / "in", tmp_path / "a.parquet"))
    assert found.select(["n", "day", "more"]).to_pydict() == {
        "n": [1, 2],
        "day": [None, datetime.date(2024, 5, 1)],
        "more": [None, [1.5]],
    }
    parquet(tmp_path / "in/c.parquet", n=["three"])
    with pytest.raises(InputError, match="don't fit into one.*name a folder"):
        checked(tmp_path / "in", tmp_path / "b.parquet")


@pytest.mark.parametrize("output", ["out", "out.csv"])
@pytest.mark.parametrize("change", ["reversed", "longer", "shorter"])
def test_an_input_that_changes_meanwhile_is_refused(tmp_path, monkeypatch, change, output):
    rows, save = [ROW, ROW | {"summary": "Hull win"}], Parts.save
    shard = jsonl(tmp_path / "in/a.jsonl", *rows)

    def changing(*arguments):
        jsonl(shard, *{"reversed": rows[::-1], "longer": rows * 2, "shorter": rows[:1]}[change])
        save(*arguments)

    monkeypatch.setattr(Parts, "save", changing)
    with pytest.raises(InputError, match="changed while the job ran"):
        checked(tmp_path / "in", tmp_path / output)
    names = {path.name for path in snapshot(tmp_path)} - {"_tfsum.json"}
    assert (
        names == {"a.jsonl", "job.json", "000000.part"} and not (tmp_path / "out/a.jsonl").exists()
    )
    assert next(tmp_path.rglob("*.parts")).stat().st_mode & 0o077 == 0
    jsonl(shard, *rows)
    assert checked(tmp_path / "in", tmp_path / output).exists()


def test_the_input_is_read_twice(tmp_path, monkeypatch):
    source, ends, original = jsonl(tmp_path / "a.jsonl", ROW, ROW), [], line_reading._with_line_ends

    def counted(*arguments):
        yield from original(*arguments)
        ends.append(True)

    monkeypatch.setattr(line_reading, "_with_line_ends", counted)
    checked(source, tmp_path / "b.csv")
    assert len(ends) == 2


def test_only_what_tfsum_wrote_is_replaced_or_removed(tmp_path):
    for month in ("jan", "feb"):
        jsonl(tmp_path / month / "part-0.json", ROW | {"month": month})
    jsonl(tmp_path / "model/model.json", {"format_version": 5})
    jsonl(tmp_path / "a.csv.parts/job.json", {"mine": 1})
    jsonl(tmp_path / "b.csv.parts/.notes", {"mine": 1})
    before = snapshot(tmp_path)
    for output, refusal in (
        ("feb", "holds other files, such as part-0.json"),
        ("model/model.json", "belongs to a model"),
        ("a.csv", "move it away"),
        ("b.csv", "move it away"),
    ):
        with pytest.raises(InputError, match=refusal):
            checked(tmp_path / "jan", tmp_path / output)
    assert snapshot(tmp_path) == before
    for month in ("jan", "feb"):
        out = checked(tmp_path / month, tmp_path / "out")
        assert json.loads((out / "part-0.json").read_text())["month"] == month


@pytest.mark.parametrize("output", ["s3://", "hdfs://cluster/out"])
def test_a_url_that_cannot_work_is_refused(tmp_path, output):
    with pytest.raises(InputError, match="a URL must be s3://BUCKET"):
        checked(jsonl(tmp_path / "a.jsonl", ROW), output)


@pytest.mark.slow
def test_a_full_disk_gives_one_error_for_a_workbook(tmp_path):
    source = jsonl(tmp_path / "a.jsonl", *(ROW | {"notes": f"{n} " * 999} for n in range(200)))
    done = run_process(
        *("-m", "tfsum.check", "--judge=none", f"--input={source}", f"--output={tmp_path}/a.xlsx"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)),
        text=True,
    )
    assert done.stderr.splitlines() == [f"error: {tmp_path}/a.xlsx: File too large"]
