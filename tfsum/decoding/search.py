"""Greedy and beam search, as one TensorFlow loop."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfrecords_tools.features.vocabulary import EOS_ID
from tfsum.models.transformer import Batch, Transformer
from tfsum.settings.decoding import EXTRA_LENGTH, Decoding

_IMPOSSIBLE = -1e9


class Found(NamedTuple):
    """The best hypothesis of each source: ids [B, T], padded with 0, and its score [B]."""

    ids: tf.Tensor
    score: tf.Tensor


class _Open(NamedTuple):
    """The A sources whose search goes on."""

    row: tf.Tensor  # [A], their places in the batch
    limit: tf.Tensor  # [A], the most steps
    penalty: tf.Tensor  # [A, 1, V], added to log-probabilities
    memory: Any
    ids: tf.Tensor  # [A, K, steps + 1], behind the start id 0
    log_prob: tf.Tensor  # [A, K]


def search(
    model: Transformer, batch: Batch, settings: Decoding, banned: tf.Tensor | None = None
) -> Found:
    """Finds what tf-models' beam search finds for each source alone; a beam of 1 is greedy.

    A source leaves the batch once no open hypothesis can pass its best finished one. If none has
    finished at the length limit, the likeliest open one is the result.

    Args:
        model: The model.
        batch: Its sources and their features.
        settings: How to search.
        banned: [B, V], true for ids that a source's summary must not hold.
    """
    beams, vocab_size = settings.beam_size, model.vocab_size
    # Twice the beam, so that as many stay open if every hypothesis could also end.
    tried = 1 if beams == 1 else 2 * beams
    size = tf.shape(batch["source"])[0]
    output_layer = model.embedding_softmax_layer.output_layer()
    is_eos = tf.one_hot(EOS_ID, vocab_size)

    def normalized(log_prob: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        offset = settings.length_offset
        relative = (offset + tf.cast(length, tf.float32)) / (offset + 1)
        return log_prob / relative**settings.length_penalty

    def step(position: tf.Tensor, state: _Open, cache: Any, best: Found) -> tuple[Any, ...]:
        hidden, cache = model.decode_step(state.ids[:, :, -1], position, state.memory, cache)
        logits = output_layer(hidden)
        penalty = (
            state.penalty + tf.where(position < settings.min_length, _IMPOSSIBLE, 0.0) * is_eos
        )
        if settings.max_length:  # Only EOS may follow the last word.
            penalty += tf.where(position < settings.max_length, 0.0, _IMPOSSIBLE) * (1 - is_eos)
        next_word = tf.nn.log_softmax(logits) + penalty
        if settings.block_ngrams:
            next_word = _block_repeats(next_word, state.ids, settings.block_ngrams)
        log_prob, parent, word = _expand(next_word, state.log_prob, tried)
        ids = tf.concat([tf.gather(state.ids, parent, batch_dims=1), word[:, :, None]], axis=2)
        ends = word == EOS_ID

        best = Found(tf.pad(best.ids, [[0, 0], [0, 1]]), best.score)
        scores = tf.where(ends, normalized(log_prob, position + 1), _IMPOSSIBLE)
        scores = tf.where(log_prob > _IMPOSSIBLE / 2, scores, _IMPOSSIBLE)
        ended = tf.gather(ids, tf.argmax(scores, axis=1), batch_dims=1)
        score = tf.reduce_max(scores, axis=1)
        best = _replace(best, state.row, score > tf.gather(best.score, state.row), ended, score)

        log_prob, kept = tf.nn.top_k(tf.where(ends, _IMPOSSIBLE, log_prob), beams)
        ids, parent = (tf.gather(x, kept, batch_dims=1) for x in (ids, parent))
        score = tf.gather(best.score, state.row)
        at_limit = position + 1 >= state.limit
        unfinished = at_limit & (score <= _IMPOSSIBLE)
        best = _replace(
            best, state.row, unfinished, ids[:, 0], normalized(log_prob[:, 0], position + 1)
        )

        goes_on = ~at_limit & (normalized(log_prob[:, 0], state.limit) > score)
        rest = tf.cast(tf.where(goes_on)[:, 0], tf.int32)
        hypotheses = tf.reshape(rest[:, None] * beams + tf.gather(parent, rest), [-1])
        moved = state._replace(ids=ids, log_prob=log_prob)
        # A long source's memory is large, and at most steps no source leaves.
        state = tf.cond(tf.reduce_all(goes_on), lambda: moved, lambda: _gather(moved, rest))
        return position + 1, state, _gather(cache, hypotheses), best

    memory, cache = model.start_decoding(batch, beams)
    limit = tf.math.count_nonzero(batch["source"], axis=1, dtype=tf.int32) + EXTRA_LENGTH
    limit = tf.maximum(limit, settings.min_length + 1)
    penalty = tf.zeros([size, vocab_size]) if banned is None else tf.where(banned, _IMPOSSIBLE, 0.0)
    state = _Open(
        row=tf.range(size),
        limit=tf.fill([size], settings.max_length + 1) if settings.max_length else limit,
        penalty=tf.ensure_shape(penalty, [None, vocab_size])[:, None],
        memory=memory,
        ids=tf.zeros([size, beams, 1], tf.int32),
        log_prob=tf.tile([[0.0] + [_IMPOSSIBLE] * (beams - 1)], [size, 1]),
    )
    best = Found(tf.zeros([size, 1], tf.int32), tf.fill([size], _IMPOSSIBLE))
    start = (tf.constant(0), state, cache, best)
    *_, best = tf.while_loop(
        lambda _, state, *__: tf.size(state.row) > 0,
        step,
        start,
        shape_invariants=tf.nest.map_structure(
            lambda x: tf.TensorShape([None] * x.shape.rank), start
        ),
        parallel_iterations=1,
    )
    return Found(best.ids[:, 1:], best.score)


def _block_repeats(next_word: tf.Tensor, ids: tf.Tensor, size: int) -> tf.Tensor:
    """Rules out in [A, K, V] each word that would repeat an n-gram of `ids` [A, K, steps]."""
    steps = tf.shape(ids)[2]
    padded = tf.pad(ids, [[0, 0], [0, 0], [size - 1, 0]], constant_values=-1)
    # Position p matches if the size - 1 ids before it are the last size - 1.
    matches = ids != 0
    for shift in range(size - 1):
        matches &= padded[:, :, shift : shift + steps] == padded[:, :, steps + shift, None]
    places = tf.cast(tf.where(matches), tf.int32)
    blocked = tf.concat([places[:, :2], tf.gather_nd(ids, places)[:, None]], axis=1)
    impossible = tf.fill(tf.shape(places)[:1], _IMPOSSIBLE)
    return tf.tensor_scatter_nd_update(next_word, blocked, impossible)


def _expand(next_word: tf.Tensor, so_far: tf.Tensor, count: int) -> tuple[tf.Tensor, ...]:
    """The likeliest continuations of [A, K] by [A, K, V]: log-probability, parent and word."""
    each, words = tf.nn.top_k(next_word, min(count, next_word.shape[-1]))
    flat = [tf.shape(each)[0], -1]
    log_prob, picked = tf.nn.top_k(tf.reshape(each + so_far[:, :, None], flat), count)
    word = tf.gather(tf.reshape(words, flat), picked, batch_dims=1)
    return log_prob, picked // each.shape[-1], word


def _gather(structure: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda x: tf.gather(x, rows), structure)


def _replace(best: Found, rows: tf.Tensor, where: tf.Tensor, *found: tf.Tensor) -> Found:
    places = tf.boolean_mask(rows, where)[:, None]
    return Found(
        *(
            tf.tensor_scatter_nd_update(old, places, tf.boolean_mask(new, where))
            for old, new in zip(best, found, strict=True)
        )
    )
