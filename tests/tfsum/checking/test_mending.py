"""Mending, under a judge whose verdicts the tests know beforehand."""

import pytest
import tensorflow as tf

from tests.helpers import lines
from tfsum.inference import mending
from tfsum.inference.summarizer import Summarizer

STORY = "The city council voted on Monday to build a new bridge over the river. Work starts in May."


class Doubting:
    """Gives the summaries in `support` their own, and any other the `default`."""

    def __init__(self, support, default):
        self.support, self.default, self.asked = support, default, []

    def __call__(self, summary, source):
        def answer(summaries):
            texts = [text.decode() for text in summaries.numpy()]
            self.asked += filter(None, texts)
            return tf.constant([self.support.get(x, self.default) if x else -1.0 for x in texts])

        return tf.ensure_shape(tf.py_function(answer, [summary], tf.float32), [None]), summary


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("Council votes for a new bridge", True),
        ("The new bridge", False),
        ("A new river bridge", False),
        ("City council voted on Monday to build a new bridge over the river", False),
        (f"{STORY} Drivers were told to expect delays.", True),
    ],
)
def test_a_replacement_says_something_and_is_no_copy_of_the_first_sentence(new, expected):
    old = "Mayor vetoes plan to build a new bridge"
    found = mending.says_enough(*map(tf.constant, ([new, ""], [old, ""], [STORY, ""])))
    assert found.numpy().tolist() == [expected, False]


def best(model, texts, **demands):
    model._is_new = True  # For so few texts, tracing would take longer than the searches.
    return [first for first, *_ in model.checked(texts, **demands)]


def test_only_a_doubted_summary_is_replaced_and_only_by_a_sure_one(loaded, demo, monkeypatch):
    monkeypatch.setattr(mending, "_LEAST_WORDS", 1)
    plain, texts = loaded("pretrained"), [*lines(demo / "test.src")[:4], "Die Brücke ist zu alt."]
    first = plain.summarize(texts)
    judge = Doubting(dict.fromkeys([*first[:2], first[-1]], 0.1), 0.99)
    parts = plain.model, plain.featurizer, plain.shortlist
    model = Summarizer(*parts, plain.decoding, None, judge)

    found = best(model, texts)
    assert [each.summary for each in found[2:]] == first[2:]
    assert [judge.asked.count(summary) for summary in first] == [1, 1, 1, 1, 0]
    for each, old in zip(found[:2], first, strict=False):
        assert each.summary == each.evidence != old
        assert (each.support, each.warnings) == (pytest.approx(0.99), [])
    (short,) = best(model, texts[:1], max_chars=len(first[0]))
    assert len(short.summary) <= len(first[0]) and short.summary != first[0]

    judge.default, judge.asked = 0.92, []
    (kept,) = best(model, texts[:1])
    assert (kept.summary, kept.warnings) == (first[0], ["unsupported"])
    assert 2 < len(set(judge.asked)) == len(judge.asked) <= 4

    judge.default = 0.99
    unmended = Summarizer(*parts, plain.decoding.replaced({"mend": False}), None, judge)
    assert best(unmended, texts[:1])[0].summary == first[0]


def test_an_alternative_that_wins_changes_places_with_the_doubted_summary():
    pool = {"summaries": tf.constant([["a", "b", "c"]] * 3), "scores": tf.constant([[3, 2, 1]] * 3)}
    new = {"summaries": tf.constant([["c"], ["d"], ["c"]]), "scores": tf.constant([[0]] * 3)}
    found = mending._led_by(new, pool, tf.constant([True, True, False]))
    assert [b"".join(row) for row in found["summaries"].numpy()] == [b"cba", b"dbc", b"abc"]
    assert found["scores"].numpy().tolist() == [[0, 2, 3], [0, 2, 1], [3, 2, 1]]
