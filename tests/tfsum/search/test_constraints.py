"""Each constraint alone, on hypotheses that are written by hand. There are 8 columns; 1 is EOS."""

import numpy as np
import pytest
import tensorflow as tf

from tfsum.layers.layout import MASKED
from tfsum.search.budget import Budget, Room
from tfsum.search.constraints import (
    BannedIds,
    Length,
    NoRepeats,
    Novelty,
    Start,
    Step,
    StockPhrases,
    Unlike,
)
from tfsum.settings.decoding import Decoding

SOURCE = tf.constant([[4, 5, 6, 5, 7, 1]])
START = Start(
    source=SOURCE, source_columns=SOURCE, column_ids=tf.range(8)[None], columns_of=tf.identity
)


def step(*hypotheses, must_end=False):
    columns = tf.constant([[[0, *tokens] for tokens in hypotheses]])
    return Step(tf.constant(len(hypotheses[0])), columns, tf.constant(must_end), tf.constant(8))


def penalties(constraint, step):
    penalty = constraint.penalty(constraint.start(START), step)
    return np.broadcast_to(penalty, [*step.columns.shape[:2], 8])[0]


def ruled_out(constraint, step):
    return [np.flatnonzero(row <= MASKED).tolist() for row in penalties(constraint, step)]


def test_length_bars_an_early_end_and_forces_a_late_one():
    assert ruled_out(Length(2), step([4])) == [[1]]
    assert ruled_out(Length(2), step([4, 5])) == [[]]
    assert ruled_out(Length(2), step([4, 5], must_end=True)) == [[0, 2, 3, 4, 5, 6, 7]]


def test_banned_ids_are_banned_for_every_hypothesis():
    assert ruled_out(BannedIds(lambda ids: ids % 3 == 0), step([4], [5])) == [[0, 3, 6]] * 2


@pytest.mark.parametrize(
    ("size", "expected"), [(1, [[4, 5, 6], [3, 4]]), (2, [[5], [3]]), (3, [[], [3]])]
)
def test_no_repeats_bars_what_followed_the_same_tokens_before(size, expected):
    assert ruled_out(NoRepeats(size), step([4, 5, 6, 4], [3, 4, 3, 4])) == expected


def test_novelty_charges_for_words_and_bigrams_but_never_for_the_end():
    found = penalties(Novelty(word_penalty=2, bigram_penalty=0.5), step([5], [3]))
    assert found[:, 1:].tolist() == [
        [0, -2.5, -2.5, -0.5, -0.5, 0, 0],
        [0, -2.5, -2.5, -0.5, -0.5, -0.5, -0.5],
    ]


def test_a_budget_bars_what_does_not_fit_and_tells_the_model_what_is_left():
    def measure(ids):  # A word has as many bytes as its id, with its space.
        is_word = tf.cast(ids > 1, tf.float32)
        return tf.cast(ids, tf.float32) * is_word, is_word

    budget, now = Budget(Decoding(budget_bytes=19), measure), step([3, 3, 3], [7, 4, 4])
    assert ruled_out(budget, now) == [[1], [6, 7]]
    assert budget.model_inputs(budget.start(START), now)["bytes_left"].numpy().tolist() == [11, 5]


def five_continues_a_word(ids):
    return tf.cast(ids > 1, tf.float32) * 4, tf.cast((ids > 1) & (ids != 5), tf.float32)


def test_no_repeats_can_let_a_word_that_has_begun_again_be_finished():
    now = step([4, 5, 6, 4], [6, 7, 3, 6])
    assert ruled_out(NoRepeats(2), now) == [[5], [7]]
    assert ruled_out(NoRepeats(2, five_continues_a_word), now) == [[], [7]]


def test_no_repeats_still_stops_a_loop_inside_one_word():
    blocker = NoRepeats(2, five_continues_a_word)
    assert ruled_out(blocker, step([6, 4, 5, 5], [5, 5, 4, 5])) == [[5], [4]]


def test_only_a_phrase_of_the_source_or_the_end_can_be_free():
    stock, model = StockPhrases(0.7), tf.constant([[[-9, -0.1, -0.1, -0.1, -2, -0.1, -0.1, -0.1]]])
    found = stock.rescored(stock.start(START), step([5]), model)
    np.testing.assert_allclose(found[0, 0], [-9, -0.1, -0.7, -0.7, -2, -0.7, -0.1, -0.1])
    assert not penalties(stock, step([5])).any()


def test_the_rest_of_a_first_word_costs_most_unless_the_source_has_it():
    stock, model = StockPhrases(0.7, five_continues_a_word), tf.fill([1, 3, 8], -0.1)
    first, copied, second = stock.rescored(stock.start(START), step([3, 5], [4, 4], [3, 3]), model)[
        0
    ]
    np.testing.assert_allclose([first[5], first[3], copied[5], second[5]], [-2.1, -0.7, -0.1, -0.7])


def test_unlike_charges_for_the_words_that_followed_in_earlier_summaries():
    earlier = tf.constant([[[4, 5, 6, 0], [7, 4, 3, 0]]])
    unlike = Unlike(earlier, tf.constant([2.0]), five_continues_a_word)
    assert penalties(unlike, step([])).tolist() == [[0, 0, 0, 0, -2, 0, 0, -2]]
    after_4, after_5, after_6 = penalties(unlike, step([4], [5], [6]))
    assert [np.flatnonzero(row).tolist() for row in (after_4, after_5, after_6)] == [[3], [6], []]


@pytest.mark.parametrize(("room", "left"), [(11, 4), (5, 0), (0, -1)])
def test_room_tells_the_model_what_is_left_and_bars_nothing(room, left):
    constraint, now = Room(tf.constant([room]), five_continues_a_word), step([4, 6])
    assert ruled_out(constraint, now) == [[]]
    assert constraint.model_inputs(constraint.start(START), now)["bytes_left"].numpy() == [left]
