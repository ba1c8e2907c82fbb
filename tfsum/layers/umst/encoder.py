"""UMST's class embedding and its encoder stack (Li et al., 2022).

W-GCN is the paper's graph convolution over the subwords of each word, and P-GCN its convolution
over the words' dependency tree. In shapes, B is the batch size, S the padded length in subwords, N
the number of subwords without padding, and d the hidden size.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfsum.layers.embedding import EmbeddingSharedWeights
from tfsum.layers.normalization import LayerNormalization
from tfsum.layers.stacks import PrePostProcessingWrapper, Stack, make_feed_forward
from tfsum.layers.umst.gcn import GraphAttention, GraphPooling, SparseGraphConvolution
from tfsum.layers.umst.graphs import Grouping
from tfsum.layers.umst.rectified_attention import Maps, RectifiedSelfAttention
from tfsum.settings.model import ModelSettings


class ClassEmbedding(EmbeddingSharedWeights):
    """Embeds whether a subword is a whole word (row 1) or a piece of a split word (row 2)."""

    def __init__(self, hidden_size: int, **kwargs: Any) -> None:
        super().__init__(3, hidden_size, **kwargs)

    def call(self, word_ids: tf.Tensor) -> tf.Tensor:
        """Returns the class embeddings [N, d], given each subword's word in `word_ids` [B, S]."""
        classes = 1 + tf.cast(Grouping.from_ids(word_ids).own_sizes() > 1, tf.int32)
        table = tf.cast(self.table.value, self.compute_dtype) * self.hidden_size**0.5
        return tf.one_hot(classes, 3, dtype=table.dtype) @ table

    def get_config(self) -> dict[str, Any]:
        return {**keras.layers.Layer.get_config(self), "hidden_size": self.hidden_size}


class Structure(NamedTuple):
    """A batch's words and graphs, shared by all layers. A graph that isn't used is None."""

    grouping: Grouping
    subword_graph: tf.SparseTensor | None
    phrase_graph: tf.SparseTensor | None


class MultiscaleLayer(keras.layers.Layer):
    """One layer of UMST's encoder.

    It applies W-GCN, down-sampling to words, P-GCN, rectified self-attention and a feed-forward
    network, in that order.
    """

    def __init__(self, settings: ModelSettings, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        width, policy = settings.hidden_size, self.dtype_policy

        def graph_layer() -> PrePostProcessingWrapper:
            if settings.graph_layer == "pooling":
                return PrePostProcessingWrapper(GraphPooling(dtype=policy), settings)
            kind = GraphAttention if settings.graph_layer == "gat" else SparseGraphConvolution
            return PrePostProcessingWrapper(
                kind(width, settings.relu_dropout, dtype=policy), settings
            )

        self.word_gcn = graph_layer() if settings.intra_group else None
        self.phrase_gcn = graph_layer() if settings.inter_group else None
        self.word_norm = LayerNormalization(width, dtype=policy)
        attention = RectifiedSelfAttention(
            width,
            settings.num_heads,
            settings.attention_dropout,
            settings.relative_distance,
            normalized_lift=settings.normalized_lift,
            dtype=policy,
        )
        self.attention = PrePostProcessingWrapper(attention, settings)
        self.feed_forward = make_feed_forward(settings, policy)
        self.built = True

    def scales(
        self, x: tf.Tensor, structure: Structure, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the subwords' states after W-GCN, and the words' after P-GCN and a layer norm."""
        if self.word_gcn is not None:
            x = self.word_gcn(x, structure.subword_graph, training=training)
        u = structure.grouping.down(x)
        if self.phrase_gcn is not None:
            u = self.phrase_gcn(u, structure.phrase_graph, training=training)
        return x, self.word_norm(u)

    def call(self, x: tf.Tensor, *, structure: Structure, training: bool = False) -> tf.Tensor:
        x, u = self.scales(x, structure, training)
        x = self.attention(x, u, structure.grouping, training=training)
        return self.feed_forward(x, training=training)

    def maps(self, x: tf.Tensor, structure: Structure) -> Maps:
        x, u = self.scales(x, structure)
        normalized = self.attention.layer_norm(x)
        return self.attention.layer.maps(normalized, u, structure.grouping)


class MultiscaleEncoderStack(Stack):
    """Encodes subwords [N, d], given their `word_ids` [B, S] and the words' `heads` [B, words].

    Args:
        settings: The model's size.
        ends_in_eos: Whether each text's last word is EOS, which is no word's head.
    """

    def __init__(self, settings: ModelSettings, ends_in_eos: bool = True, **kwargs: Any) -> None:
        super().__init__(settings, settings.encoder_layers, **kwargs)
        self.ends_in_eos = ends_in_eos

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "ends_in_eos": self.ends_in_eos}

    def make_layer(self) -> MultiscaleLayer:
        return MultiscaleLayer(self._settings, dtype=self.dtype_policy)

    def _structure(self, word_ids: tf.Tensor, heads: tf.Tensor | None) -> Structure:
        grouping = Grouping.from_ids(word_ids)
        return Structure(
            grouping,
            grouping.subword_graph() if self._settings.intra_group else None,
            grouping.phrase_graph(heads, self.ends_in_eos) if self._settings.inter_group else None,
        )

    def call(
        self, x: tf.Tensor, word_ids: tf.Tensor, heads: tf.Tensor | None, training: bool = False
    ) -> tf.Tensor:
        structure = self._structure(word_ids, heads)
        for layer in self.layers:
            x = layer(x, structure=structure, training=training)
        return self.output_normalization(x)

    def maps(self, x: tf.Tensor, word_ids: tf.Tensor, heads: tf.Tensor | None) -> Iterator[Maps]:
        """Yields each layer's attention maps. It must be called eagerly."""
        structure = self._structure(word_ids, heads)
        for layer in self.layers:
            yield layer.maps(x, structure)
            x = layer(x, structure=structure)
