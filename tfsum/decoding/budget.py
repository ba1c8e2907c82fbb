"""A length budget in bytes or words, which summaries come close to and never pass."""

from typing import NamedTuple

import tensorflow as tf

from tfsum.decoding.constraints import Constraint, Measure, Start, Step
from tfsum.layers.layout import MASKED
from tfsum.layers.length import SLACK
from tfsum.settings.decoding import Decoding

_CLOSE = 0.9


class _Allowance(NamedTuple):
    """The budgets of B sources, in float32. The first word counts a space, as all others do.

    Attributes:
        cost: [B, C]: that of each column.
        most: [B, 1]: what a summary may cost.
        aim: [B, 1]: the same, or the source's own cost if that is less.
        least: [B, 1]: the cost from which a summary may end.
        unit_bytes: [B, 1]: 1, or the mean size of the source's words.
    """

    cost: tf.Tensor
    most: tf.Tensor
    aim: tf.Tensor
    least: tf.Tensor
    unit_bytes: tf.Tensor

    def spent(self, step: Step) -> tf.Tensor:
        """[B, K]: what each hypothesis has cost so far."""
        return tf.reduce_sum(tf.gather(self.cost, step.columns, batch_dims=1), axis=2)


class Budget(Constraint):
    """Rules out the tokens that don't fit the budget in `settings`, and an end that is too soon."""

    def __init__(self, settings: Decoding, measure: Measure) -> None:
        self._budget, self._measure = settings.budget, measure
        self._unit = 0 if settings.budget_bytes else 1

    def start(self, start: Start) -> _Allowance:
        unit = self._unit
        sizes = [tf.reduce_sum(size, axis=1, keepdims=True) for size in self._measure(start.source)]
        most = tf.zeros_like(sizes[0]) + self._budget + (1 - unit)
        aim = tf.minimum(most, sizes[unit])
        least = tf.minimum(tf.math.ceil(_CLOSE * aim), aim - SLACK * (1 - unit))
        cost = self._measure(start.column_ids)[unit]
        return _Allowance(cost, most, aim, least, sizes[0] / tf.maximum(sizes[unit], 1))

    def penalty(self, state: _Allowance, step: Step) -> tf.Tensor:
        spent = state.spent(step)
        too_long = state.cost[:, None] > (state.most - spent)[:, :, None]
        too_short = step.is_eos & ((spent < state.least) & ~step.must_end)[:, :, None]
        return tf.where(too_long | too_short, MASKED, 0.0)

    def model_inputs(self, state: _Allowance, step: Step) -> dict[str, tf.Tensor]:
        left = tf.maximum(state.aim - state.spent(step), 0)
        return {"bytes_left": tf.reshape(tf.round(left * state.unit_bytes), [-1])}


class Room(Constraint):
    """Tells a model with length control what is left of `room` [B] bytes. 0 tells it nothing."""

    def __init__(self, room: tf.Tensor, measure: Measure) -> None:
        self._room, self._measure = room, measure

    def start(self, start: Start) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.cast(self._room, tf.float32)[:, None], self._measure(start.column_ids)[0]

    def penalty(self, state: tuple[tf.Tensor, tf.Tensor], step: Step) -> tf.Tensor:
        return tf.constant(0.0)

    def model_inputs(self, state: tuple[tf.Tensor, tf.Tensor], step: Step) -> dict[str, tf.Tensor]:
        room, cost = state
        left = room + 1 - tf.reduce_sum(tf.gather(cost, step.columns, batch_dims=1), axis=2)
        return {"bytes_left": tf.reshape(tf.where(room > 0, tf.maximum(left, 0), -1), [-1])}


def within_budget(text: tf.Tensor, settings: Decoding) -> tf.Tensor:
    """Cuts what has outgrown the budget since search, as when `us` became `U.S.`."""
    if settings.budget_words:
        words = tf.strings.split(text)[:, : settings.budget_words]
        return tf.strings.reduce_join(words, axis=1, separator=" ")
    if not settings.budget_bytes:
        return text

    def first(count: int) -> tf.Tensor:
        start = tf.strings.substr(text, 0, count)
        return tf.strings.unicode_transcode(start, "UTF-8", "UTF-8", errors="ignore")

    limit = settings.budget_bytes
    whole_words = tf.strings.regex_replace(first(limit + 1), r" ?[^ ]*$", "")
    cut = tf.where(whole_words == "", first(limit), whole_words)
    return tf.where(tf.strings.length(text) > limit, cut, text)
