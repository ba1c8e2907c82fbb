"""A length budget in bytes or words, which summaries come close to and never exceed.

In shapes, B is the sources, K is the hypotheses of each, and C is the candidate tokens.
"""

from typing import NamedTuple

import tensorflow as tf

from tfsum.layers.layout import MASKED
from tfsum.layers.length import SLACK
from tfsum.search.constraints import Constraint, Measure, Start, Step
from tfsum.settings.decoding import Decoding

_CLOSE = 0.9


class _Allowance(NamedTuple):
    """The budgets of B sources, in float32.

    Costs are in the budget's unit. In bytes, every word includes a space, even the first.

    Attributes:
        cost: [B, C]: what each candidate token costs.
        most: [B, 1]: the most that a summary may cost.
        aim: [B, 1]: the cost to aim for, which is `most`, or the source's cost if that is less.
        least: [B, 1]: the cost that a summary must reach before it may end.
        unit_bytes: [B, 1]: the bytes in one unit, which is 1 or the source's mean word size.
    """

    cost: tf.Tensor
    most: tf.Tensor
    aim: tf.Tensor
    least: tf.Tensor
    unit_bytes: tf.Tensor

    def spent(self, step: Step) -> tf.Tensor:
        """Returns what each hypothesis has cost so far, [B, K]."""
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
    """Tells a model with length control how many of `room` [B] bytes are left.

    It rules no token out. Where `room` is 0, the model is given no length.
    """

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
    """Cuts texts that outgrew the budget after the search, as when `us` became `U.S.`."""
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
