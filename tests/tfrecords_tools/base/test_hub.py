"""Finding a pretrained model. A server of our own stands in for the hub."""

import http.server
import json
import os
import shutil
import threading

import pytest

from tests.helpers import run_process
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.hub import Snapshot


@pytest.fixture
def folder(tiny_t5, tmp_path):
    return shutil.copytree(tiny_t5("t5"), tmp_path / "t5")


def test_another_architecture_is_refused(folder):
    (folder / "config.json").write_text(json.dumps({"model_type": "bart"}))
    with pytest.raises(InputError, match="has the architecture bart: name a T5"):
        Snapshot.find(str(folder))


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
        Snapshot.find(str(folder))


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
