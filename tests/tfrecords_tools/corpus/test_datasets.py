import pytest
import tensorflow_datasets as tfds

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
