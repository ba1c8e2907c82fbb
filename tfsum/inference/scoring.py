"""Gives the log-probabilities of summaries that were written elsewhere.

In shapes, B is the pairs of a text and a summary, and T is the tokens of the longest summary.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from tfrecords_tools.tokenizers.interface import Tokenizer
from tfsum.models.interface import Model
from tfsum.search.candidates import Candidates


class Scored(NamedTuple):
    """A summary's log-probability, and each of its tokens with its own. The last token is EOS."""

    log_probability: float
    tokens: list[tuple[str, float]]


def forced(
    model: Model, tokenizer: Tokenizer, text: tf.Tensor, summary: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the ids [B, T] of summaries [B], and their log-probabilities given texts [B].

    The decoder takes the steps of a search, so copying and int8 count as they do there.
    """
    read, candidates = tokenizer.sources(text), Candidates(model)
    batch, target = read.batch(), read.summary_ids(summary)
    own = candidates.of_sources(batch["source"])
    columns = candidates.columns(target, own.ids)
    inputs = tf.pad(candidates.known(target), [[0, 0], [1, 0]])
    memory, cache = model.start_decoding(batch | {"source": candidates.known(batch["source"])}, 1)

    def step(found: tf.Tensor, cache: Any) -> tuple[tf.Tensor, Any]:
        position = tf.shape(found)[1]
        hidden, cache = model.decode_step(inputs[:, position], position, memory, cache)
        every = candidates.log_probabilities(hidden, own, memory)[:, 0]
        right = tf.gather(every, columns[:, position, None], batch_dims=1)
        return tf.concat([found, right], axis=1), cache

    start = tf.zeros([tf.size(text), 0]), cache
    found, _ = tf.while_loop(
        lambda found, _: tf.shape(found)[1] < tf.shape(target)[1],
        step,
        start,
        tf.nest.map_structure(lambda x: tf.TensorShape([None] * x.shape.rank), start),
        parallel_iterations=1,
    )
    return target, found
