"""Jobs that are killed, changed, spread over shards, or kept in a bucket."""

import json
import shutil
import signal

import pyarrow.parquet
import pytest

from tests.helpers import lines, run, run_process, snapshot, write
from tfrecords_tools.base import iterating, remote
from tfsum import InputError, check, summarize
from tfsum.api import checking, summarizing
from tfsum.jobs.parts import Parts

BLOCK = 4
# Runs `summarize` in blocks of 4 rows, and kills it at the Nth call of a function.
KILLED = f"""
import importlib, os, sys
from tfrecords_tools.base import command
from tfsum import summarize
from tfsum.api import summarizing
summarizing.SLOW_BLOCK = {BLOCK}
module, owner, name, calls = sys.argv.pop(1).split(":")
owner, left = getattr(importlib.import_module(module), owner), [int(calls)]
def deadly(*arguments, original=getattr(owner, name), **keywords):
    left[0] -= 1
    return original(*arguments, **keywords) if left[0] else os.kill(os.getpid(), 9)
setattr(owner, name, deadly)
command.run(summarize.main)
"""


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(summarizing, "SLOW_BLOCK", BLOCK)
    monkeypatch.setattr(checking, "QUICK_BLOCK", BLOCK)


def stop_at_save(monkeypatch, number):
    save = Parts.save

    def interrupted(parts, block, outcomes):
        if block == number:
            monkeypatch.setattr(Parts, "save", save)
            raise KeyboardInterrupt
        save(parts, block, outcomes)

    monkeypatch.setattr(Parts, "save", interrupted)
    return pytest.raises(KeyboardInterrupt)


def pairs(count, start=0):
    return [
        {"id": n, "source": f"Leeds won {n} games.", "summary": f"Leeds win {n + n % 2} games"}
        for n in range(start, start + count)
    ]


def warned(rows):
    return [(row["id"], bool(row["warnings"])) for row in rows]


@pytest.mark.slow
def test_summarize_gives_the_same_file_after_kills_at_every_stage(demo, tiny_t5, tmp_path):
    texts = write(tmp_path / "texts.txt", [*lines(demo / "test.src")[:17], ""])
    flags = [f"--pretrained={tiny_t5('flan')}", f"--input={texts}", "--max_length=5", "--n_best=2"]
    unbroken = run_process("-c", KILLED, "os:path:ismount:0", *flags, f"--output={tmp_path}/a.csv")
    assert unbroken.returncode == 0
    output, parts = tmp_path / "b.csv", tmp_path / "b.csv.parts"
    flags.append(f"--output={output}")
    for point, kept, is_written in (
        ("pathlib:Path:replace:4", 2, False),  # While the third block is saved.
        ("tfsum.jobs.parts:Parts:save:3", 4, False),
        ("pathlib:Path:replace:2", 5, False),  # While the output is saved.
        ("pathlib:Path:unlink:3", 3, True),  # While the blocks are removed.
    ):
        assert run_process("-c", KILLED, point, *flags).returncode == -signal.SIGKILL
        assert (len([*parts.glob("*.part")]), output.exists()) == (kept, is_written)
    output.unlink()
    last = run_process("-c", KILLED, "os:path:ismount:0", *flags, text=True)
    assert "Going on after 10 of 18 rows" in last.stderr
    assert output.read_bytes() == (tmp_path / "a.csv").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.csv", "texts.txt"]


def test_another_job_is_refused_by_its_difference_and_the_parts_stay(
    demo, tiny_t5, tmp_path, monkeypatch
):
    texts = lines(demo / "test.src")[:6]
    model = shutil.copytree(tiny_t5("flan"), tmp_path / "model")
    flags = {"pretrained": model, "max_length": 2, "beam_size": 1, "output": tmp_path / "out.txt"}
    flags["input"] = write(tmp_path / "a.txt", texts)
    with stop_at_save(monkeypatch, 1):
        run(summarize, **flags)
    before = snapshot(tmp_path / "out.txt.parts")
    for changes, cause in (
        ({"input": write(tmp_path / "b.txt", texts[::-1])}, "the input has changed"),
        ({"pretrained": tiny_t5("t5")}, "the model has changed"),
        ({"judge": model}, "the judge has changed"),
        ({"max_length": 3}, "--max_length was 2 and is now 3"),
        ({"quantization": "int8"}, "--quantization was None and is now 'int8'"),
    ):
        with pytest.raises(InputError, match=f"another job: {cause}\\. Run"):
            run(summarize, **flags | changes)
    assert snapshot(tmp_path / "out.txt.parts") == before and not flags["output"].exists()
    run(summarize, **flags | {"batch_size": 1, "pretrained": tiny_t5("flan")})
    assert len(lines(flags["output"])) == 6


