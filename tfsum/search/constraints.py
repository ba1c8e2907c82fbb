"""The rules that steer a search, which sees each of them only through the `Constraint` interface.

A column is a token's index among the C candidates of its source. In shapes, B is the sources in the
batch, A is those still being searched, S is the source length, and K is the open hypotheses of each
source.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfrecords_tools.features.vocabulary import EOS_ID
from tfsum.layers.layout import MASKED

# A function that maps ids [B, C] to true for each id that its source's summary must not contain.
Ban = Callable[[tf.Tensor], tf.Tensor]
# A function that maps ids [B, C] to the number of bytes, and of words, that each adds to a summary.
Measure = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]

_LONGEST_LABEL = 8  # In tokens. A script without spaces would otherwise have one endless word.


class Start(NamedTuple):
    """What a constraint is told before a search begins: the B sources and their C candidates.

    Attributes:
        source: [B, S]: the sources' token ids.
        source_columns: [B, S]: the column of each source token.
        column_ids: [B, C]: the token id of each column. A reserved id is its own column.
        columns_of: Maps any X ids of each source, [B, X], to their columns. An id that is not a
            candidate gets 0.
    """

    source: tf.Tensor
    source_columns: tf.Tensor
    column_ids: tf.Tensor
    columns_of: Callable[[tf.Tensor], tf.Tensor]


class Step(NamedTuple):
    """What a constraint is told at each step, before the open hypotheses choose their next token.

    Attributes:
        position: The number of tokens that each hypothesis has so far.
        columns: [A, K, any]: one or more of the start id 0, and then those tokens as columns.
        must_end: Whether the hypotheses have reached the maximum length.
        width: The number of columns C.
    """

    position: tf.Tensor
    columns: tf.Tensor
    must_end: tf.Tensor
    width: tf.Tensor

    @property
    def is_eos(self) -> tf.Tensor:
        """A mask [C] that is true for the EOS column, which ends a summary."""
        return tf.range(self.width) == EOS_ID

    def highest(self, floor: Any, columns: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        """Returns [A, K, C]: for each column, the highest of `floor` [C] and of its `values`.

        `values` [A, K, X] are for the `columns` [A, 1, X]. A segment's maximum would be far slower.
        """
        size, beams, _ = tf.unstack(tf.shape(values))
        places = tf.reshape(tf.range(size * beams), [size, beams, 1]) * self.width + columns
        flat = tf.tile(tf.broadcast_to(floor, [self.width]), [size * beams])
        flat = tf.tensor_scatter_nd_max(flat, places[..., None], values)
        return tf.reshape(flat, [size, beams, self.width])


class Constraint(ABC):
    """A rule that lowers the log-probability of some next tokens, or rules them out.

    A constraint's state is a nest of tensors with the sources on axis 0. The search drops the rows
    of the sources that have finished, and passes in the remaining rows at each step.
    """

    def start(self, start: Start) -> Any:
        """Returns this constraint's state for a batch of sources. By default it is empty."""
        return ()

    @abstractmethod
    def penalty(self, state: Any, step: Step) -> tf.Tensor:
        """Returns the amounts to add to the next token's log-probabilities [A, K, C].

        The result may have any shape that broadcasts to [A, K, C]. `MASKED` rules a token out.
        """

    def rescored(self, state: Any, step: Step, log_probabilities: tf.Tensor) -> tf.Tensor:
        """Returns the model's log-probabilities [A, K, C] as they count, before any penalty."""
        return log_probabilities

    def model_inputs(self, state: Any, step: Step) -> dict[str, tf.Tensor]:
        """Returns extra arguments of `Model.decode_step`, so that a model can plan for the rule."""
        return {}


class Length(Constraint):
    """Rules out EOS before `shortest` tokens, and every token but EOS at the maximum length."""

    def __init__(self, shortest: int | tf.Tensor) -> None:
        self._shortest = shortest

    def penalty(self, state: Any, step: Step) -> tf.Tensor:
        is_barred = tf.where(step.is_eos, step.position < self._shortest, step.must_end)
        return tf.where(is_barred, MASKED, 0.0)


class BannedIds(Constraint):
    """Rules out the ids that a source's summary must never contain.

    The state is the penalty itself, [B, 1, C], which is the same at every step.
    """

    def __init__(self, ban: Ban) -> None:
        self._ban = ban

    def start(self, start: Start) -> tf.Tensor:
        return tf.where(self._ban(start.column_ids), MASKED, 0.0)[:, None]

    def penalty(self, state: tf.Tensor, step: Step) -> tf.Tensor:
        return state


class Novelty(Constraint):
    """Penalizes tokens and token pairs that are not in the source.

    A token loses `word_penalty` if the source lacks it, and `bigram_penalty` if the source never
    has it straight after the hypothesis's last token. EOS loses nothing. The state is the column of
    each source token.
    """

    def __init__(self, word_penalty: float, bigram_penalty: float) -> None:
        self._word, self._bigram = word_penalty, bigram_penalty

    def start(self, start: Start) -> tf.Tensor:
        return start.source_columns[:, None]

    def penalty(self, state: tf.Tensor, step: Step) -> tf.Tensor:
        last = step.columns[:, :, -1:]
        # The token before each source token. The start id comes first, as it does in a hypothesis.
        before = tf.pad(state, [[0, 0], [0, 0], [1, 0]])[:, :, :-1]
        novel = tf.where(step.is_eos, 0.0, -self._word - self._bigram)
        return step.highest(novel, state, tf.where(before == last, 0.0, -self._bigram))


