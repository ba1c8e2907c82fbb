"""The suite `serve`: how long ordinary requests wait while other clients abuse the server."""

import asyncio
import contextlib
import itertools
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import aiohttp

from tfrecords_tools.base.errors import InputError
from tfsum.benchmarks.commands import demo_model, first_texts, run_command
from tfsum.benchmarks.timing import Comparison, Speed, peak_gib

CLIENTS, STALLED_UPLOADS = 16, 256
HEAVY_REQUEST = {
    "signature_name": "with_limits",
    "inputs": {"text": ["A text."] * 64, "beam_size": 16, "min_length": 1024, "max_length": 1024},
}
PREDICT = "/v1/models/tfsum:predict"
_ROUND_SECONDS = 6
_START_SECONDS, _STOP_SECONDS = 240, 60
_SWAP_SECONDS = 600  # After this long, a new version counts as never served.


class Server(NamedTuple):
    """A running `tfsum.serve`."""

    process: subprocess.Popen[bytes]
    port: int
    log: Path


class Waits(NamedTuple):
    """The seconds that each answered request took, and how many requests failed."""

    seconds: list[float]
    failures: int


@contextlib.contextmanager
def running_server(export_dir: Path, log: Path, *flags: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "tfsum.serve", f"--export_dir={export_dir}", "--port=0"]
    with log.open("wb") as file, subprocess.Popen([*command, *flags], stderr=file) as process:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not (found := re.search(r"http://127.0.0.1:(\d+)\n", log.read_text())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise InputError(f"the server did not start: {log.read_text()}")
                time.sleep(0.1)
            yield Server(process, int(found[1]), log)
        finally:
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            finally:
                process.kill()


async def ordinary_waits(port: int, texts: Sequence[str], seconds: float, version: int) -> Waits:
    """Returns the waits of clients that each ask for one text at a time.

    They keep asking for at least `seconds`, and until the server is serving `version`.
    """
    waits: list[float] = []
    failures, next_texts, is_over = 0, itertools.cycle(texts), False

    async def ask(session: aiohttp.ClientSession) -> None:
        nonlocal failures
        is_last = False
        while not is_last:
            is_last = is_over  # So each client's last request goes to the new version.
            began = time.perf_counter()
            try:
                async with session.post(PREDICT, json={"instances": [next(next_texts)]}) as answer:
                    await answer.read()
                waits.append(time.perf_counter() - began)
            except (aiohttp.ClientError, TimeoutError):
                failures += 1

    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", raise_for_status=True) as session:
        clients = asyncio.gather(*(ask(session) for _ in range(CLIENTS)))
        await asyncio.sleep(seconds)
        async with asyncio.timeout(_SWAP_SECONDS):
            while (await (await session.get("/healthz")).json())["version"] != version:
                await asyncio.sleep(0.5)
        is_over = True
        await clients
    return Waits(waits, failures)


async def waits_under_abuse(
    port: int, texts: Sequence[str], seconds: float, export_dir: Path
) -> Waits:
    """Returns `ordinary_waits` while other clients send heavy requests and stall uploads.

    Meanwhile, version 1 of the export is copied as version 2, so that the server must swap models.
    """

    async def ask_too_much() -> None:
        url, timeout = f"http://127.0.0.1:{port}{PREDICT}", aiohttp.ClientTimeout()
        async with aiohttp.ClientSession(timeout=timeout, raise_for_status=True) as session:
            while True:
                await (await session.post(url, json=HEAVY_REQUEST)).read()

    async def stall() -> None:
        head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n"
        while True:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with contextlib.closing(writer):
                writer.write(head.encode() + b"{")
                await reader.readline()

    async with asyncio.TaskGroup() as group:
        abuse = [ask_too_much(), *(stall() for _ in range(STALLED_UPLOADS))]
        tasks = list(map(group.create_task, abuse))
        group.create_task(asyncio.to_thread(shutil.copytree, export_dir / "1", export_dir / "2"))
        waits = await ordinary_waits(port, texts, seconds, version=2)
        for task in tasks:
            task.cancel()
    return waits


def against_quiet(model_dir: Path | None, texts_file: Path | None, rounds: int) -> Comparison:
    """Compares the waits: the ratio is the median under abuse over the median without it."""
    with tempfile.TemporaryDirectory() as name:
        scratch, seconds = Path(name), rounds * _ROUND_SECONDS
        if not (model_dir and texts_file):
            model_dir, texts_file = demo_model(scratch)
        texts = first_texts(texts_file, 1000)
        exports = scratch / "export"
        run_command("export", f"--model_dir={model_dir}", f"--export_dir={exports}")
        with running_server(exports, scratch / "log") as (process, port, _):
            quiet = asyncio.run(ordinary_waits(port, texts, seconds, version=1))
            sides = {"one client, quiet": _speed(quiet, process.pid)}
            abused = asyncio.run(waits_under_abuse(port, texts, seconds, exports))
            sides["one client, under abuse"] = _speed(abused, process.pid)
    return Comparison.of(sides, "answers", failures=quiet.failures + abused.failures)


def _speed(waits: Waits, process: int) -> Speed:
    seconds = waits.seconds
    median = statistics.median(seconds)
    return Speed(1 / median, 1 / max(seconds), 1 / min(seconds), peak_gib=peak_gib(process))
