import random
import textwrap

import pytest
import tensorflow as tf

from tests.haystacks import NEWS
from tests.helpers import odd_texts
from tfrecords_tools.text.cleaning import legible
from tfrecords_tools.text.conventions import Conventions
from tfrecords_tools.text.marks import with_line_breaks
from tfrecords_tools.text.sentences import (
    ends_a_sentence,
    sentences,
    with_sentence_case,
    without_last_sentence,
)
from tfrecords_tools.text.splitting import Splitter
from tfrecords_tools.text.stops import split_at_stops

CASES = {
    "Ada: who has the key\nBo: not me\nCy: I do": "Ada: who has the key. Bo: not me. Cy: I do",
    "Open today\r\nThe pool\r\nThe gym\r\n": "Open today. The pool. The gym",
    "A heading\n\nIts text goes on.\n": "A heading. Its text goes on.",
    "Bring:\n- a torch with a battery that lasts\n- a map\n- rope": "Bring: - a torch with a "
    "battery that lasts. - a map. - rope",
    "Ada: I was going to say that it is late for\nbo: yes": "Ada: I was going to say that it is "
    "late for. bo: yes",
    "Is it?\nYes!\n“Good.”\nDear Ada,\nhello": "Is it? Yes! “Good.” Dear Ada, hello",
    "<h1>Flood</h1><p>Roads shut</p><ul><li>One<li>Two</ul>": "Flood. Roads shut. One. Two",
    '<a\nhref="x">One</a><br/>Two &amp;lt; three': "One. Two &lt; three",
    "新しい橋\n承認した。": "新しい橋。 承認した。",
    "The har-\nbour at Scar-\nborough cost six-\r\nteen mil\xad\nlion.": "The harbour at "
    "Scarborough cost sixteen million.",
    "A well-\nknown Leeds-\nbased Anglo-\nSaxon scholar": "A well-known Leeds-based Anglo-Saxon "
    "scholar",
    "1\r\n00:00:01,000 --> 00:00:02,500\r\n<i>The ferry will</i>\r\n\r\n"
    "2\r\n00:00:02,500 --> 00:00:04,000\r\nsail at\r\n9\r\n\r\n"
    "3\r\n00:00:04,000 --> 00:00:05,000\r\n{\\an8}On Monday\r\n": "The ferry will sail at 9 "
    "On Monday",
    "WEBVTT\nKind: captions\n\nNOTE by hand\n\nintro\n00:01.000 --> 00:02.000 align:start\n"
    "<v Ada>we<00:01.500><c> are</c>\n\n00:02.000 --> 00:03.000\n<v Ada>we are\nhere now\n\n"
    "00:03.000 --> 00:04.000\nhere now\nfor good": "Ada: we are here now for good",
    "Wrap the <table> in a\n<div> first.": "Wrap the <table> in a <div> first.",
    "One line alone": "One line alone",
    "\n\n": "",
    "": "",
}


def read(texts, keeps_lines=True):
    splitter = Splitter(Conventions(reads_html=True, keeps_lines=keeps_lines))
    return [" ".join(x.decode().split()) for x in splitter.source_text(tf.constant(texts)).numpy()]


def test_a_line_that_ends_without_punctuation_gets_a_full_stop_in_any_batch():
    assert read([*CASES]) == [*CASES.values()]
    assert [read([text])[0] for text in CASES] == [*CASES.values()]


def test_a_stored_source_reads_as_the_raw_one():
    stored = [*map(with_line_breaks, CASES)]
    assert not any("\n" in text for text in stored)
    assert read(stored) == [*CASES.values()]


def test_a_wrapped_paragraph_reads_as_one_line():
    rng = random.Random(0)
    texts = [" ".join(rng.sample([news for _, news in NEWS], 4)) for _ in range(100)]
    assert read([textwrap.fill(text, rng.randrange(36, 120)) for text in texts]) == texts


def test_an_older_model_still_runs_its_lines_together():
    assert read(["Bo: no\nCy: yes"], keeps_lines=False) == ["Bo: no Cy: yes"]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("It is built. Work starts in", "It is built."),
        ("It is built. Mr. Day of the U.S. Navy said", "It is built."),
        ("He said “go.” Then they", "He said “go.”"),
        ("it is built . work starts <s> it takes", "it is built . work starts"),
        ("It costs 1.5 million and", "It costs 1.5 million and"),
        ("橋を承認した。工事は", "橋を承認した。"),
    ],
)
def test_an_unfinished_last_sentence_is_dropped_unless_it_is_the_only_one(text, kept):
    assert not ends_a_sentence(tf.constant([text]))[0]
    assert without_last_sentence(tf.constant([text])).numpy()[0].decode() == kept


def test_a_sentence_is_whole_whatever_stops_it_has():
    parts = [
        "It weighs approx. 12 tons.",
        "She is No. 3 in the world.",
        "They met on Mill Ave. in Hull.",
        "Supt. Gray and J. R. Hart spoke.",
        "Yahoo! Canada is in the U.S.",
        "The answer was no.",
        "Ils sont arrivés.",
        "Steps: 1. Go home.",
        "2. Sleep.",
        "Stop!",
        "We did.",
    ]
    found = sentences(tf.constant([" ".join(parts)])).values.numpy()
    assert [x.decode() for x in found] == parts == split_at_stops(" ".join(parts))


def test_python_and_the_graph_find_the_same_sentences():
    cleaned = legible(tf.constant([text[:300] for text in odd_texts(0, 200)])).numpy()
    texts = [" ".join(text.decode().split()) for text in cleaned]
    for text, found in zip(texts, sentences(tf.constant(texts)).ragged().to_list(), strict=True):
        with_words = [x for x in split_at_stops(text) if any(map(str.isalnum, x))]
        assert [x.decode() for x in found] == with_words


def test_only_a_text_with_spaced_stops_is_respelled():
    texts = ['a wall . "élan" wins . iPhone sales rise .', "a wall. it stands", "up .5 points", ""]
    found = [x.decode() for x in with_sentence_case(tf.constant(texts)).numpy()]
    assert found == ['A wall. "Élan" wins. iPhone sales rise.', *texts[1:]]
