import functools
import http.server
import re
import sys
import threading
import zipfile

import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import downloader

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.sources import Corpus


@pytest.mark.parametrize(
    ("name", "columns"),
    [("gigaword", ("document", "summary")), ("cnn_dailymail", ("article", "highlights"))],
)
def test_a_dataset_by_name(tmp_path, monkeypatch, name, columns):
    """The real builder, with its download replaced by three local rows."""
    builder = tfds.builder(name, data_dir=tmp_path)
    blank = dict.fromkeys(builder.info.features, "")

    def splits(self, dl_manager):
        return {
            split: [(0, blank | {columns[0]: f"{split} téxt", columns[1]: f"{split} summary"})]
            for split in ("train", "validation", "test")
        }

    with monkeypatch.context() as patch:
        patch.setattr(type(builder), "_split_generators", splits)
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )

    read = Corpus(tfds_name=name, tfds_dir=tmp_path).read()
    assert {split: list(pairs) for split, pairs in read.items()} == {
        "train": [("train téxt", "train summary")],
        "valid": [("validation téxt", "validation summary")],
        "test": [("test téxt", "test summary")],
    }
    with pytest.raises(InputError, match="no column 'body'"):
        Corpus(tfds_name=name, tfds_dir=tmp_path, source_column="body").read()


def test_an_unknown_dataset(tmp_path):
    with pytest.raises(InputError, match="--tfds_name=gigawort.*not found"):
        Corpus(tfds_name="gigawort", tfds_dir=tmp_path).read()


@pytest.fixture
def server(tmp_path):
    """Serves the files of a folder on this machine. Yields the folder and its URL."""
    (folder := tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever).start()
        yield folder, f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_a_dataset_is_downloaded(tmp_path, server, monkeypatch):
    """Gigaword's own builder, through a page like the one with which Google Drive asks first."""
    folder, url = server
    with zipfile.ZipFile(folder / "data.zip", "w") as archive:
        for split in ("train", "dev", "test"):
            archive.writestr(f"org_data/{split}.src.txt", f"{split} text\n")
            archive.writestr(f"org_data/{split}.tgt.txt", f"{split} summary\n")
    fields = "".join(f'<input name="{n}" value="1">' for n in ("id", "export", "confirm", "uuid"))
    (folder / "page.html").write_text(f'<form action="{url}/data.zip">{fields}</form>')
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    builder = tfds.builder_cls("gigaword")
    monkeypatch.setattr(sys.modules[builder.__module__], "_URL", f"{url}/page.html")
    monkeypatch.setattr(downloader, "_DRIVE_URL", re.compile(re.escape(url)))
    read = Corpus(tfds_name="gigaword", tfds_dir=tmp_path / "data").read()
    assert list(read["valid"]) == [("dev text", "dev summary")]
