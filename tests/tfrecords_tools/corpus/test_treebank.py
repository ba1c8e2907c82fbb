import pytest

from tests.helpers import write
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.treebank import Tagged, read_treebank


def row(number, form, upos="_", xpos="_"):
    return "\t".join([number, form, "_", upos, xpos, *"_____"])


def test_comments_multiword_tokens_and_empty_nodes_are_skipped(tmp_path):
    text = [
        "# text = don't",
        row("1-2", "don't"),
        row("1", "do", "AUX", "VBP"),
        row("2", "n't", "PART", "RB"),
        row("2.1", "go", "VERB", "VB"),
        "",
        "",
        row("1", "#", "SYM", "NN"),
    ]
    assert read_treebank(write(tmp_path / "a", text)) == [
        Tagged(["do", "n't"], ["VBP", "RB"]),
        Tagged(["#"], ["NN"]),
    ]


def test_upos_serves_where_there_is_no_xpos(tmp_path):
    path = write(tmp_path / "a", [row("1", "Haus", "NOUN")])
    assert read_treebank(path) == [Tagged(["Haus"], ["NOUN"])]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 b _ X", "line 2: CoNLL-U has 10"),
        (row("x", "b"), "line 2: not CoNLL-U"),
        ("", "no tagged"),
    ],
)
def test_a_bad_treebank(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        read_treebank(write(tmp_path / "a", [row("1", "a"), line]))
