"""Collects a UMST encoder's attention maps for one sentence."""

from typing import NamedTuple, cast

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.features.vocabulary import EOS_ID, RESERVED
from tfrecords_tools.text.splitting import Words
from tfsum.inference.summarizer import Summarizer
from tfsum.layers.umst.rectified_attention import Maps
from tfsum.models.interface import Batch
from tfsum.models.umst import Umst

_MAX_SUBWORDS = 128


class Reading(NamedTuple):
    """A sentence of S subwords and M words, both including EOS, with its attention maps.

    Attributes:
        word_ids: The number of each subword's word, counting from 1.
        heads: The number of each word's dependency head, counting from 1, or 0 if it has none. It
            is None if the model reads no dependency tree.
        maps: The subword [S, S], word [M, M] and fused [S, S] attention weights, with a row for
            each query.
    """

    subwords: list[str]
    words: list[str]
    word_ids: np.ndarray
    heads: np.ndarray | None
    maps: Maps


def read_sentence(summarizer: Summarizer, text: str, layer: int, head: int | None) -> Reading:
    """Runs the encoder on a text, and returns its tokens with one layer's attention maps.

    `layer` and `head` count from 1. Without a `head`, the maps are the mean of all heads.
    """

    @tf.function(autograph=False)
    def inputs(texts: tf.Tensor) -> tuple[Words, Batch]:
        sources = summarizer.tokenizer.sources(texts)
        return sources.words, {name: rows.to_tensor() for name, rows in sources.rows.items()}

    source, batch = inputs(tf.constant([text.encode(errors="replace")]))
    ids = batch["source"][0].numpy()
    if not 1 < len(ids) <= _MAX_SUBWORDS + 1:
        raise InputError(
            f"--text has {len(ids) - 1} subwords; a picture takes 1 to {_MAX_SUBWORDS}"
        )
    if source.cut[0]:
        warn("the text was cut at this model's length limit")
    maps = cast(Umst, summarizer.model).attention_maps(batch)[layer - 1]
    tokens = summarizer.tokenizer.tokens
    return Reading(
        [tokens[i] for i in ids],
        [*(word.decode() for word in source.words.values.numpy()), RESERVED[EOS_ID]],
        batch["word_ids"][0].numpy(),
        batch["heads"][0].numpy() if "heads" in batch else None,
        Maps(*(np.asarray(m[0, head - 1]) if head else np.mean(m[0], axis=0) for m in maps)),
    )
