import random
import re

import pytest
import tensorflow as tf

from tests.haystacks import NEWS, haystack
from tests.helpers import odd_texts
from tfrecords_tools.text.choosing import Chooser
from tfrecords_tools.text.conventions import Conventions
from tfrecords_tools.text.splitting import Splitter

MOST = 120
DECISION = "The council voted to close the town library for good on 1 March."


@pytest.fixture(scope="module")
def shortened():
    chooser = Chooser(MOST)
    return lambda texts: [x.decode() for x in chooser.shortened(tf.constant(texts)).numpy()]


def sentences_of(text):
    return re.split(r"(?<=\.) ", text)


def test_texts_that_fit_stay_as_they_are(shortened):
    texts = ["", "One.  One.\tOne.", haystack(DECISION, 1, 0, words=80)]
    assert shortened(texts) == texts


def test_a_long_text_gives_whole_sentences_that_fit_whatever_its_batch(shortened):
    texts = [haystack(news, 0.7, seed, 200 * seed + 200) for seed, (_, news) in enumerate(NEWS)]
    found = shortened(texts)
    assert found[:3] == [shortened([text])[0] for text in texts[:3]]
    words = Splitter(Conventions(keeps_spacing=True))(tf.constant(found), MOST)
    assert not any(words.cut) and min(words.words.row_lengths().numpy()) > 0.8 * MOST
    for text, chosen in zip(texts, map(sentences_of, found), strict=True):
        places = [sentences_of(text).index(sentence) for sentence in chosen]
        assert places[0] == 0 and places == sorted(set(places))


def test_long_minutes_that_fit_stay_as_they_are():
    minutes = haystack("A man pruned the bush.", 1, 0, 600)
    assert Chooser(800).shortened(tf.constant([minutes])).numpy()[0].decode() == minutes


def test_a_subject_that_recurs_late_is_covered_in_any_language(shortened):
    def in_greek(text):
        return text.lower().translate(
            str.maketrans("abcdefghiklmnoprstuvwyz", "αβψδεφγηικλμνοπρστθωςυζ")
        )

    subject = "The lighthouse keeper resigned. Nobody will replace the lighthouse keeper."
    text = haystack(f"{subject} The lighthouse lamp needs a keeper.", 0.9, 0, 600)
    found = shortened([text, in_greek(text)])
    assert "lighthouse" in found[0] and in_greek("lighthouse") in found[1]


def test_a_news_story_keeps_its_opening_and_its_order(shortened):
    story = [news for _, news in NEWS]
    places = [story.index(sentence) for sentence in sentences_of(shortened([" ".join(story)])[0])]
    assert places[0] == 0 and places == sorted(places) and len(places) < len(story)


def test_each_sentence_of_a_conversation_keeps_its_speaker_and_its_order(shortened):
    rng, said = random.Random(0), sentences_of(haystack(DECISION, 1, 0, 900))
    speakers = [rng.choice(["Ada", "Project Manager", "#Person1#"]) for _ in said[::3]]
    turns = [f"{name}: {' '.join(said[3 * at : 3 * at + 3])}" for at, name in enumerate(speakers)]
    speaker, places = None, []
    for sentence in sentences_of(shortened([" ".join(turns)])[0]):
        label, _, words = sentence.rpartition(": ")
        speaker = label or speaker
        places.append(said.index(words))
        assert speaker == speakers[places[-1] // 3]
    assert places == sorted(places) and len(places) > 5


def test_any_long_text_gives_some_of_itself(shortened):
    texts = [(text + " ") * 200 for text in odd_texts(0, 30)] + ["? " * 500, "x" * 9000, "橋" * 900]
    for text, found in zip(texts, shortened(texts), strict=True):
        assert found.strip() or not re.search(r"\w", text)
