import random

import pytest
import tensorflow as tf

from tests.helpers import conllu, write
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.parses import Parsed, depth
from tfrecords_tools.corpus.treebank import read_sentences, read_treebank
from tfrecords_tools.features.alignment import aligned_parses, project
from tfrecords_tools.text.conventions import Conventions
from tfrecords_tools.text.splitting import Splitter

TREES = conllu('"/Q/2 Go/V/0 "/Q/2', "(/B/2 now/R/0 )/B/2", "Café/N/0")


def align(tmp_path, texts):
    path = write(tmp_path / "p", TREES)
    return list(aligned_parses(texts, "texts", read_sentences(path, "utf-8"), path))


def test_a_document_takes_sentences_until_they_spell_it(tmp_path):
    first, blank, last = align(tmp_path, ["`` go ''\n<s> -LRB- now -rrb-", " ", "Cafe\u0301"])
    assert first.heads == [2, 0, 2, 5, 0, 5]
    assert (blank.words, last.words) == ([], ["Café"])


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (['"Go"', "(then)"], "p, line 6: 'now' doesn't line up with text 2 of texts, .*'then"),
        (['"Go', "(now)"], "p, line 3: .* text 1 of texts, which ends"),
        (['"Go" (now)'], "p, line 9: this parse has no text"),
        (['"Go" (now)', "Café", "More"], "p, line 9: the parses end before text 3"),
    ],
)
def test_parses_that_do_not_line_up(tmp_path, texts, message):
    with pytest.raises(InputError, match=message):
        align(tmp_path, texts)


def test_other_splits_and_a_cut_off_head():
    parsed = Parsed(
        ["well", "-", "fed", "U.S.", "cats", "sleep"], list("ABCDEF"), [3, 3, 5, 5, 6, 0]
    )
    words = ["well-fed", "U.S", ".", "cats"]
    assert project(parsed, words) == Parsed(words, list("CDDE"), [4, 4, 2, 0])


def test_any_two_splits_give_a_forest():
    rng = random.Random(0)

    def pieces():
        cuts = sorted({0, 20, *rng.sample(range(20), 8)})
        return ["x" * (end - start) for start, end in zip(cuts, cuts[1:], strict=False)]

    for _ in range(200):
        old, new = pieces(), pieces()
        order, heads = rng.sample(range(len(old)), len(old)), [0] * len(old)
        for place, word in enumerate(order[1:], 1):
            heads[word] = rng.choice(order[:place]) + 1
        assert project(Parsed(old, old, heads), old).heads == heads
        found = project(Parsed(old, old, heads), new).heads
        assert found.count(0) == 1
        assert all(depth(found, index) is not None for index in range(len(new)))


def test_a_real_treebank_lines_up_with_its_own_text(real_data):
    path = real_data / "ud-ewt/dev.conllu"
    texts = [line[9:] for line in path.read_text().split("\n") if line.startswith("# text = ")]
    parses = list(aligned_parses(texts, "texts", read_sentences(path, "utf-8"), path))
    assert parses == read_treebank(path)
    surface = Splitter(Conventions())(tf.constant(texts), 999).surface.to_list()
    for parsed, words in zip(parses, surface, strict=True):
        projected = project(parsed, [word.decode() for word in words])
        assert projected.heads.count(0) == 1
        if words[-1] == b"." and parsed.words[-1] == ".":
            assert projected.tags[-1] == parsed.tags[-1]


@pytest.mark.parametrize(
    "parse",
    ["Lee/N/3 &/C/1 wins/V/0", "</X/0 p/X/1 >/X/1 Lee/N/6 &amp;/C/4 wins/V/0 <br>/X/6"],
)
def test_a_parser_may_have_seen_a_text_with_its_html_or_without(tmp_path, parse):
    path = write(tmp_path / "a", conllu(parse))
    (parsed,) = aligned_parses(["<p>Lee &amp; wins<br>"], "texts", read_sentences(path), path)
    assert project(parsed, ["Lee", "&", "wins"])[1:3] == (["N", "C", "V"], [3, 1, 0])
