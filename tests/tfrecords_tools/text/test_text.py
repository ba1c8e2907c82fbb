"""Splitting, joining and restoring."""

import dataclasses
import random

import nltk
import pytest
import tensorflow as tf

from tests.helpers import lines
from tfrecords_tools.tables.lines import read_lines
from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.conventions import Conventions, common_words, detect_conventions
from tfrecords_tools.text.joining import as_corpus, as_written, without_placeholders
from tfrecords_tools.text.restoring import Restorer
from tfrecords_tools.text.splitting import _AS_TREEBANK, _AS_TYPED, Splitter, _cleaned

GIGAWORD_TEXT = [
    "acme corp. -lrb- <unk> -rrb- rose #.# percent , at&amp;t said .",
    "`` we won ##-# , '' acme corp. and nyse. said .",
    "nyse. closes at ###",
]
GIGAWORD = detect_conventions(GIGAWORD_TEXT)
RAW = Conventions()  # Of format 1, whose words carry no spacing.
TYPED = Conventions(reads_html=True, keeps_spacing=True)
SENTENCES = [
    "U.S. firm's $3.5bn deal",
    'He said, "I can\'t go (yet)," and left.',
    "The workers' union met Mr. J. Smith at 10:30 a.m. on Jan. 5.",
    "Sales rose 5% to 1,200.50; who'd have thought it?",
    "A 25-year-old won't say 'never' to AT&T in the '90s!",
    "Naïve café owners lost €5 and US$3 [sic].",
    "日本語のテスト。",
]


def strings(tensor):
    return tf.nest.map_structure(
        bytes.decode,
        tensor.to_list() if isinstance(tensor, tf.RaggedTensor) else tensor.numpy().tolist(),
    )


def restore(words, source, conventions):
    common = common_words(["shares", "general", "china", "prices"])
    return Restorer(dataclasses.replace(conventions, common_words=common))(words, source)


def split(texts, conventions, limit=100):
    return Splitter(conventions)(tf.constant(texts), limit)


@pytest.mark.parametrize(
    "conventions",
    [RAW, GIGAWORD, TYPED, dataclasses.replace(TYPED, lowercase=True, digits="masked")],
)
def test_text_survives_splitting_and_joining(conventions):
    source = split(SENTENCES, conventions)
    joined = as_written(restore(source.words, source, conventions), conventions)
    assert strings(joined) == SENTENCES


def test_words_are_those_of_nltks_treebank_tokenizer(demo):
    texts = SENTENCES[:4] + lines(demo / "test.src")
    expected = [nltk.TreebankWordTokenizer().tokenize(text) for text in texts]
    assert strings(split(texts, RAW).words) == expected
    assert strings(Splitter(TYPED).plain(split(texts, TYPED).words)) == expected


@pytest.mark.parametrize("rules", [_AS_TREEBANK, _AS_TYPED])
def test_text_that_skips_the_cleaning_needs_none(rules):
    texts = tf.constant([f"a {chr(code)} b {chr(code)} c{chr(code)}" for code in range(0xC0)])
    both = _cleaned(texts, rules), rewrite(texts, rules.cleaning)
    assert strings(tf.strings.split(both[0])) == strings(tf.strings.split(both[1]))
    assert strings(_cleaned(tf.constant([b"a\xff"]), rules)) == ["a\ufffd"]


def test_conventions_are_detected():
    assert GIGAWORD.describe() == (
        "lower-cased, tokenized, digits masked, -lrb- for (, -rrb- for ), &amp; for &, "
        "<unk> for unknown words"
    )
    assert (
        detect_conventions([*SENTENCES[:4], "#tag"]).describe()
        == "cased, not tokenized, digits kept"
    )
    assert detect_conventions(["up ## points , UNK said ."] * 100).digits == "collapsed"


def test_raw_text_takes_the_corpus_spelling():
    raw = [
        "Acme Corp. (UNK) rose 2.5 percent, AT&T said.",
        "“We won 12-3,” Acme Corp. and NYSE. said.",
    ]
    assert strings(as_corpus(split(raw, GIGAWORD).words, GIGAWORD)) == GIGAWORD_TEXT[:2]
    assert strings(as_corpus(split(GIGAWORD_TEXT, GIGAWORD).words, GIGAWORD)) == GIGAWORD_TEXT


