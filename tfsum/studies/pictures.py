"""Collects a UMST encoder's attention maps for one sentence, and draws them.

The picture has the subword, word and fused maps, with word boundaries and the dependency tree.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import tensorflow as tf
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Arc

from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.files import staged
from tfrecords_tools.features.vocabulary import EOS_ID, RESERVED
from tfrecords_tools.text.splitting import Words
from tfsum.inference.summarizer import Summarizer
from tfsum.layers.umst.rectified_attention import Maps
from tfsum.models.interface import Batch
from tfsum.models.umst import Umst

_MAX_SUBWORDS = 128
_INCHES_PER_TOKEN = 0.17
_LABEL_LENGTH = 20
_TREE_COLOUR = "tab:orange"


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


def draw(reading: Reading, title: str, path: Path) -> None:
    side = max(3.0, _INCHES_PER_TOKEN * len(reading.subwords))
    figure = Figure((3 * (side + 1.2), 1.25 * side + 1.6), layout="constrained")
    figure.suptitle(f"{title}. Rows attend to columns.")
    trees, panels = figure.subplots(2, 3, height_ratios=[1, 4], sharex="col")
    names = ("Subwords", "Words", "Fused")
    top = max(weights.max() for weights in reading.maps)
    for name, tree, panel, weights in zip(names, trees, panels, reading.maps, strict=True):
        by_words = name == "Words"
        word_ids = np.arange(1, len(reading.words) + 1) if by_words else reading.word_ids
        image = panel.imshow(weights, "Blues", vmin=0, vmax=top, aspect="auto")
        _label(panel, reading.words if by_words else reading.subwords, word_ids)
        tree.set_axis_off()
        tree.set_title(name)
        if reading.heads is not None:
            _draw_tree(tree, reading.heads, word_ids)
    figure.colorbar(image, ax=panels, label="attention weight", pad=0.01)
    with staged(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)


def _label(panel: Axes, tokens: Sequence[str], word_ids: np.ndarray) -> None:
    labels = [t if len(t) <= _LABEL_LENGTH else t[: _LABEL_LENGTH - 1] + "…" for t in tokens]
    # Matplotlib would read text between dollar signs as a formula.
    panel.set_xticks(range(len(labels)), labels, rotation=90, fontsize=8, parse_math=False)
    panel.set_yticks(range(len(labels)), labels, fontsize=8, parse_math=False)
    for boundary in np.flatnonzero(np.diff(word_ids)) + 0.5:
        panel.axhline(boundary, color="grey", linewidth=0.4)
        panel.axvline(boundary, color="grey", linewidth=0.4)


def _draw_tree(axes: Axes, heads: np.ndarray, word_ids: np.ndarray) -> None:
    """Draws an undirected arc between each word and its head, and a dashed stem on each root."""
    middles = [np.flatnonzero(word_ids == n).mean() for n in range(1, len(heads) + 1)]
    spans = [middles[head - 1] - middles[i] if head else 0 for i, head in enumerate(heads)]
    longest = max(1, *map(abs, spans))
    for middle, span in zip(middles[:-1], spans[:-1], strict=True):  # EOS has no head.
        if span:
            size = abs(span), 2 * (abs(span) / longest) ** 0.5
            axes.add_patch(Arc((middle + span / 2, 0), *size, theta2=180, color=_TREE_COLOUR))
        else:
            axes.vlines(middle, 0, 1.05, color=_TREE_COLOUR, linestyles="dashed")
    axes.set_ylim(0, 1.1)
    axes.set_xlim(-0.5, len(word_ids) - 0.5)
