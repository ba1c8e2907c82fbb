"""The base of every model: tf-models' Transformer, for Keras 3.

In shapes, B is the batch size, T the padded length, N the number of tokens without padding, V the
vocabulary size and d the hidden size.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, Self

import keras
import tensorflow as tf

from tfrecords_tools.features.tfidf import BINS
from tfsum.layers.adapters import Adapters
from tfsum.layers.cache import Cache, empty_cache
from tfsum.layers.dropout import Dropout, WordDropout
from tfsum.layers.embedding import Classes, EmbeddingSharedWeights, sinusoids
from tfsum.layers.feature_embedding import FeatureEmbedding
from tfsum.layers.layout import Layout
from tfsum.layers.length import LengthEmbedding
from tfsum.layers.pointer import Pointer, mixture
from tfsum.layers.projection import Projection
from tfsum.layers.room import EXACT, Room
from tfsum.layers.stacks import DecoderStack, EncoderStack, Memory, Stack
from tfsum.models.interface import COPY_KEYS, Batch
from tfsum.models.weights import TOKEN_TABLES, named_projections, named_weights
from tfsum.settings.model import ModelSettings, plain_layers


class Transformer(keras.Model):
    """A port of `official.legacy.transformer.Transformer`, with its structure and variable shapes.

    It implements `Model`, which documents the methods that training and search call. One embedding
    table serves the source, the target and the softmax. Word features, copying and length control
    are implemented here, since any model may have them.

    The public hooks are `embed_source`, `encode` and `output_states`. tfsum's own subclasses also
    override the `make_` methods, the tables and `positions`. Sources and targets pass between these
    methods as packed tokens, [N, d]. So that they compile, any op whose shape depends on the
    batch's values belongs in `arrange_sources`.

    Args:
        settings: The model's size.
        sizes: The number of `words`, `subwords`, `tags` and further labels in the data.

    Attributes:
        kind: The built-in model whose settings and data it takes.
        word_index: The feature that gives each token's word, or None if the tokens are words.
        projects_features: Whether word features are mapped to the hidden size, or fitted into it.
        start_id: The decoder's first input.
    """

    settings_class = ModelSettings
    kind = "bpe"
    unit = "subwords"
    word_index: str | None = "word_ids"
    projects_features = True
    start_id = 0
    decodes_compiled = stop_training = False
    frozen: frozenset[str] = frozenset()
    without_momentum: tuple[str, ...] = ()
    one_moment_per_row: tuple[str, ...] = ()

    def __init__(self, settings: ModelSettings, sizes: Mapping[str, int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.settings = settings
        self.sizes = dict(sizes)
        self.vocab_size = sizes[self.unit]
        self.copies = settings.copy
        self.embedding_softmax_layer = self.make_embedding()
        self.encoder_stack = self.make_encoder()
        self.decoder_stack = self.make_decoder()
        self._drop_source = Dropout(settings.dropout, dtype=self.dtype_policy)
        self._drop_target = Dropout(settings.dropout, dtype=self.dtype_policy)
        self._drop_words = WordDropout(settings.word_dropout, dtype=self.dtype_policy)
        width, policy = settings.hidden_size, self.dtype_policy
        if settings.word_features:
            known = {**sizes, "tf_bins": BINS, "idf_bins": BINS}
            counts = [known[name] for name in settings.word_features]
            self.feature_embedding = self.make_feature_embedding(counts)
        if settings.copy:
            self.pointer = Pointer(width, dtype=policy)
        if settings.length_control:
            self.length_embedding = LengthEmbedding(self.vocab_size, width, dtype=policy)
        self.built = True

    @property
    def features(self) -> tuple[str, ...]:
        names = self.settings.word_features
        return (*names, self.word_index) if names and self.word_index else names

    @property
    def prompt_ids(self) -> tuple[Sequence[int], Sequence[int]]:
        return (), ()

    def add_adapters(self, rank: int) -> None:
        """Freezes the stacks and the token tables, and adapts the stacks' upper projections."""
        own = ("encoder_stack/", "decoder_stack/", *TOKEN_TABLES)
        weights = named_weights(self)
        self.frozen = frozenset(name for name in weights if name.startswith(own))
        for name in self.frozen:
            weights[name]._trainable = False  # The setter would need the weight to have a value.
        lower = range(plain_layers(self.settings.encoder_layers))
        plain = tuple(f"encoder_stack/layers/{depth}/" for depth in lower)
        projections = {
            name: projection
            for name, projection in named_projections(self).items()
            if name in self.frozen and not name.startswith(plain)
        }
        self.adapters = Adapters(projections, rank, dtype=self.dtype_policy)

    def merge_adapters(self) -> None:
        """Folds any adapters into their kernels, which leaves a plain model that is faster."""
        if self.frozen:
            self.adapters.merge()
            self._tracker.untrack(self.adapters)  # Keras has no public way to remove a layer.
            del self.adapters, self.frozen

    def make_embedding(self) -> EmbeddingSharedWeights:
        """Makes the embedding table that the decoder and the softmax share."""
        width = self.settings.hidden_size
        return EmbeddingSharedWeights(self.vocab_size, width, lazy=False, dtype=self.dtype_policy)

    def make_encoder(self) -> Stack:
        return EncoderStack(self.settings, dtype=self.dtype_policy)

    def make_decoder(self) -> DecoderStack:
        return DecoderStack(self.settings, dtype=self.dtype_policy)

    def make_feature_embedding(self, counts: list[int]) -> keras.layers.Layer:
        width = self.settings.hidden_size
        return FeatureEmbedding(width, counts, self.projects_features, dtype=self.dtype_policy)

    def source_table(self) -> EmbeddingSharedWeights:
        return self.embedding_softmax_layer

    def target_table(self) -> EmbeddingSharedWeights:
        """Returns the table that embeds the decoder's inputs."""
        return self.embedding_softmax_layer

    def positions(self, places: tf.Tensor) -> tf.Tensor:
        """Returns the encodings to add to the tokens at positions `places` [T], float32 [T, d]."""
        return sinusoids(places, self.settings.hidden_size)

    def embed_source(self, batch: Batch, layout: Layout) -> tf.Tensor:
        """Embeds the sources' N tokens with their words' features, [N, d], without positions."""
        x = self.source_table()(layout.pick(batch["source"]))
        if not self.settings.word_features:
            return x
        if self.word_index:
            words = tf.maximum(layout.pick(batch[self.word_index]), 1)  # A filler has no word.
            layout = layout._replace(position=words - 1)
        features = [layout.pick(batch[name]) for name in self.settings.word_features]
        return self.feature_embedding(x[:, : self.feature_embedding.word_width], features)

    def _with_positions(self, x: tf.Tensor, layout: Layout) -> tf.Tensor:
        table = self.positions(tf.range(tf.shape(layout.row)[1]))
        return x + tf.gather(tf.cast(table, x.dtype), layout.position)

    def encoder_input(self, batch: Batch, layout: Layout, training: bool = False) -> tf.Tensor:
        x = self._with_positions(self.embed_source(batch, layout), layout)
        return self._drop_source(x, training=training)

    def encode(self, batch: Batch, layout: Layout, training: bool = False) -> tf.Tensor:
        """Returns the states that the decoder attends to, [N, d], for the sources' N tokens."""
        x = self.encoder_input(batch, layout, training)
        return self.encoder_stack(x, layout, training=training)

    def output_states(self, hidden: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Maps each of the decoder's states, [N, d], to the one that the softmax reads, [N, d]."""
        return hidden

    def arrange_sources(self, batch: Batch, room: Room = EXACT) -> Batch:
        """Returns the batch that `encode` reads, with its `layout`.

        If the decoder attends to the encoded tokens in other rows, that is its `memory_layout`.
        """
        sources = {name: batch[name] for name in ("source", *self.features)}
        return {**sources, "layout": room.layout("source", batch["source"] != 0)}

    def arrange(self, batch: Batch, room: Room = EXACT) -> Batch:
        return {
            **batch,
            "sources": self.arrange_sources(batch, room),
            "layout": room.layout("target", batch["target"] != 0),
            **self.embedding_softmax_layer.arrange(batch["source"], batch["target"], room),
        }

    def encode_sources(self, batch: Batch, training: bool = False) -> Memory:
        """Encodes the sources of any batch for the decoder."""
        sources = batch.get("sources") or self.arrange_sources(batch)
        read = {**sources, "source": self._drop_words(sources["source"], training=training)}
        encoded = self.encode(read, sources["layout"], training)
        layout = sources.get("memory_layout", sources["layout"])
        memory = self.decoder_stack.project_memory(encoded, layout)
        if self.settings.copy:
            return memory._replace(pointer=self.pointer.keys(encoded, layout))
        return memory

    def decode(
        self, batch: Batch, layout: Layout, memory: Memory, training: bool = False
    ) -> tf.Tensor:
        """Returns the states [N, d] that predict each target id from the source and earlier ids."""
        shifted = layout.pick(
            tf.pad(batch["target"], [[0, 0], [1, 0]], constant_values=self.start_id)
        )
        x = self.target_table()(self._drop_words(shifted, training=training))
        x = self._drop_target(self._with_positions(x, layout), training=training)
        if training and self.settings.length_control:
            x += self.length_embedding.of_targets(batch["target"], layout)
        return self.output_states(
            self.decoder_stack(x, layout, memory, training=training), training
        )

    def call(self, batch: Batch, training: bool = False) -> tf.Tensor:
        """Returns float32 logits over the whole vocabulary at every target position, [B, T, V]."""
        layout = Layout.of(tf.ones_like(batch["target"], tf.bool))
        rows, memory = self.embedding_softmax_layer.all_rows(), self.encode_sources(batch, training)
        hidden = self.decode(batch, layout, memory, training)
        logits = tf.cast(Projection(rows)(hidden), tf.float32)
        if self.settings.copy:
            gate, shares = self.pointer(hidden, layout, memory)
            ids = tf.gather(batch["source"], layout.example)
            logits = mixture(logits, gate, shares, ids)
        return tf.gather(logits, layout.row)

    def first_logits(self, sources: Batch, ids: tf.Tensor) -> tf.Tensor:
        memory, cache = self.start_decoding({**sources, "sources": sources}, 1)
        start = tf.zeros_like(sources["source"][:, 0])
        hidden, _ = self.decode_step(start, tf.constant(0), memory, cache)
        return tf.cast(self.output_projection(ids)(hidden), tf.float32)

    def fit(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises an error, because Keras's loop would train on `call` and silently skip LVT."""
        raise NotImplementedError(
            "tfsum's models have their own training loop: use tfsum.api.train, or build a model "
            "for Keras's fit from tfsum.layers"
        )

    train_step = train_on_batch = fit

    def predictions(self, batch: Batch, training: bool = False) -> tuple[tf.Tensor, Classes]:
        batch = batch if "layout" in batch else self.arrange(batch)
        layout, memory = batch["layout"], self.encode_sources(batch, training)
        hidden, output = self.decode(batch, layout, memory, training), self.embedding_softmax_layer
        if training:
            classes = output.training_classes(batch, layout)
        else:
            classes = output.all_classes(batch["target"], layout)
        if self.settings.copy:
            sides = COPY_KEYS if COPY_KEYS[0] in batch else ("source", "target")
            copying = self.pointer.copying(hidden, layout, memory, *(batch[s] for s in sides))
            classes = classes._replace(copying=copying)
        return hidden, classes

    def observe_batches(self, batches: tf.data.Dataset) -> None:
        self.embedding_softmax_layer.observe(batches)

    def observe_tokens(self, token_bytes: Callable[[tf.Tensor], tf.Tensor]) -> None:
        if self.settings.length_control:
            self.length_embedding.token_bytes.assign(token_bytes(tf.range(self.vocab_size)))

    def start_decoding(
        self, batch: Batch, beams: int, steps: tf.Tensor | None = None
    ) -> tuple[Memory, Cache]:
        settings, size = self.settings, tf.shape(batch["source"])[0] * beams
        positions = None if steps is None else steps + 1  # A model may put in a token of its own.
        width = settings.num_heads * settings.head_size
        cache = empty_cache(settings.decoder_layers, size, width, self.compute_dtype, positions)
        return self.encode_sources(batch).for_steps(), cache

    def decode_step(
        self,
        ids: tf.Tensor,
        position: tf.Tensor,
        memory: Memory,
        cache: Cache,
        bytes_left: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, Cache]:
        x = self.target_table()(ids)
        x += tf.cast(self.positions(position[None]), x.dtype)
        if bytes_left is not None and self.settings.length_control:
            x += self.length_embedding(bytes_left)
        hidden, cache = self.decoder_stack.step(x, memory, cache)
        return self.output_states(hidden), cache

    def output_rows(self, ids: tf.Tensor) -> tf.Tensor:
        return self.embedding_softmax_layer.rows(ids)

    def output_projection(self, ids: tf.Tensor | None) -> Projection:
        output = self.embedding_softmax_layer
        if ids is None and output.int8:
            whole = Projection(output.table)
            whole.int8 = output.int8
            return whole
        return Projection(output.all_rows() if ids is None else output.rows(ids))

    def log_probabilities(
        self, logits: tf.Tensor, hidden: tf.Tensor, memory: Memory, source_columns: tf.Tensor
    ) -> tf.Tensor:
        if not self.copies:
            return tf.nn.log_softmax(logits)
        shape = tf.shape(logits)
        columns = tf.repeat(source_columns, shape[1], axis=0)
        shares = self.pointer.step(hidden, memory)
        return tf.reshape(mixture(tf.reshape(logits, [-1, shape[2]]), *shares, columns), shape)

    def get_config(self) -> dict[str, Any]:
        return {
            "settings": dataclasses.asdict(self.settings),
            "sizes": dict(self.sizes),
            "dtype": self.dtype_policy.name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "settings": cls.settings_class(**config["settings"])})