def test_long_texts_end_a_block_sooner(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(iterating, "_MOST_CHARACTERS", 100)
    rows = pairs(7)
    rows[1]["source"] *= 10
    flags = {"judge": "none", "output": tmp_path / "out.jsonl"}
    flags["input"] = write(tmp_path / "in.jsonl", map(json.dumps, rows))
    with stop_at_save(monkeypatch, 1):
        run(check, **flags)
    run(check, **flags)
    assert "Going on after 2 of 7 rows" in capsys.readouterr().err
    assert warned(map(json.loads, lines(flags["output"]))) == [(n, n % 2 == 1) for n in range(7)]


def test_check_goes_on_and_repeats_a_damaged_block(tmp_path, monkeypatch, capsys):
    flags = {"judge": "none", "output": tmp_path / "out.jsonl"}
    flags["input"] = write(tmp_path / "in.jsonl", map(json.dumps, pairs(14)))
    with stop_at_save(monkeypatch, 3):
        run(check, **flags)
    (tmp_path / "out.jsonl.parts/000001.part").write_text("[[")
    run(check, **flags)
    assert "Going on after 8 of 14 rows" in capsys.readouterr().err
    assert warned(map(json.loads, lines(flags["output"]))) == [(n, n % 2 == 1) for n in range(14)]


def test_a_folder_of_the_user_is_never_taken_for_the_parts(tmp_path):
    (tmp_path / "out.jsonl.parts").mkdir()
    write(tmp_path / "out.jsonl.parts/notes.txt", ["mine"])
    source = write(tmp_path / "in.jsonl", map(json.dumps, pairs(1)))
    with pytest.raises(InputError, match="move it away"):
        run(check, judge="none", input=source, output=tmp_path / "out.jsonl")
    assert lines(tmp_path / "out.jsonl.parts/notes.txt") == ["mine"]


def test_a_folder_of_shards_gives_one_that_is_marked_complete_last(tmp_path, monkeypatch):
    names = ["2025/part-2.parquet", "2025/part-10.parquet", "2026/part-1.parquet"]
    for at, name in enumerate(names):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(pairs(3, 3 * at)), path)
    flags = {"judge": "none", "input": tmp_path / "in", "output": (out := tmp_path / "out")}
    with stop_at_save(monkeypatch, 2):
        run(check, **flags)
    assert [path.name for path in out.iterdir()] == [".parts"]
    run(check, **flags)
    rows = [row for name in names for row in pyarrow.parquet.read_table(out / name).to_pylist()]
    assert warned(rows) == [(n, n % 2 == 1) for n in range(9)] and "file" not in rows[0]
    files = sorted((x for x in out.rglob("*") if x.is_file()), key=lambda x: x.stat().st_mtime_ns)
    assert len(files) == 5 and (out / "_SUCCESS").stat().st_mtime_ns == files[-1].stat().st_mtime_ns
    with pytest.raises(InputError, match="holds other files, such as 2025/part-10.parquet"):
        run(check, **flags | {"input": tmp_path / "in/2026"})
    with pytest.raises(InputError, match="holds other files|would overwrite"):
        run(check, **flags | {"input": tmp_path / "in/*/*.parquet", "output": tmp_path / "in"})


def test_an_empty_file_gives_an_empty_shard(tmp_path):
    (tmp_path / "in").mkdir()
    write(tmp_path / "in/a.csv", ["source,summary", "Leeds won 2 games.,Leeds win 3 games"])
    (tmp_path / "in/b.csv").touch()
    run(check, judge="none", input=tmp_path / "in", output=tmp_path / "out")
    assert lines(tmp_path / "out/a.csv")[1].endswith("number: 3")
    assert (tmp_path / "out/b.csv").read_bytes() == b""


