import gzip

import pytest

from tests.helpers import write
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.lines import read_aligned, read_lines


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
@pytest.mark.parametrize("text", ["é\n\nb\n", "é\r\n\r\nb\r\n", "\ufeffé\n\nb\n", "é\n\nb"])
def test_line_ends_bom_and_gzip_change_nothing(tmp_path, name, text):
    data = text.encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    assert list(read_lines(tmp_path / name)) == ["é", "", "b"]


def test_only_lf_ends_a_line(tmp_path):
    line = "a\rb\u2028c\x85d\x0ce"
    assert list(read_lines(write(tmp_path / "a", [line]))) == [line]


def test_a_file_with_only_cr_line_ends_gets_a_warning(tmp_path, capsys):
    (tmp_path / "a").write_bytes(b"one\rtwo\r")
    assert list(read_lines(tmp_path / "a")) == ["one\rtwo"]
    assert "has CR but no LF" in capsys.readouterr().err


def test_bad_utf8_names_the_line_and_the_flag_that_reads_it(tmp_path):
    (tmp_path / "a").write_bytes(b"fine\n" * 5000 + b"caf\xe9\n")
    with pytest.raises(InputError, match=r"a, line 5001: byte 0xe9 is not valid utf-8.*--encoding"):
        list(read_lines(tmp_path / "a"))
    assert list(read_lines(tmp_path / "a", "latin-1"))[-1] == "café"


def test_utf16_is_read_when_named(tmp_path):
    (tmp_path / "a").write_bytes("a\r\nĊ\r\n".encode("utf-16"))
    assert list(read_lines(tmp_path / "a", "utf-16")) == ["a", "Ċ"]


def test_truncated_gzip(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"some text\n" * 100)[:-12])
    with pytest.raises(InputError, match="a.gz.*cut short"):
        list(read_lines(tmp_path / "a.gz"))


def test_unequal_files_give_both_counts(tmp_path):
    paths = [write(tmp_path / "a", "123"), write(tmp_path / "b", "12345")]
    with pytest.raises(InputError, match="a has 3, .*b has 5"):
        list(read_aligned(paths))


def test_blank_lines_at_the_end_of_one_file_are_no_error(tmp_path):
    paths = [write(tmp_path / "a", ["x", "", " "]), write(tmp_path / "b", ["y"])]
    assert list(read_aligned(paths)) == [("x", "y")]
