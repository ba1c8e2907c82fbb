"""The rules that steer a search. It knows each of them only as a `Constraint`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfrecords_tools.features.vocabulary import EOS_ID
from tfsum.layers.layout import MASKED

# Maps ids [B, C] to true where a source's summary must not hold them.
Ban = Callable[[tf.Tensor], tf.Tensor]
# Maps ids [B, C] to the bytes, and to the words, that each adds to its source's summary.
Measure = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


class Start(NamedTuple):
    """B sources, and the C columns among which the search chooses for each.

    Attributes:
        source: [B, S]: the sources' ids.
        source_columns: [B, S]: the column of each of those.
        column_ids: [B, C]: the id of each column. A reserved id is its own column.
        columns_of: Maps ids [B, X] to their columns, or to 0 where they have none.
    """

    source: tf.Tensor
    source_columns: tf.Tensor
    column_ids: tf.Tensor
    columns_of: Callable[[tf.Tensor], tf.Tensor]


class Step(NamedTuple):
    """K open hypotheses for each of A sources, which are about to choose their next token.

    Attributes:
        position: How many tokens each has so far.
        columns: [A, K, position + 1]: those tokens as columns, behind the start id 0.
        must_end: Whether they have reached the longest length that is allowed.
        width: The number of columns C.
    """

    position: tf.Tensor
    columns: tf.Tensor
    must_end: tf.Tensor
    width: tf.Tensor

    @property
    def is_eos(self) -> tf.Tensor:
        """[C]: true for the column that ends a summary."""
        return tf.range(self.width) == EOS_ID


class Constraint(ABC):
    """A rule that lowers the log-probability of some next tokens, or rules them out.

    Its state is a nest of tensors with the sources on axis 0. The search drops the rows of the
    sources that have finished, and hands it the rest at each step.
    """

    def start(self, start: Start) -> Any:
        """Returns the state. By default there is none."""
        return ()

    @abstractmethod
    def penalty(self, state: Any, step: Step) -> tf.Tensor:
        """What to add to the log-probabilities [A, K, C], in any shape that broadcasts to theirs.

        `MASKED` rules a token out.
        """

    def model_inputs(self, state: Any, step: Step) -> dict[str, tf.Tensor]:
        """Further arguments of `Model.decode_step`, for a model that can plan for this rule."""
        return {}


class Length(Constraint):
    """Allows no end before `shortest` tokens, and nothing but the end at the longest length."""

    def __init__(self, shortest: int | tf.Tensor) -> None:
        self._shortest = shortest

    def penalty(self, state: Any, step: Step) -> tf.Tensor:
        is_barred = tf.where(step.is_eos, step.position < self._shortest, step.must_end)
        return tf.where(is_barred, MASKED, 0.0)


class BannedIds(Constraint):
    """Rules out the ids that a source's summary must never hold. Its state is their penalty."""

    def __init__(self, ban: Ban) -> None:
        self._ban = ban

    def start(self, start: Start) -> tf.Tensor:
        return tf.where(self._ban(start.column_ids), MASKED, 0.0)[:, None]

    def penalty(self, state: tf.Tensor, step: Step) -> tf.Tensor:
        return state


class Novelty(Constraint):
    """Charges for a token that the source lacks, and for one that it lacks after the last token.

    Its state is the sources' columns.
    """

    def __init__(self, word_penalty: float, bigram_penalty: float) -> None:
        self._word, self._bigram = word_penalty, bigram_penalty

    def start(self, start: Start) -> tf.Tensor:
        return start.source_columns[:, None]

    def penalty(self, state: tf.Tensor, step: Step) -> tf.Tensor:
        last = step.columns[:, :, -1:]
        before = tf.pad(state, [[0, 0], [0, 0], [1, 0]])[:, :, :-1]  # The start id leads it too.
        paid = tf.where(before == last, 0.0, self._bigram)
        size, beams = tf.shape(last)[0], tf.shape(last)[1]
        places = tf.reshape(tf.range(size * beams), [size, beams, 1]) * step.width + state
        least = tf.math.unsorted_segment_min(paid, places, size * beams * step.width)
        least = tf.reshape(tf.minimum(least, self._word + self._bigram), [size, beams, step.width])
        return least * tf.where(step.is_eos, 0.0, -1.0)


class NoRepeats(Constraint):
    """Rules out each token that would repeat an n-gram of `size` tokens.

    Given a `measure`, it rules out only tokens that start a word, so that a name which has begun
    again can be spelled to its end. Its state then says which columns do.
    """

    def __init__(self, size: int, measure: Measure | None = None) -> None:
        self._size, self._measure = size, measure

    def start(self, start: Start) -> Any:
        return self._measure(start.column_ids)[1] > 0 if self._measure else ()

    def penalty(self, state: Any, step: Step) -> tf.Tensor:
        columns, shape = step.columns, tf.shape(step.columns)
        steps = shape[2]
        padded = tf.pad(columns, [[0, 0], [0, 0], [self._size - 1, 0]], constant_values=-1)
        # A position matches if the size - 1 tokens before it are the last size - 1.
        matches = columns != 0
        if self._measure:
            matches &= tf.gather(state, columns, batch_dims=1)
        for shift in range(self._size - 1):
            matches &= padded[:, :, shift : shift + steps] == padded[:, :, steps + shift, None]
        places = tf.cast(tf.where(matches), tf.int32)
        blocked = tf.concat([places[:, :2], tf.gather_nd(columns, places)[:, None]], axis=1)
        masked = tf.fill(tf.shape(places)[:1], MASKED)
        return tf.scatter_nd(blocked, masked, [shape[0], shape[1], step.width])


class Unlike(Constraint):
    """Charges for a word that follows the same token as in an earlier summary, or begins as one.

    Args:
        earlier: [B, n, T]: those summaries' ids, padded with 0.
        charge: [B]: the log-probability that such a word loses.
        measure: Tells which ids start a word. The others are free, so that no name is misspelled.
    """

    def __init__(self, earlier: tf.Tensor, charge: tf.Tensor, measure: Measure) -> None:
        self._earlier = tf.pad(earlier, [[0, 0], [0, 0], [1, 0]])  # The start id leads each.
        self._charge, self._measure = charge, measure

    def start(self, start: Start) -> tuple[tf.Tensor, tf.Tensor]:
        ids = tf.reshape(self._earlier, [tf.size(self._charge), -1])
        starts_word = (self._measure(ids)[1] > 0) & (ids > EOS_ID)
        return start.columns_of(ids), tf.where(starts_word, self._charge[:, None], 0.0)

    def penalty(self, state: tuple[tf.Tensor, tf.Tensor], step: Step) -> tf.Tensor:
        columns, charges = (x[:, None] for x in state)
        last = step.columns[:, :, -1:]
        paid = tf.where(columns[:, :, :-1] == last, charges[:, :, 1:], 0.0)
        size, beams = tf.shape(last)[0], tf.shape(last)[1]
        rows = tf.reshape(tf.range(size * beams), [size, beams, 1])
        places = rows * step.width + columns[:, :, 1:]
        most = tf.math.unsorted_segment_max(paid, places, size * beams * step.width)
        return -tf.reshape(tf.maximum(most, 0), [size, beams, step.width])
