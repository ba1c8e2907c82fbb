"""How a search runs its model: on batches as they come, or compiled for a few fixed shapes."""

import collections
from typing import Any

import tensorflow as tf

from tfsum.layers.cache import Cache
from tfsum.layers.compiling import compiled
from tfsum.layers.layout import Layout
from tfsum.layers.room import EXACT, FixedRoom, Room
from tfsum.models.interface import Batch, Memory, Model

_SIZES = sorted({round(1.25**power) for power in range(32)} | {0})
COMPILED_SIZES = (1, 4, *(2**power for power in range(4, 16)))
_LEAST_FIXED = 32


class Decoder:
    """Runs a model without XLA, on little more than the sources that are still being searched.

    Sizes are rounded up a little, because oneDNN compiles its kernels for every new shape.

    Attributes:
        room: It sizes the arrays whose shapes depend on the sources.
    """

    room: Room = EXACT

    def __init__(self, model: Model) -> None:
        self.model = model

    def padded(self, ids: tf.Tensor) -> tf.Tensor:
        """Pads the ids or features of sources, [B, S], to a length that the decoder prefers."""
        return tf.pad(ids, [[0, 0], [0, -tf.shape(ids)[1] % 8]])

    def rows(self, size: tf.Tensor) -> tf.Tensor | None:
        """Returns the rows to run in place of a batch's `size`, or None for just those."""
        return None

    def start(self, batch: Batch, beams: tf.Tensor, steps: tf.Tensor) -> tuple[Memory, Cache]:
        """Encodes the sources, for `beams` hypotheses of each and at most `steps` steps."""
        return self.model.start_decoding(batch, beams)

    def step(self, *args: Any, **inputs: tf.Tensor) -> tuple[tf.Tensor, Cache]:
        return self.model.decode_step(*args, **inputs)

    def kept(self, goes_on: tf.Tensor) -> tf.Tensor | None:
        """Returns the rows to keep after a step, or None if all are always kept.

        They are all unfinished ones, and enough others to reach one of a few sizes, since a
        source's encoder memory is costly to move.
        """
        count = tf.math.count_nonzero(goes_on, dtype=tf.int32)
        wanted = tf.reduce_min(tf.where(count <= _SIZES, _SIZES, tf.size(goes_on)))
        fills = tf.cumsum(tf.cast(~goes_on, tf.int32)) <= wanted - count
        return tf.cast(tf.where(goes_on | fills)[:, 0], tf.int32)

    def first_logits(self, source: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """Returns the logits [B, X] of ids [X] as the first token, for sources with no prompt."""
        return self.model.first_logits({"source": source, "layout": Layout.of(source != 0)}, ids)


class _FullRoom(FixedRoom):
    """Rounds sizes up to powers of two, and computes on all padding, which saves shapes."""

    def __init__(self) -> None:
        super().__init__(collections.defaultdict(lambda: _LEAST_FIXED))

    def layout(self, name: str, is_token: tf.Tensor) -> Layout:
        return Layout.of(is_token).filled(tf.size(is_token))


class CompiledDecoder(Decoder):
    """Runs a model in XLA. A batch is filled up with its last source, and keeps all its rows."""

    room = _FullRoom()

    def padded(self, ids: tf.Tensor) -> tf.Tensor:
        length = tf.shape(ids)[1]
        return tf.pad(ids, [[0, 0], [0, self.room.size("source", length) - length]])

    def rows(self, size: tf.Tensor) -> tf.Tensor:
        wanted = tf.reduce_min(tf.where(size <= COMPILED_SIZES, COMPILED_SIZES, tf.int32.max))
        return tf.minimum(tf.range(wanted), size - 1)

    def start(self, batch: Batch, beams: tf.Tensor, steps: tf.Tensor) -> tuple[Memory, Cache]:
        arranged = {**batch, "sources": self.model.arrange_sources(batch, self.room)}
        return compiled(self.model.start_decoding)(arranged, beams, steps)

    def step(self, *args: Any, **inputs: tf.Tensor) -> tuple[tf.Tensor, Cache]:
        return compiled(self.model.decode_step)(*args, **inputs)

    def kept(self, goes_on: tf.Tensor) -> None:
        return None

    def first_logits(self, source: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        size = tf.shape(source)[0]
        source = tf.gather(self.padded(source), self.rows(size))
        sources = {"source": source, "layout": self.room.layout("source", source != 0)}
        return compiled(self.model.first_logits)(sources, ids)[:size]


def decoder_of(model: Model) -> Decoder:
    return CompiledDecoder(model) if model.decodes_compiled else Decoder(model)
