"""Greedy and beam search, as one TensorFlow loop."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfrecords_tools.features.vocabulary import EOS_ID
from tfsum.decoding.budget import Budget, Measure
from tfsum.decoding.candidates import BLOCK, Ban, Candidates, Own
from tfsum.layers.layout import MASKED
from tfsum.models.interface import Batch, Memory, Model
from tfsum.settings.decoding import EXTRA_LENGTH, Decoding
from tfsum.store.shortlist import Shortlist

_SIZES = sorted({round(1.25**power) for power in range(32)} | {0})


class Found(NamedTuple):
    """The `n_best` hypotheses of each source: ids [B, n, T], padded with 0, and scores [B, n].

    Where fewer have ended, the rest are empty and score `MASKED`.
    """

    ids: tf.Tensor
    score: tf.Tensor


class Limits(NamedTuple):
    """Those search settings that a request may choose, as numbers or as int32 scalars."""

    beam_size: Any
    min_length: Any
    max_length: Any


class _Open(NamedTuple):
    """The A sources whose search goes on, with a few finished ones that round A up."""

    row: tf.Tensor  # [A], their places in the batch
    goes_on: tf.Tensor  # [A]
    limit: tf.Tensor  # [A], the most steps
    own: Own
    memory: Memory
    budgets: list[Budget]  # One or none.
    ids: tf.Tensor  # [A, K, steps + 1], as columns of the candidates, behind the start id 0
    log_prob: tf.Tensor  # [A, K]


def search(
    model: Model,
    batch: Batch,
    settings: Decoding,
    ban: Ban | None = None,
    shortlist: Shortlist | None = None,
    measure: Measure | None = None,
    limits: Limits | None = None,
) -> Found:
    """Beam search; a beam of 1 is greedy.

    A source leaves the batch once no open hypothesis can pass its last n-best one. If none has
    finished at the length limit, the likeliest open one is the result. Without a shortlist and
    `stop_early`, this is what tf-models finds for each source alone.

    Args:
        model: The model.
        batch: Its sources and their features. For a model that copies, a source may have ids past
            the vocabulary, each for one of its unknown words.
        settings: How to search.
        ban: Tells which ids a source's summary must not hold.
        shortlist: What `settings.shortlist` draws on. Without it, every id is a candidate.
        measure: What a budget in `settings` counts by.
        limits: They take the place of those in `settings`.
    """
    beams, shortest, most = limits or (settings.beam_size, settings.min_length, settings.max_length)
    # Few distinct lengths, for the reason that `_rounded_up` gives.
    batch = {name: tf.pad(x, [[0, 0], [0, -tf.shape(x)[1] % 8]]) for name, x in batch.items()}
    # Twice the beam, so that as many stay open if every hypothesis could also end.
    tried = tf.where(beams == 1, 1, 2 * beams)
    source, size = batch["source"], tf.shape(batch["source"])[0]
    candidates = Candidates(model, shortlist, settings.shortlist)
    own = candidates.of_sources(source, ban)
    is_eos = tf.one_hot(EOS_ID, tf.shape(own.penalty)[2])

    def normalized(log_prob: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        offset = settings.length_offset
        relative = (offset + tf.cast(length, tf.float32)) / (offset + 1)
        return log_prob / relative**settings.length_penalty

    def step(position: tf.Tensor, state: _Open, cache: Any, best: Found) -> tuple[Any, ...]:
        last = tf.reshape(candidates.ids(state.ids[:, :, -1], state.own), [-1])
        must_end = (position >= most) & (most > 0)
        penalty = tf.where(position < shortest, MASKED, 0.0) * is_eos
        penalty += state.own.penalty + tf.where(must_end, MASKED, 0.0) * (1 - is_eos)
        bytes_left = None
        for budget in state.budgets:
            spent = budget.spent(state.ids)
            bytes_left, penalty = (
                budget.bytes_left(spent),
                penalty + budget.penalty(spent, must_end),
            )
        hidden, cache = model.decode_step(
            candidates.known(last), position, state.memory, cache, bytes_left
        )
        next_word = candidates.log_probabilities(hidden, state.own, state.memory) + penalty
        if settings.novel_word_penalty or settings.novel_bigram_penalty:
            next_word -= _novelty(state.own, state.ids[:, :, -1], settings) * (1 - is_eos)
        if settings.block_ngrams:
            next_word = _block_repeats(next_word, state.ids, settings.block_ngrams)
        log_prob, parent, word = _expand(next_word, state.log_prob, tried)
        ids = tf.concat([tf.gather(state.ids, parent, batch_dims=1), word[:, :, None]], axis=2)
        ends = word == EOS_ID

        best = Found(tf.pad(best.ids, [[0, 0], [0, 0], [0, 1]]), best.score)
        scores = tf.where(ends, normalized(log_prob, position + 1), MASKED)
        scores = tf.where((log_prob > MASKED / 2) & state.goes_on[:, None], scores, MASKED)
        found = _best_of(_gather(best, state.row), Found(ids, scores))

        log_prob, kept = tf.nn.top_k(tf.where(ends, MASKED, log_prob), beams)
        ids, parent = (tf.gather(x, kept, batch_dims=1) for x in (ids, parent))
        is_alive = log_prob > MASKED / 2
        at_limit = position + 1 >= state.limit
        unfinished = state.goes_on & at_limit & (found.score[:, 0] <= MASKED)
        scores = tf.where(
            unfinished[:, None] & is_alive, normalized(log_prob, position + 1), MASKED
        )
        found = _best_of(found, Found(ids, scores))
        best = Found(
            *(
                tf.tensor_scatter_nd_update(old, state.row[:, None], new)
                for old, new in zip(best, found, strict=True)
            )
        )

        longest = position + 2 if settings.stop_early else state.limit
        may_win = is_alive[:, 0] & (normalized(log_prob[:, 0], longest) > found.score[:, -1])
        goes_on = state.goes_on & ~at_limit & may_win
        rest = _rounded_up(goes_on)
        hypotheses = tf.reshape(rest[:, None] * beams + tf.gather(parent, rest), [-1])
        moved = state._replace(goes_on=goes_on, ids=ids, log_prob=log_prob)
        state = tf.cond(
            tf.size(rest) == tf.size(goes_on), lambda: moved, lambda: _gather(moved, rest)
        )
        return position + 1, state, _gather(cache, hypotheses, axis=1), best

    memory, cache = model.start_decoding({**batch, "source": candidates.known(source)}, beams)
    limit = tf.math.count_nonzero(source, axis=1, dtype=tf.int32) + EXTRA_LENGTH
    limit = tf.where(most > 0, most + 1, tf.maximum(limit, shortest + 1))
    state = _Open(
        row=tf.range(size),
        goes_on=tf.ones([size], tf.bool),
        limit=limit,
        own=own,
        memory=memory,
        budgets=[Budget.of(settings, measure, candidates.all_ids(own.ids), source)]
        if measure and settings.budget
        else [],
        ids=tf.zeros([size, beams, 1], tf.int32),
        log_prob=tf.tile(tf.where(tf.range(beams) == 0, 0.0, MASKED)[None], [size, 1]),
    )
    each = [size, settings.n_best]
    best = Found(tf.zeros([*each, 1], tf.int32), tf.fill(each, MASKED))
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
    return Found(candidates.ids(best.ids[:, :, 1:], own), best.score)


def _rounded_up(goes_on: tf.Tensor) -> tf.Tensor:
    """The places of all that go on, and of as many others as make up one of `_SIZES`.

    Every new shape has oneDNN compile its kernels anew, and a source's memory is costly to move.
    """
    count = tf.math.count_nonzero(goes_on, dtype=tf.int32)
    wanted = tf.reduce_min(tf.where(count <= _SIZES, _SIZES, tf.size(goes_on)))
    fills = tf.cumsum(tf.cast(~goes_on, tf.int32)) <= wanted - count
    return tf.cast(tf.where(goes_on | fills)[:, 0], tf.int32)


def _novelty(own: Own, last: tf.Tensor, settings: Decoding) -> tf.Tensor:
    """[A, K, C]: what each word pays if the source lacks it, or lacks it after `last` [A, K]."""
    source = own.source_columns[:, None]
    before = tf.pad(source, [[0, 0], [0, 0], [1, 0]])[:, :, :-1]  # The start id leads it too.
    word, bigram = settings.novel_word_penalty, settings.novel_bigram_penalty
    paid = tf.where(before == last[:, :, None], 0.0, bigram)
    size, beams, width = tf.shape(last)[0], tf.shape(last)[1], tf.shape(own.penalty)[2]
    places = tf.reshape(tf.range(size * beams), [size, beams, 1]) * width + source
    least = tf.math.unsorted_segment_min(paid, places, size * beams * width)
    return tf.reshape(tf.minimum(least, word + bigram), [size, beams, width])


def _block_repeats(next_word: tf.Tensor, ids: tf.Tensor, size: int) -> tf.Tensor:
    """Rules out in [A, K, C] each word that would repeat an n-gram of `ids` [A, K, steps]."""
    steps = tf.shape(ids)[2]
    padded = tf.pad(ids, [[0, 0], [0, 0], [size - 1, 0]], constant_values=-1)
    # Position p matches if the size - 1 ids before it are the last size - 1.
    matches = ids != 0
    for shift in range(size - 1):
        matches &= padded[:, :, shift : shift + steps] == padded[:, :, steps + shift, None]
    places = tf.cast(tf.where(matches), tf.int32)
    blocked = tf.concat([places[:, :2], tf.gather_nd(ids, places)[:, None]], axis=1)
    impossible = tf.fill(tf.shape(places)[:1], MASKED)
    return tf.tensor_scatter_nd_update(next_word, blocked, impossible)


def _expand(next_word: tf.Tensor, so_far: tf.Tensor, count: int) -> tuple[tf.Tensor, ...]:
    """The likeliest continuations of [A, K] by [A, K, C]: log-probability, parent and word.

    `top_k` is slow, so it sees only the best of each block, and then the `count` best blocks.
    """
    size, blocks = tf.shape(next_word)[0], tf.shape(next_word)[2] // BLOCK
    grouped = tf.reshape(next_word, [size, -1, BLOCK])
    peaks = tf.reshape(tf.reduce_max(grouped, axis=2), [size, -1, blocks]) + so_far[:, :, None]
    peaks = tf.reshape(peaks, [size, -1])
    _, chosen = tf.nn.top_k(peaks, tf.minimum(count, tf.shape(peaks)[1]))
    before = tf.gather(so_far, chosen // blocks, batch_dims=1)
    totals = tf.gather(grouped, chosen, batch_dims=1) + before[:, :, None]
    log_prob, picked = tf.nn.top_k(tf.reshape(totals, [size, -1]), count)
    block = tf.gather(chosen, picked // BLOCK, batch_dims=1)
    return log_prob, block // blocks, block % blocks * BLOCK + picked % BLOCK


def _gather(structure: Any, rows: tf.Tensor, axis: int = 0) -> Any:
    return tf.nest.map_structure(lambda x: tf.gather(x, rows, axis=axis), structure)


def _best_of(old: Found, new: Found) -> Found:
    """As many of each source as `old` has, which wins ties."""
    score, kept = tf.nn.top_k(tf.concat([old.score, new.score], axis=1), tf.shape(old.score)[1])
    return Found(tf.gather(tf.concat([old.ids, new.ids], axis=1), kept, batch_dims=1), score)
