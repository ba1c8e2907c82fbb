"""The suites `summarize` and `ready`, which time whole processes."""

import itertools
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.generated import write_demo_corpus
from tfrecords_tools.tables.lines import read_lines
from tfsum.benchmarks.timing import Comparison, Speed, Turn, Work, time_in_turns

IMPORTS = "import tensorflow, tensorflow_text, keras"
# The shorter input must take far longer than the second or so by which start-up times vary.
STREAMED_LINES = 20_000
_TRACED_LINES = 16  # Enough for `summarize` to build its graph, and too few to take any time.
READY_MODEL = "google/flan-t5-base"
# It prints the seconds of the imports, and those of loading and a first call, less a second call.
_GETTING_READY = f"""
import sys, time
times = [time.perf_counter()]
{IMPORTS}
times.append(time.perf_counter())
import tfsum
name, quantization, *texts = sys.argv[1:]
asked = dict(faithful=True, max_chars=60, suffix="Write a title for this article:")
model = tfsum.load(pretrained=name, judge=name, quantization=quantization or None, **asked)
for _ in range(2):
    model.checked(texts)
    times.append(time.perf_counter())
print(times[1] - times[0], 2 * times[2] - times[1] - times[3])
"""


def first_texts(path: Path, most: int) -> list[str]:
    """Returns up to `most` of the file's first lines that are not blank."""
    texts = list(itertools.islice(filter(str.strip, read_lines(path)), most))
    if not texts:
        raise InputError(f"{path} has no text")
    return texts


def run_command(name: str, *flags: str) -> None:
    _run_python("-m", f"tfsum.{name}", *flags)


def _run_python(*arguments: str) -> bytes:
    done = subprocess.run([sys.executable, *arguments], capture_output=True)
    if done.returncode:
        raise InputError(f"{arguments[1]} failed: {done.stderr.decode().strip()}")
    return done.stdout


def demo_model(scratch: Path) -> tuple[Path, Path]:
    """Trains the `headline` recipe on the demo corpus, just until it ends its summaries.

    Returns the model's folder and the file of test texts.
    """
    write_demo_corpus(scratch)
    corpus = f"--train_source={scratch}/train.src", f"--train_target={scratch}/train.tgt"
    recipe = "--flagfile=configs/headline.flags", "--train_steps=300", "--teacher=textblob"
    run_command("train", *recipe, *corpus, f"--model_dir={scratch}/model")
    return scratch / "model", scratch / "test.src"


def _process(arguments: Sequence[str]) -> Turn:
    """Returns a turn that runs Python once, and outputs the peak memory of its runs in GiB."""

    def turn(_: int) -> Work:
        _run_python(*arguments)
        return Work(1, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)

    return turn


def _time_processes(
    commands: Mapping[str, Sequence[str]], rounds: int, warms_up: bool = True
) -> dict[str, Speed]:
    rivals = {name: partial(_process, arguments) for name, arguments in commands.items()}
    speeds, peaks = time_in_turns(rivals, rounds, warms_up)
    return {name: speed._replace(peak_gib=peaks[name][-1]) for name, speed in speeds.items()}


def summarize_suite(
    model_dir: Path | None, texts_file: Path | None, rounds: int
) -> Iterator[tuple[str, Comparison]]:
    """Yields the start-up time over the imports' time, then the slowdown on ten times the lines.

    The second ratio leaves out the start-up time.
    """
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if not (model_dir and texts_file):
            model_dir, texts_file = demo_model(scratch)
        texts = first_texts(texts_file, STREAMED_LINES)

        def summarizing(lines: Sequence[str]) -> list[str]:
            path = scratch / f"{len(lines)}.txt"
            path.write_text("\n".join(lines) + "\n", encoding="utf-8")
            return ["-m", "tfsum.summarize", f"--model_dir={model_dir}", f"--input={path}"]

        starting = {"the imports": ["-c", IMPORTS], "one line": summarizing(texts[:1])}
        yield "start_vs_import", Comparison.of(_time_processes(starting, rounds), "processes")

        few = list(itertools.islice(itertools.cycle(texts), STREAMED_LINES))
        inputs = few, few * 10, few[:_TRACED_LINES]
        streaming = {f"{len(lines):,} lines": summarizing(lines) for lines in inputs}
        sides = _time_processes(streaming, rounds=1, warms_up=False)  # The files are cached by now.
    short, long, start = (1 / side.median for side in sides.values())
    peaks = [side.peak_gib for side in sides.values()]
    facts = {"memory_growth": peaks[1] / peaks[0]}
    yield "stream_growth", Comparison((long - start) / (short - start), "processes", sides, facts)


def ready_suite(texts_file: Path | None, rounds: int) -> Iterator[tuple[str, Comparison]]:
    """Yields the time to get a model ready over that of the imports, and int8's over float32's."""
    with tempfile.TemporaryDirectory() as scratch:
        write_demo_corpus(Path(scratch))
        texts = first_texts(texts_file or Path(scratch, "test.src"), 16)
    rates: dict[str, list[float]] = {"the imports": [], "float32": [], "int8": []}
    program = "-c", _GETTING_READY, READY_MODEL
    _run_python(*program, "int8", texts[0])  # This fills the caches.
    for _, quantization in itertools.product(range(rounds), ("", "int8")):
        imports, ready = map(float, _run_python(*program, quantization, *texts).split())
        rates["the imports"].append(1 / imports)
        rates[quantization or "float32"].append(1 / ready)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    speeds = [(n, Speed(statistics.median(x), min(x), max(x), peak)) for n, x in rates.items()]
    yield "ready_vs_import", Comparison.of(dict(speeds[:2]), "starts")
    yield "ready_int8_vs_float32", Comparison.of(dict(speeds[1:]), "starts")
