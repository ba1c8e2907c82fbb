"""A server that is left running: new versions, abusive clients, monitoring and signals."""

import asyncio
import contextlib
import http.client
import itertools
import json
import os
import resource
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


@pytest.mark.slow
def test_silent_connections_time_out_and_a_body_may_end_after_sigterm(exports, tmp_path):
    with running_server(exports, tmp_path / "log") as server, contextlib.ExitStack() as stack:
        process, port, log = server
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (100, 100))
        address = ("127.0.0.1", port)
        silent = [stack.enter_context(socket.create_connection(address, 120)) for _ in range(120)]
        silent[1].sendall(b"GET /healthz HT")
        assert call(port, path="/healthz")[0] == 200
        assert {each.recv(1) for each in silent} == {b""}
        causes = [each["cause"] for each in events(server, "failure")]
        assert set(causes) == {"Too many open files"} and len(causes) < len(silent)

        body = b'{"instances": ["The ferry sails again on Friday."]}'
        late, idle = (http.client.HTTPConnection(*address, timeout=120) for _ in range(2))
        late.request("POST", PREDICT, body[:9], {"Content-Length": len(body)})
        idle.request("GET", "/healthz")
        idle.getresponse().read()
        process.terminate()
        wait_for(lambda: events(server, "draining"), process)
        idle.request("POST", PREDICT, body)
        assert idle.getresponse().status == 503
        late.send(body[9:])
        answer = late.getresponse()
        assert answer.status == 200 and json.load(answer)["predictions"][0]["summary"]
        assert process.wait(60) == 0
    assert "Traceback" not in log.read_text()


@pytest.mark.slow
def test_an_export_that_is_replaced_in_place_answers(exports, tmp_path):
    shutil.unpack_archive(ROOT / "tests/formats/3.tar.xz", tmp_path / "new", filter="data")
    checked = {"signature_name": "with_checks", "instances": ["The ferry sails again."]}
    with running_server(exports, tmp_path / "log") as server:
        assert "has no with_checks" in call(server.port, checked)[1]["error"]
        shutil.copytree(tmp_path / "new/export/1", exports / "1", dirs_exist_ok=True)
        wait_for(lambda: events(server, "serving"), server.process)
        assert call(server.port, checked)[0] == 200


class Loaded:
    """Stands in for a predictor. Its version answers if its file says "whole" in any case."""

    def __init__(self, folder):
        self.folder, self.version = folder, int(folder.name)
        self.content = (folder / "file").read_text()

    def warm_up(self):
        if self.content.lower() != "whole":
            raise RuntimeError("no answer")


def test_the_newest_version_that_answers_is_served(tmp_path, monkeypatch, capsys):
    clock = itertools.count()

    def put(version, content, keeps_time=False):
        path = tmp_path / str(version) / "file"
        path.parent.mkdir(exist_ok=True)
        changed = path.stat().st_mtime if keeps_time else next(clock)
        path.write_text(content)
        os.utime(path, (changed, changed))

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
    put(10, "whole", keeps_time=True)
    assert after_checks(3) == 9
    watched.forget_files()
    assert after_checks(2) == 10
    shutil.rmtree(tmp_path / "10")
    assert after_checks(2) == 9

    put(9, "WHOLE")
    assert (after_checks(2), watched.current.content) == (9, "WHOLE")
    put(9, "Whole", keeps_time=True)
    assert (after_checks(2), watched.current.content) == (9, "WHOLE")
    watched.forget_files()
    assert (after_checks(2), watched.current.content) == (9, "Whole")
    put(9, "wrong")
    assert (after_checks(5), watched.current.content) == (9, "Whole")
