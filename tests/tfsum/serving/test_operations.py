"""A server that is left running: new versions, abusive clients, monitoring and signals."""

import asyncio
import json
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.helpers import ROOT, lines, wait_for
from tests.tfsum.serving.client import call, metrics
from tfsum.benchmarks.serving import HEAVY_REQUEST, PREDICT, running_server, waits_under_abuse
from tfsum.serving import watch
from tfsum.serving.monitoring import Metrics


def events(server, kind):
    logged = [json.loads(line) for line in lines(server.log) if line.startswith("{")]
    return [each for each in logged if each["event"] == kind]


@pytest.fixture
def exports(tmp_path):
    """A folder whose version 1 is an export of format 1."""
    shutil.unpack_archive(ROOT / "tests/formats/1.tar.xz", tmp_path, filter="data")
    return tmp_path / "export"


@pytest.mark.slow
def test_no_ordinary_request_fails_under_abuse_and_sigterm_drains(exports, demo, tmp_path):
    texts = lines(demo / "test.src")
    with running_server(exports, tmp_path / "log") as server, ThreadPoolExecutor() as pool:
        process, port, log = server
        process.send_signal(signal.SIGHUP)
        waits = asyncio.run(waits_under_abuse(port, texts, 11, exports))
        assert waits.seconds and not waits.failures
        served = {(each["status"], each.get("version")) for each in events(server, "request")}
        assert served >= {(200, 1), (200, 2), (408, None)}
        assert call(port, path="/v1/models/tfsum/versions/1")[0] == 404

        shutil.copytree(exports / "2", tmp_path / "3")
        (tmp_path / "3/saved_model.pb").write_bytes(b"cut short")
        (tmp_path / "3").rename(exports / "3")
        (refused,) = wait_for(lambda: events(server, "refused"), process)
        assert refused["version"] == 3 and "damaged" in refused["cause"]
        assert call(port, path="/healthz") == (200, {"status": "ok", "version": 2})
        assert metrics(port)["tfsum_refused_versions_total",] == 1

        wait_for(lambda: not metrics(port)["tfsum_waiting_texts",], process)
        slow = {**HEAVY_REQUEST, "inputs": {**HEAVY_REQUEST["inputs"], "min_length": 200}}
        slow["inputs"].update(text=texts[:4], max_length=200)
        answer = pool.submit(call, port, slow)
        wait_for(lambda: metrics(port)["tfsum_waiting_texts",] or answer.done(), process)
        process.terminate()
        assert answer.result()[0] == 200
        assert process.wait(60) == 0
    assert "Traceback" not in log.read_text()
    assert not any(text in log.read_text() for text in texts)


@pytest.mark.slow
def test_what_outlasts_the_drain_is_told_to_try_again(exports, tmp_path):
    with running_server(exports, tmp_path / "log", "--max_texts=9999") as server:
        endless = {**HEAVY_REQUEST, "inputs": {**HEAVY_REQUEST["inputs"], "text": ["a"] * 9999}}
        with socket.create_connection(("127.0.0.1", server.port)) as stalled:
            head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"
            stalled.sendall(head.encode())
            with ThreadPoolExecutor() as pool:
                answer = pool.submit(call, server.port, endless)
                wait_for(lambda: metrics(server.port)["tfsum_waiting_texts",], server.process)
                server.process.terminate()
                assert answer.result() == (503, {"error": "the server is stopping: try again"})
        assert server.process.wait(60) == 0


class Loaded:
    """Stands in for a predictor. Its version answers if its file says "whole"."""

    def __init__(self, folder):
        self.folder, self.version = folder, int(folder.name)

    def warm_up(self):
        if (self.folder / "file").read_text() != "whole":
            raise RuntimeError("no answer")


def test_the_newest_version_that_answers_is_served(tmp_path, monkeypatch, capsys):
    def put(version, content):
        (tmp_path / str(version)).mkdir(exist_ok=True)
        (tmp_path / str(version) / "file").write_text(content)

    def after_checks(count):
        for _ in range(count):
            watched.check()
        return watched.current.version

    monkeypatch.setattr(watch, "Predictor", Loaded)
    put(1, "whole"), put(2, "wh")
    watched = watch.Versions(tmp_path, Metrics())
    assert after_checks(3) == 1
    put(2, "whole")
    assert [after_checks(1), after_checks(1)] == [1, 2]
    put(9, "whole"), put(10, "wrong")
    assert after_checks(5) == 9
    assert capsys.readouterr().err.count('"refused"') == 2
    put(10, "whole")
    assert after_checks(3) == 9
    watched.forget_refusals()
    assert after_checks(2) == 10
    shutil.rmtree(tmp_path / "10")
    assert after_checks(2) == 9
