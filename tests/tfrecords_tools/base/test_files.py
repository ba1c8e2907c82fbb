import pytest

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import read_versioned, sole_writer, staged, text_output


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


def test_what_a_killed_writer_left_is_cleared_and_a_living_ones_is_not(tmp_path):
    (tmp_path / ".out.abc.unfinished/old/mine").mkdir(parents=True)
    with pytest.raises(KeyError), staged(tmp_path / "out") as living:
        living.mkdir()
        with staged(tmp_path / "out"):
            assert living.exists()
            raise KeyError
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "out", tmp_path / "out/mine"]


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    with (
        sole_writer(tmp_path / "a", "first"),
        pytest.raises(InputError, match="second"),
        sole_writer(tmp_path / "a", "second"),
    ):
        pass
    with sole_writer(tmp_path / "a", "third"):
        assert (tmp_path / "a").is_dir()
    assert not (tmp_path / "a").exists()
