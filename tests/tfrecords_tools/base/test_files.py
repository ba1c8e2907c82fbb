import pytest

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import read_versioned, staged, text_output


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyError), text_output(path) as file:
        file.write("new")
        raise KeyError
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_staged_folder_replaces_the_old_one_whole(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/old").touch()
    with staged(tmp_path / "out") as folder:
        folder.mkdir()
        (folder / "new").touch()
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "out", tmp_path / "out/new"]


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format_version": 2}', "upgrade tfsum"), ('{"format_ver', "damaged"), ("[]", "damaged")],
)
def test_a_newer_or_damaged_description_is_refused(tmp_path, content, message):
    (tmp_path / "m.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_versioned(tmp_path / "m.json", "data_dir", 1)