def test_long_text_is_cut_at_the_limit():
    words, _, cut = split(["a b c", "a b, c", "a b c d", "", " \t\u2028"], RAW, limit=3)
    assert strings(words) == [["a", "b", "c"], ["a", "b", ","], ["a", "b", "c"], [], []]
    assert cut.numpy().tolist() == [False, True, True, False, False]


@pytest.mark.parametrize(
    ("source", "summary", "published"),
    [
        (
            "A bomb killed 12 and wounded 30 in Iraq.",
            "## wounded , ## killed",
            "30 wounded, 12 killed",
        ),
        ("It lost 21 games and drew 45.", "## and ##", "21 and 45"),
        ("A man aged 25 fled.", "##-year-old flees", "25-year-old flees"),
        ("The Y2K bug hit 3 banks.", "y#k hits # banks", "Y2K hits 3 banks"),
        ("The U.S. told eBay off.", "ebay warned by the us", "eBay warned by the U.S."),
        ("Prices rose in May.", "prices up #.# percent to $ ##", "Prices up to"),
        ("prices rose #.# percent .", "prices up #.# percent", "prices up"),
        ("Shares of Acme rose.", "acme shares up", "Acme shares up"),
        ("China won.", "win for china", "Win for China"),
        ("General Motors won.", "win for general motors", "Win for General Motors"),
        ("#MeToo has 5 leaders.", "#metoo grows", "#MeToo grows"),
        ("Talks (Oslo) failed.", "talks ( oslo ) _ `` failed ''", 'Talks (Oslo) - "failed"'),
        ("", "", ""),
    ],
)
def test_numbers_and_case_come_back_from_the_source(source, summary, published):
    words = tf.strings.split(["a longer neighbour with ## in it", summary])
    restored = restore(words, split(["In 19 days", source], GIGAWORD), GIGAWORD)
    assert strings(as_written(restored, GIGAWORD))[1] == published


def test_collapsed_numbers_come_back_whole():
    conventions = Conventions(lowercase=True, digits="collapsed", tokenized=True)
    source = split(["A crash on the M25 hurt 3,000."], conventions)
    restored = restore(tf.strings.split(["crash on ## hurt ##"]), source, conventions)
    assert strings(restored) == [["Crash", "on", "M25", "hurt", "3,000"]]


def test_no_run_of_words_leaves_a_placeholder_or_a_space_before_a_comma():
    rng = random.Random(0)
    pool = ["a", "u.s.", *",.;()$%'`", "``", "''", "'s", "#", "##", "#.#", "<unk>", "UNK", "-lrb-"]
    words = tf.ragged.constant([rng.choices(pool, k=8) for _ in range(500)])
    source = split(["It cost 12 dollars"] * 500, GIGAWORD)
    for text in strings(
        as_written(restore(without_placeholders(words), source, GIGAWORD), GIGAWORD)
    ):
        assert not any(mark in text for mark in ("#", "<unk>", "UNK", "-lrb-", " ,", "`")), text


def test_real_tokenized_text_passes_through(real_data):
    conventions = detect_conventions(list(read_lines(real_data / "gigaword/train.src.gz")))
    texts = lines(real_data / "gigaword/valid.src")
    again = strings(as_corpus(split(texts, conventions).words, conventions))
    assert sum(a == b for a, b in zip(texts, again, strict=True)) > 0.995 * len(texts)


def test_readers_get_stops_and_capitals_for_separators():
    source = split(["Rain <s> fell </s> in Kelmar"], GIGAWORD)
    assert strings(source.words) == [["rain", "fell", "in", "kelmar"]]
    text = "<s> rain fell <s> <s> `` why ? '' <s> kelmar floods . <s> it ends <s>"
    words = without_placeholders(Splitter(GIGAWORD).target(tf.constant([text]), 99).words)
    assert strings(as_written(restore(words, source, GIGAWORD), GIGAWORD)) == [
        'Rain fell. "why?" Kelmar floods. It ends.'
    ]
    assert strings(as_corpus(words, GIGAWORD)) == [
        "rain fell <s> `` why ? '' <s> kelmar floods . <s> it ends"
    ]
