"""BART as a subclass of the base Transformer."""

from collections.abc import Sequence

import tensorflow as tf

from tfrecords_tools.features.vocabulary import EOS_ID
from tfsum.layers.cache import Cache
from tfsum.layers.layout import Layout
from tfsum.layers.room import EXACT, Room
from tfsum.layers.stacks import Memory
from tfsum.models.bart.layers import BartDecoder, BartEncoder
from tfsum.models.bart.settings import BartSettings
from tfsum.models.interface import Batch
from tfsum.models.pretrained_transformer import PretrainedTransformer

_BOS_ID = 3


class Bart(PretrainedTransformer):
    """A Transformer with BART's stacks.

    A source starts with `<s>`, and the decoder with EOS and usually `<s>`. The model puts those in
    by itself, so that records and searches hold the same ids as for any other.
    """

    kind, settings_class = "bart", BartSettings
    settings: BartSettings
    start_id = EOS_ID

    @property
    def prompt_ids(self) -> tuple[Sequence[int], Sequence[int]]:
        return (_BOS_ID,), ()

    @property
    def window(self) -> int:
        return self.settings.positions - 2

    def make_encoder(self) -> BartEncoder:
        return BartEncoder(self.settings, dtype=self.dtype_policy)

    def make_decoder(self) -> BartDecoder:
        return BartDecoder(self.settings, dtype=self.dtype_policy)

    def arrange(self, batch: Batch, room: Room = EXACT) -> Batch:
        batch = super().arrange(batch, room)
        if not self.settings.forces_first:
            return batch
        return {**batch, "longer_layout": _with_first(batch["layout"], room)}

    def decode(
        self, batch: Batch, layout: Layout, memory: Memory, training: bool = False
    ) -> tf.Tensor:
        if not self.settings.forces_first:
            return super().decode(batch, layout, memory, training)
        target = tf.pad(batch["target"], [[0, 0], [1, 0]], constant_values=_BOS_ID)
        longer = batch.get("longer_layout") or _with_first(layout, EXACT)
        hidden = super().decode({**batch, "target": target}, longer, memory, training)
        return tf.gather(hidden, layout.pick(longer.row[:, 1:]))

    def decode_step(
        self,
        ids: tf.Tensor,
        position: tf.Tensor,
        memory: Memory,
        cache: Cache,
        bytes_left: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, Cache]:
        step, start = super().decode_step, tf.fill(tf.shape(ids), EOS_ID)
        if self.settings.forces_first:
            empty, first = cache, start
            cache = tf.cond(
                position == 0,
                lambda: step(first, position, memory, empty, bytes_left)[1],
                lambda: empty,
            )
            start = tf.fill(tf.shape(ids), _BOS_ID)
        return step(tf.where(position == 0, start, ids), position, memory, cache, bytes_left)


def _with_first(layout: Layout, room: Room) -> Layout:
    """Returns the layout of the targets with `<s>` before each."""
    is_token = tf.pad(layout.is_token, [[0, 0], [1, 0]], constant_values=True)
    return room.layout("longer_target", is_token)
