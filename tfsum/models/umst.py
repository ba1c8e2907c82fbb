"""The model of Li et al., "Learning Multiscale Transformer Models for Sequence Generation"."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfsum.layers.layout import Layout
from tfsum.layers.room import EXACT, Room
from tfsum.layers.umst.encoder import ClassEmbedding, MultiscaleEncoderStack
from tfsum.layers.umst.rectified_attention import Maps
from tfsum.models.interface import Batch
from tfsum.models.transformer import Transformer
from tfsum.settings.model import ModelSettings


class Umst(Transformer):
    """A Transformer whose encoder also uses word boundaries and the words' dependency tree."""

    kind = "umst"

    def __init__(self, settings: ModelSettings, sizes: Mapping[str, int], **kwargs: Any) -> None:
        super().__init__(settings, sizes, **kwargs)
        if settings.class_embedding:
            self.class_embedding = ClassEmbedding(settings.hidden_size, dtype=self.dtype_policy)

    @property
    def features(self) -> tuple[str, ...]:
        return (*self.settings.word_features, "word_ids", *["heads"] * self.settings.needs_heads)

    def make_encoder(self) -> MultiscaleEncoderStack:
        return MultiscaleEncoderStack(self.settings, dtype=self.dtype_policy)

    def arrange_sources(self, batch: Batch, room: Room = EXACT) -> Batch:
        structure = self.encoder_stack.structure(batch["word_ids"], batch.get("heads"), room)
        return {**super().arrange_sources(batch, room), "structure": structure}

    def embed_source(self, batch: Batch, layout: Layout) -> tf.Tensor:
        x = super().embed_source(batch, layout)
        if not self.settings.class_embedding:
            return x
        return x + self.class_embedding(batch["structure"].grouping.own_sizes() > 1)

    def encode(self, batch: Batch, layout: Layout, training: bool = False) -> tf.Tensor:
        x = self.encoder_input(batch, layout, training)
        return self.encoder_stack(x, structure=batch["structure"], training=training)

    def attention_maps(self, batch: Batch) -> list[Maps]:
        """Returns the attention maps of each encoder layer. It must be called eagerly."""
        sources = self.arrange_sources(batch)
        x = self.encoder_input(sources, sources["layout"])
        return list(self.encoder_stack.maps(x, sources["structure"]))