class StockPhrases(Constraint):
    """Makes each token cost at least `least_cost`, unless it goes on with a phrase of the source.

    A model is sure of the rest of a stock phrase, such as a label, once it has begun one. Those
    tokens would lengthen a hypothesis for free. It would then crowd out of the beam the others of
    its length, which have paid for real words, and it would gain from the length penalty.

    The others pay most for their first words. So given a `measure`, a token that goes on with a
    summary's first word costs three times as much. The state then marks the columns that start one.
    """

    def __init__(self, least_cost: float, measure: Measure | None = None) -> None:
        self._novelty, self._measure = Novelty(0.0, least_cost), measure

    def start(self, start: Start) -> tuple[tf.Tensor, Any]:
        starts = self._measure(start.column_ids)[1] > 0 if self._measure else ()
        return self._novelty.start(start), starts

    def rescored(self, state: Any, step: Step, log_probabilities: tf.Tensor) -> tf.Tensor:
        source, starts = state
        most = self._novelty.penalty(source, step)
        if self._measure:
            later = tf.gather(starts, step.columns[:, :, 1:], batch_dims=1)
            later &= step.columns[:, :, :-1] != 0
            is_first = ~tf.reduce_any(later, axis=2, keepdims=True)
            is_first &= (step.position > 0) & (step.position < _LONGEST_LABEL)
            most *= tf.where(is_first & ~starts[:, None], 3.0, 1.0)
        return tf.minimum(log_probabilities, most)

    def penalty(self, state: Any, step: Step) -> tf.Tensor:
        return tf.zeros([])


class NoRepeats(Constraint):
    """Rules out each token that would repeat an n-gram of `size` tokens.

    Given a `measure`, it rules out a token inside a word only for a repeat within that word. So a
    name that has begun a second time is spelled to its end. The state then marks the columns that
    start a word.
    """

    def __init__(self, size: int, measure: Measure | None = None) -> None:
        self._size, self._measure = size, measure

    def start(self, start: Start) -> Any:
        return self._measure(start.column_ids)[1] > 0 if self._measure else ()

    def penalty(self, state: Any, step: Step) -> tf.Tensor:
        columns, shape = step.columns, tf.shape(step.columns)
        steps = shape[2]
        padded = tf.pad(columns, [[0, 0], [0, 0], [self._size - 1, 0]], constant_values=-1)
        # A position matches if the size - 1 tokens before it equal the hypothesis's last size - 1.
        matches = columns != 0
        if self._measure:
            starts = tf.gather(state, columns, batch_dims=1)
            in_last_word = tf.cumsum(tf.cast(starts, tf.int32), axis=2, reverse=True) == 0
            matches &= starts | (in_last_word & (self._size > 1))
        for shift in range(self._size - 1):
            matches &= padded[:, :, shift : shift + steps] == padded[:, :, steps + shift, None]
        hypotheses = shape[0] * shape[1]
        places = tf.reshape(tf.range(hypotheses), [shape[0], -1, 1]) * step.width + columns
        masked = tf.where(matches, MASKED, 0.0)
        penalty = tf.scatter_nd(places[..., None], masked, [hypotheses * step.width])
        return tf.reshape(penalty, [shape[0], -1, step.width])


class Unlike(Constraint):
    """Makes a summary differ from earlier summaries of the same source.

    A word is penalized if it follows the same token as it does in an earlier summary, or if it
    begins both summaries.

    Args:
        earlier: [B, n, T]: the ids of n earlier summaries, padded with 0 to T tokens.
        charge: [B]: the log-probability that a penalized word loses.
        measure: Tells which ids start a word. Other ids are never penalized, so that no name is
            misspelled.
    """

    def __init__(self, earlier: tf.Tensor, charge: tf.Tensor, measure: Measure) -> None:
        self._earlier = tf.pad(earlier, [[0, 0], [0, 0], [1, 0]])  # Prepends the start id.
        self._charge, self._measure = charge, measure

    def start(self, start: Start) -> tuple[tf.Tensor, tf.Tensor]:
        ids = tf.reshape(self._earlier, [tf.size(self._charge), -1])
        starts_word = (self._measure(ids)[1] > 0) & (ids > EOS_ID)
        return start.columns_of(ids), tf.where(starts_word, self._charge[:, None], 0.0)

    def penalty(self, state: tuple[tf.Tensor, tf.Tensor], step: Step) -> tf.Tensor:
        columns, charges = (x[:, None] for x in state)
        last = step.columns[:, :, -1:]
        paid = tf.where(columns[:, :, :-1] == last, charges[:, :, 1:], 0.0)
        return -step.highest(0.0, columns[:, :, 1:], paid)
