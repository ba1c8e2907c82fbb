"""Finding a pretrained model. A server of our own stands in for the hub."""

import hashlib
import http.server
import json
import os
import shutil
import threading
import urllib.parse

import pytest

from tests.helpers import run_process
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.hub import Snapshot
from tfsum.models.families import family_of


@pytest.fixture
def folder(tiny_t5, tmp_path):
    return shutil.copytree(tiny_t5("t5"), tmp_path / "t5")


def test_another_architecture_is_refused(folder):
    (folder / "config.json").write_text(json.dumps({"model_type": "pegasus"}))
    with pytest.raises(InputError, match="has the architecture pegasus: name a T5.*or a BART"):
        family_of(Snapshot.find(str(folder)))


def test_a_pickle_is_not_read(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="pickles.*save_pretrained"):
        Snapshot.find(str(folder)).weight_files()


@pytest.mark.parametrize(
    ("name", "message"), [("config.json", "use --init_from"), ("spiece.model", "no spiece.model")]
)
def test_a_missing_file_is_named(folder, name, message):
    (folder / name).unlink()
    with pytest.raises(InputError, match=message):
        Snapshot.find(str(folder)).piece_file()


@pytest.mark.parametrize("name", ["", "./no/such/folder", "/nowhere", "two words"])
def test_what_is_no_folder_and_no_name_never_reaches_the_hub(name):
    with pytest.raises(InputError, match="name a model's folder"):
        Snapshot.find(name)


class _NoSuchModel(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()


@pytest.mark.parametrize(
    ("is_up", "message"), [(True, "Check the spelling"), (False, "hub can't be reached")]
)
def test_an_unknown_name_and_no_network_are_told_apart(tmp_path, is_up, message):
    with http.server.HTTPServer(("127.0.0.1", 0), _NoSuchModel) as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        environment = {**os.environ, "HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path)}
        environment.update(HF_HUB_OFFLINE="0", NO_PROXY="127.0.0.1")
        if is_up:
            threading.Thread(target=server.serve_forever, daemon=True).start()
        else:
            server.server_close()
        flags = ["--pretrained=nobody/t5-none", f"--model_dir={tmp_path / 'model'}"]
        done = run_process("-m", "tfsum.train", *flags, env=environment, text=True)
        if is_up:
            server.shutdown()
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


FILES = {
    "config.json": b'{"model_type": "t5"}',
    "spiece.model": b"pieces",
    "model.safetensors": b"weights" * 99,
}
COMMIT = "c" * 40
# The hub's client sleeps between its attempts.
DOWNLOAD = """
import time
from tfrecords_tools.base import command, hub
time.sleep = lambda _: None
command.run(lambda _: print(hub.Snapshot.find("desk/t5").weight_files()[0].read_text()))
"""


class _FailingHub(http.server.BaseHTTPRequestHandler):
    """Serves `FILES`, but answers `server.fault` for the paths that hold `server.place`."""

    def do_GET(self):
        fault = self.server.fault if self.server.place in self.path else None
        if "/tree/" in self.path:
            listed = [
                {"type": "file", "path": n, "size": len(FILES[n]), "oid": "0" * 40} for n in FILES
            ]
            body = json.dumps(listed).encode()
        else:
            about = {"id": "desk/t5", "sha": COMMIT, "siblings": [{"rfilename": n} for n in FILES]}
            body = FILES.get(self.path.rpartition("/")[2], json.dumps(about).encode())
        self.send_response({None: 200, "cut": 200, "gated": 401}.get(fault, fault))
        if fault == "gated":
            self.send_header("X-Error-Code", "GatedRepo")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:5] if fault == "cut" else body)

    do_HEAD = do_GET


@pytest.mark.parametrize(
    ("fault", "place", "message"),
    [
        (429, "/api/", "too many requests (429)"),
        (429, "safetensors", "too many requests (429)"),
        (503, "/api/", "out of service (503)"),
        (503, "safetensors", "out of service (503)"),
        (403, "/api/", "refuses access (403)"),
        ("gated", "/resolve/", "is a gated model. Accept its terms"),
        ("cut", "/api/", "can't be reached"),
        ("cut", "safetensors", "its download broke off"),
    ],
)
def test_a_failed_download_names_its_cause_and_can_be_tried_again(tmp_path, fault, place, message):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _FailingHub) as server:
        server.fault, server.place = fault, place
        environment = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HOME": tmp_path}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        failed = run_process("-c", DOWNLOAD, env=environment, text=True)
        server.fault = None
        again = run_process("-c", DOWNLOAD, env=environment)
        server.shutdown()
    assert failed.returncode == 1
    assert message in failed.stderr.rpartition("error: --pretrained=desk/t5 ")[2]
    assert "Traceback" not in failed.stderr and "spelling" not in failed.stderr
    assert again.stdout.strip() == FILES["model.safetensors"]


class _PickledHub(_FailingHub):
    """Has safetensors only in pull requests, of which `server.requests` gives author and parent."""

    def do_GET(self):
        path, requests = urllib.parse.unquote(self.path.partition("?")[0]), self.server.requests
        commits = {f"refs/pr/{n}": str(n) * 40 for n in range(len(requests))}
        commit = next((x for ref, x in commits.items() if ref in path or x in path), COMMIT)
        files = {**FILES, "model.safetensors": commit.encode()}
        if commit == COMMIT:
            files["pytorch_model.bin"] = files.pop("model.safetensors")
        when = "2024-01-01T00:00:00.000Z"
        answer = {"id": "desk/t5", "sha": commit, "siblings": [{"rfilename": n} for n in files]}
        if path.endswith("/discussions"):
            same = {"title": "", "status": "open", "isPullRequest": True, "createdAt": when}
            same["repo"] = {"name": "desk/t5", "type": "model"}
            listed = [{"num": n, "author": {"name": x[0]}, **same} for n, x in enumerate(requests)]
            answer = {"count": len(listed), "start": 0, "discussions": listed}
        elif "/commits/" in path:
            same = {"authors": [], "date": when, "title": "", "message": ""}
            answer = [{"id": x, **same} for x in (commit, requests[int(commit[0])][1])]
        elif "/tree/" in path:
            same = {"type": "file", "oid": "0" * 40}
            answer = [{"path": name, "size": len(files[name]), **same} for name in files]
        body = files.get(path.rpartition("/")[2], json.dumps(answer).encode())
        self.server.paths.append(path)
        self.send_response(200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET


def test_only_the_hubs_own_conversion_of_the_present_weights_is_taken(tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _PickledHub) as server:
        server.requests, server.paths = [("stranger", COMMIT), ("SFconvertbot", "d" * 40)], []
        environment = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HOME": tmp_path}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        refused = run_process("-c", DOWNLOAD, env=environment, text=True)
        server.requests.append(("SFconvertbot", COMMIT))
        taken = run_process("-c", DOWNLOAD, env=environment, text=True)
        server.shutdown()
    assert "PyTorch's .bin files are pickles" in refused.stderr
    assert taken.stdout.strip() == "2" * 40, taken.stderr
    assert not any(path.endswith(".bin") for path in server.paths)
