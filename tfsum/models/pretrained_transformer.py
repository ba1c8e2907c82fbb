"""What the models of all pretrained families have in common."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfrecords_tools.features.featurizer import PIECE_WORDS, PIECES
from tfsum.layers.embedding import EmbeddingSharedWeights
from tfsum.layers.feature_embedding import AddedFeatures
from tfsum.layers.layout import Layout
from tfsum.layers.lvt import LvtEmbedding
from tfsum.layers.room import EXACT, Room
from tfsum.models.interface import Batch
from tfsum.models.transformer import Transformer
from tfsum.models.weights import TOKEN_TABLES
from tfsum.settings.pretrained import PretrainedSettings

_TOKENS_AT_ONCE = 640  # In int8, the encoder reads this many, or one whole text.


class PretrainedTransformer(Transformer):
    """A Transformer on a model's own pieces, with a task's prompt, adapters and corrected LVT.

    A family overrides `make_encoder` and `make_decoder`, whose stacks encode the positions.

    Attributes:
        window: The most pieces of a source that the encoder reads at once, or 0 for no limit.
    """

    unit = PIECES
    word_index = PIECE_WORDS
    settings: PretrainedSettings

    def __init__(self, settings: Any, sizes: Mapping[str, int], **kwargs: Any) -> None:
        super().__init__(settings, {**sizes, PIECES: settings.table_rows}, **kwargs)
        self.add_own_layers()
        # These options suit only tables that are updated row by row. Without LVT, the softmax's
        # table is updated as a whole.
        lazy = TOKEN_TABLES if settings.lvt else TOKEN_TABLES[1:]
        self.without_momentum = self.one_moment_per_row = lazy
        if settings.lora_rank:
            self.add_adapters(settings.lora_rank)

    def add_own_layers(self) -> None:
        """Adds any further layers that are pretrained, before adapters would freeze them."""

    @property
    def window(self) -> int:
        return 0

    @property
    def prompt_ids(self) -> tuple[Sequence[int], Sequence[int]]:
        return self.settings.prefix_ids, self.settings.suffix_ids

    def make_embedding(self) -> EmbeddingSharedWeights:
        settings = self.settings
        if not settings.lvt:
            return super().make_embedding()
        return LvtEmbedding(
            self.vocab_size,
            settings.hidden_size,
            settings.lvt_size,
            corrected=True,
            negatives=settings.lvt_negatives,
            ranked=False,
            dtype=self.dtype_policy,
        )

    def make_feature_embedding(self, counts: list[int]) -> AddedFeatures:
        return AddedFeatures(self.settings.hidden_size, counts, dtype=self.dtype_policy)

    def positions(self, places: tf.Tensor) -> tf.Tensor:
        return tf.zeros([tf.size(places), self.settings.hidden_size])

    def encode(self, batch: Batch, layout: Layout, training: bool = False) -> tf.Tensor:
        """In int8, encodes a few texts at a time, whose states stay in the processor's cache.

        That saves a fifth of the time. In float32 the products take so long that it saves nothing.
        """
        if not self.embedding_softmax_layer.int8:
            return super().encode(batch, layout, training)
        x = self.encoder_input(batch, layout)
        is_token = tf.boolean_mask(layout.is_token, tf.reduce_any(layout.is_token, axis=1))
        texts = tf.maximum(_TOKENS_AT_ONCE // tf.shape(is_token)[1], 1)

        def encoded(first: tf.Tensor) -> tf.Tensor:
            start = tf.math.count_nonzero(is_token[:first], dtype=tf.int32)
            group = Layout.of(is_token[first : first + texts])
            return self.encoder_stack(x[start : start + tf.size(group.example)], group)

        firsts, width = tf.range(0, tf.shape(is_token)[0], texts), x.shape[1]
        each = tf.RaggedTensorSpec([None, width], x.dtype, ragged_rank=0)
        groups = tf.map_fn(encoded, firsts, fn_output_signature=each, parallel_iterations=1)
        return tf.reshape(groups.flat_values, [-1, width])

    def arrange_sources(self, batch: Batch, room: Room = EXACT) -> Batch:
        """Puts each source in the task's prompt.

        The windows of a long one are encoded apart, and the decoder attends to them together.
        """
        if not self.window:
            return super().arrange_sources(self._prompted(batch), room)
        size, (windows, is_used) = tf.shape(batch["source"])[0], self._in_windows(batch, room)
        windows = self._prompted(windows)
        is_token = (windows["source"] != 0) & is_used
        together = room.layout("source", tf.reshape(is_token, [size, -1]))
        return {**windows, "layout": room.layout("source", is_token), "memory_layout": together}

    def _in_windows(self, batch: Batch, room: Room) -> tuple[Batch, tf.Tensor]:
        """Splits sources [B, S] into as few even windows as fit, [B·n, T], each with its own EOS.

        Also returns which windows [B·n, 1] are in use. A source's first always is.
        """
        source = batch["source"]
        length, longest = _lengths(source), tf.shape(source)[1] - 1
        count = tf.maximum(-(-length // self.window), 1)
        number = tf.range(tf.maximum(-(-longest // self.window), 1) + 1)
        edges = tf.minimum(number, count) * length // count
        start, end = edges[:, :-1, None], edges[:, 1:, None]
        widest = tf.minimum(longest, self.window)
        place = start + tf.range(room.width(tf.reduce_max(end - start), widest) + 1)
        # Each window's EOS is a copy of the source's, and its padding a copy of an added 0.
        place = tf.where(place < end, place, length[:, None] + tf.cast(place > end, tf.int32))

        def split(name: str) -> tf.Tensor:
            if name not in ("source", PIECE_WORDS):
                return tf.repeat(batch[name], tf.size(number) - 1, axis=0)
            windows = tf.gather(tf.pad(batch[name], [[0, 0], [0, 1]]), place, batch_dims=1)
            return tf.reshape(windows, [-1, tf.shape(place)[2]])

        is_used = tf.reshape(number[:-1] < count, [-1, 1])
        return {name: split(name) for name in ("source", *self.features)}, is_used

    def _prompted(self, batch: Batch) -> Batch:
        """Puts the task's prompt round each source. Like EOS, it has no word features."""
        source = batch["source"]
        size, length = tf.shape(source)[0], tf.shape(source)[1]
        prefix, suffix = (tf.tile(tf.constant([x], tf.int32), [size, 1]) for x in self.prompt_ids)
        # Each row's suffix moves from behind the padding to the place of its EOS.
        count = len(self.prompt_ids[1])
        place = tf.range(length + count)
        past = place - _lengths(source)
        order = tf.where(past < 0, place, tf.where(past < count, length + past, place - count))

        def surrounded(before: tf.Tensor, rows: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
            return tf.concat(
                [before, tf.gather(tf.concat([rows, after], 1), order, batch_dims=1)], 1
            )

        batch = {**batch, "source": surrounded(prefix, source, suffix)}
        if self.features:
            end = tf.reduce_max(batch[PIECE_WORDS], axis=1, keepdims=True)
            batch[PIECE_WORDS] = surrounded(0 * prefix + end, batch[PIECE_WORDS], 0 * suffix + end)
        return batch


def _lengths(source: tf.Tensor) -> tf.Tensor:
    """Returns how many ids each row has before its EOS, [B, 1]. A row of padding has none."""
    return tf.maximum(tf.math.count_nonzero(source, 1, keepdims=True, dtype=tf.int32) - 1, 0)
