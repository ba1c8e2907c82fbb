import gzip

import pyarrow.parquet
import pytest

from tests.helpers import conllu, read_table, write
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.sources import read_stories
from tfrecords_tools.corpus.treebank import read_treebank
from tfrecords_tools.tables.limits import MOST_CHARACTERS
from tfrecords_tools.tables.lines import read_lines

MANY_LINES = ["x" * 2**20] * 17


def test_a_line_may_reach_the_limit_but_not_pass_it(tmp_path):
    read = read_lines(write(tmp_path / "a", ["x" * (MOST_CHARACTERS - 1), "x" * MOST_CHARACTERS]))
    assert len(next(read)) == MOST_CHARACTERS - 1
    with pytest.raises(InputError, match="line 2: the line is over the limit of 16,777,216"):
        next(read)


@pytest.mark.parametrize("filling", [b"a", b"\n", b"a b\n"])
def test_a_gzip_of_gigabytes_is_refused_before_its_first_line(tmp_path, filling):
    member = gzip.compress(filling * 2**22)
    (tmp_path / "a.gz").write_bytes(member * 1000)
    with pytest.raises(InputError, match="expands to over 100 times"):
        next(read_lines(tmp_path / "a.gz"))


def test_parquet_that_expands_too_far_is_refused(tmp_path):
    table = pyarrow.table({"source": ["a" * 2**27]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", compression="zstd")
    with pytest.raises(InputError, match="expands to over 100 times"):
        next(read_table(tmp_path / "a.parquet", ["source"]))


def test_an_open_quote_is_refused_in_a_csv_and_is_text_in_a_tsv(tmp_path):
    text = ["source", '"open', *MANY_LINES]
    with pytest.raises(InputError, match="line 2: the row is over the limit"):
        list(read_table(write(tmp_path / "a.csv", text), ["source"]))
    assert len(list(read_table(write(tmp_path / "a.tsv", text), ["source"]))) == 18


def test_a_story_and_a_sentence_have_limits(tmp_path):
    write(tmp_path / "a.story", MANY_LINES)
    with pytest.raises(InputError, match="line 16: the story is over the limit"):
        list(read_stories([tmp_path / "a.story"], "utf-8"))
    with pytest.raises(InputError, match="line 100001: the sentence is over the limit"):
        read_treebank(write(tmp_path / "a", conllu("a/X/0 " * 100_001)))


def test_json_may_nest_100_levels_and_brackets_in_text_are_none(tmp_path):
    text = '\\"' + "[" * 500
    rows = [f'{{"source": "{text}", "n": {"[" * n}{"]" * n}}}' for n in (99, 100)]
    read = read_table(write(tmp_path / "a.jsonl", rows), ["source"])
    assert next(read) == (text[1:],)
    with pytest.raises(InputError, match="line 2: the JSON is nested over the limit of 100"):
        next(read)