@pytest.fixture
def bucket(monkeypatch):
    """A client of a bucket named `desk`, on an S3 server of this process's own."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    remote._file_system.cache_clear()  # It knows the last test's server.
    client = boto3.client("s3")
    client.create_bucket(Bucket="desk")
    yield client
    for item in client.list_objects_v2(Bucket="desk").get("Contents", ()):
        client.delete_object(Bucket="desk", Key=item["Key"])
    server.stop()


def test_a_job_reads_resumes_and_writes_in_a_bucket(bucket, tmp_path, monkeypatch, capsys):
    for at in range(2):
        body = "\n".join(map(json.dumps, pairs(5, 5 * at)))
        bucket.put_object(Bucket="desk", Key=f"in/part-{at}.jsonl", Body=body)
    flags = {"judge": "none", "input": "s3://desk/in", "output": "s3://desk/out"}
    with stop_at_save(monkeypatch, 2):
        run(check, **flags)
    run(check, **flags)
    assert "Going on after 8 of 10 rows" in capsys.readouterr().err
    keys = [x["Key"] for x in bucket.list_objects_v2(Bucket="desk", Prefix="out")["Contents"]]
    assert {*keys} - {"out/"} == {
        "out/_SUCCESS",
        "out/_tfsum.json",
        "out/part-0.jsonl",
        "out/part-1.jsonl",
    }
    second = bucket.get_object(Bucket="desk", Key="out/part-1.jsonl")["Body"].read()
    assert warned(map(json.loads, second.splitlines())) == [(n, n % 2 == 1) for n in range(5, 10)]

    run(check, judge="none", input="s3://desk/in/part-0.jsonl", output="s3://desk/one.parquet")
    again = {"input": "s3://desk/one.parquet", "output": "s3://desk/two.jsonl.gz"}
    run(check, judge="none", **again)
    run(check, judge="none", input=again["output"], output=tmp_path / "three.jsonl")
    assert [json.loads(line)["id"] for line in lines(tmp_path / "three.jsonl")] == [*range(5)]
    with pytest.raises(InputError, match="s3://desk/none: no such file or folder"):
        run(check, judge="none", input="s3://desk/none", output=tmp_path / "x.csv")


# Interrupts an upload to `s3://desk/out`, after two of its reads.
INTERRUPTED = """
import io, os, pathlib, signal, sys
from tfrecords_tools.base import command, remote
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
class Source(io.BytesIO):
    def read(self, size):
        if self.tell() > size:
            os.kill(os.getpid(), int(sys.argv[1]))
        return super().read(size)
pathlib.Path.open = lambda *_: Source(bytes(30 * 2**20))
command.run(lambda _: remote.folder_path("s3://desk/out").upload(pathlib.Path(sys.executable)))
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_upload_leaves_the_earlier_object(bucket, number):
    bucket.put_object(Bucket="desk", Key="out", Body=b"earlier")
    assert run_process("-c", INTERRUPTED, int(number)).returncode == 128 + number
    assert bucket.get_object(Bucket="desk", Key="out")["Body"].read(99) == b"earlier"


def test_a_shard_in_a_bucket_costs_a_few_requests(bucket, monkeypatch):
    from moto.s3.responses import S3Response

    requests, counts, original = [], [], S3Response.setup_class
    monkeypatch.setattr(S3Response, "setup_class", lambda *a: requests.append(1) or original(*a))
    for shards in (2, 12):
        for at in range(shards):
            bucket.put_object(Bucket="desk", Key=f"in/{at}.jsonl", Body=json.dumps(pairs(1)[0]))
        monkeypatch.setattr(checking, "QUICK_BLOCK", 99)
        requests.clear()
        run(check, judge="none", input="s3://desk/in", output=f"s3://desk/out{shards}/")
        counts.append(len(requests))
    assert 3 <= (counts[1] - counts[0]) / 10 <= 10
