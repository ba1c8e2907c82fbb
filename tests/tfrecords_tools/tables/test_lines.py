import gzip

import pytest

from tests.helpers import write
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.lines import read_aligned, read_lines


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
@pytest.mark.parametrize("text", ["é\n\nb\n", "é\r\n\r\nb\r\n", "\ufeffé\n\nb\n", "é\n\nb"])
def test_line_ends_bom_and_gzip_change_nothing(tmp_path, name, text):
    data = text.encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    assert list(read_lines(tmp_path / name)) == ["é", "", "b"]


@pytest.mark.parametrize("length", [1, 5000])
def test_a_stray_cr_stays_in_its_line(tmp_path, length):
    lines = ["a\rb\u2028c\x85d\x0ce", "f" * length, "g\rh"]
    assert list(read_lines(write(tmp_path / "a", lines))) == lines


@pytest.mark.parametrize("ending", ["", "\r", "\n", "\r\n"])
def test_cr_ends_the_lines_of_a_file_that_has_no_other_ends(tmp_path, ending):
    (tmp_path / "a").write_bytes(f"one\r\rtwo{ending}".encode())
    assert list(read_lines(tmp_path / "a")) == ["one", "", "two"]


def test_the_limit_is_on_each_line_of_a_file_with_cr(tmp_path):
    (tmp_path / "a").write_bytes(b"one\r" * 3000 + b"x" * 12)
    lines = read_lines(tmp_path / "a", most=10)
    assert [next(lines) for _ in range(3000)] == ["one"] * 3000
    with pytest.raises(InputError, match="line 3001: the line is over the limit of 10 "):
        next(lines)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("lines", [["Acme rose.", "Café"], ["Москва", "Киев"], ["", "a"]])
def test_utf16_without_a_bom_is_refused(tmp_path, encoding, lines):
    (tmp_path / "a").write_bytes("".join(f"{line}\n" for line in lines).encode(encoding))
    with pytest.raises(InputError, match=r"a, line \d: it has NUL bytes.*--encoding"):
        list(read_lines(tmp_path / "a"))
    assert list(read_lines(tmp_path / "a", encoding)) == lines


@pytest.mark.parametrize("lines", [["a\0b", "c\0", "\0"], ["padded\0\0", "too\0"]])
def test_a_stray_nul_is_text(tmp_path, lines):
    assert list(read_lines(write(tmp_path / "a", lines))) == lines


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
