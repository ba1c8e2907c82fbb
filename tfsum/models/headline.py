"""The models of Gibadullin and Valeev, "Experiments with LVT and FRE for Transformer model"."""

from collections.abc import Mapping
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.features.tfidf import BINS
from tfsum.layers.embedding import EmbeddingSharedWeights
from tfsum.layers.lvt import LvtEmbedding
from tfsum.models.transformer import Transformer
from tfsum.settings.model import ModelSettings


class Bpe(Transformer):
    """The base Transformer unchanged: it reads subwords, and has one shared embedding table."""


class Baseline(Transformer):
    """A Transformer over whole words. The source has its own table unless embeddings are tied."""

    kind, unit = "baseline", "words"
    word_index = None

    def __init__(self, settings: ModelSettings, sizes: Mapping[str, int], **kwargs: Any) -> None:
        super().__init__(settings, sizes, **kwargs)
        width = self.feature_embedding.word_width if self.features else settings.hidden_size
        if width < 1:
            raise InputError(
                f"fre_f2h needs --hidden_size above the {settings.hidden_size - width} that its "
                f"features take ({sizes['tags']} tags, {BINS} bins each for TF and IDF, and any "
                f"further labels), but it is {settings.hidden_size}"
            )
        if not settings.tie_embeddings:
            self.source_embedding = EmbeddingSharedWeights(
                self.vocab_size, settings.hidden_size, width, dtype=self.dtype_policy
            )

    def source_table(self) -> EmbeddingSharedWeights:
        return super().source_table() if self.settings.tie_embeddings else self.source_embedding


class FreLm2h(Baseline):
    """Joins each source word's embedding with its features, and maps them to the hidden size.

    The map is linear. The features are the word's tag, TF bin and IDF bin, as
    `ModelSettings.word_features` lists them.
    """

    kind = "fre_lm2h"


class FreF2h(FreLm2h):
    """Narrows the word embedding, so that it and `FreLm2h`'s features fill the hidden size."""

    kind, projects_features = "fre_f2h", False


class FreLvtPaper(FreLm2h):
    """`FreLm2h`, trained on each batch's own vocabulary and decoded on the whole vocabulary."""

    kind, corrected = "fre_lvt_paper", False

    def make_embedding(self) -> EmbeddingSharedWeights:
        width, size = self.settings.hidden_size, self.settings.lvt_size
        negatives = self.settings.lvt_negatives if self.corrected else 0
        return LvtEmbedding(
            self.vocab_size, width, size, self.corrected, negatives, dtype=self.dtype_policy
        )


class FreLvt(FreLvtPaper):
    """`FreLvtPaper`, with its training logits corrected for how often a word is a candidate."""

    kind, corrected = "fre_lvt", True
    without_momentum = ("embedding_softmax_layer/table",)
