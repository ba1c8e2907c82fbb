"""Greedy and beam search, as one TensorFlow loop.

In shapes, B is the sources in the batch, A is those still being searched, K is the open hypotheses
of each source, C is the candidates (columns) for the next token, n is `n_best`, and T is the length
of a hypothesis.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfrecords_tools.features.vocabulary import EOS_ID
from tfsum.layers.cache import Cache
from tfsum.layers.compiling import compiled
from tfsum.layers.layout import MASKED
from tfsum.models.decoders import decoder_of
from tfsum.models.interface import Batch, Memory, Model
from tfsum.search.budget import Budget
from tfsum.search.candidates import BLOCK, Candidates, SourceCandidates
from tfsum.search.constraints import (
    Ban,
    BannedIds,
    Constraint,
    Length,
    Measure,
    NoRepeats,
    Novelty,
    Start,
    Step,
    StockPhrases,
)
from tfsum.settings.decoding import EXTRA_LENGTH, Decoding
from tfsum.store.shortlist import Shortlist


class Hypotheses(NamedTuple):
    """The `n_best` hypotheses of each source: ids [B, n, T], padded with 0, and scores [B, n].

    If fewer than n hypotheses of a source have ended, the rest are empty and score `MASKED`.
    """

    ids: tf.Tensor
    score: tf.Tensor


class Limits(NamedTuple):
    """The search settings that a request may choose, as Python numbers or as int32 scalars."""

    beam_size: Any
    min_length: Any
    max_length: Any

    @classmethod
    def of(cls, settings: Decoding) -> "Limits":
        return cls(settings.beam_size, settings.min_length, settings.max_length)

    def most_steps(self, source: tf.Tensor) -> tf.Tensor:
        """Returns the most tokens, EOS included, that the summary of each source [B, S] gets."""
        by_source = tf.math.count_nonzero(source, axis=1, dtype=tf.int32) + EXTRA_LENGTH
        by_source = tf.maximum(by_source, self.min_length + 1)
        return tf.where(self.max_length > 0, self.max_length + 1, by_source)


class Continuations(NamedTuple):
    """N hypotheses for each of A sources, each of which extends an open hypothesis by one token.

    Attributes:
        ids: [A, N, steps + 2]: the start id 0, and then the tokens as columns of the candidates.
        parent: [A, N]: the index of the open hypothesis that each one extends.
        priority: [A, N]: the continuations with the highest priority stay in the beam. The
            likeliest one that has not ended has the highest of all.
    """

    ids: tf.Tensor
    log_prob: tf.Tensor
    parent: tf.Tensor
    priority: tf.Tensor


class Open(NamedTuple):
    """The state of the A sources that are still being searched.

    Finished sources may be kept too, so that A has one of a small set of sizes.
    """

    row: tf.Tensor  # [A], each source's row in the batch
    goes_on: tf.Tensor  # [A], false for a source whose search has finished
    is_settled: tf.Tensor  # [A], whether the best summary is final, so that only others are sought
    limit: tf.Tensor  # [A], the maximum number of steps
    own: SourceCandidates
    memory: Memory
    constraints: list[Any]  # The state of each constraint.
    ids: tf.Tensor  # [A, K, steps + 1], the start id 0 and then the tokens as candidate columns
    log_prob: tf.Tensor  # [A, K]


def search(
    model: Model,
    batch: Batch,
    settings: Decoding,
    ban: Ban | None = None,
    shortlist: Shortlist | None = None,
    measure: Measure | None = None,
    limits: Limits | None = None,
) -> Hypotheses:
    """Returns the `n_best` hypotheses of each source by beam search. A beam of 1 is greedy.

    A source leaves the batch once no open hypothesis can beat the worst of its n best. If no
    hypothesis has ended at the length limit, the likeliest open one is the result. Without a
    shortlist and without `stop_early`, the result is what tf-models finds for each source alone.
    The first of the n best is always what a search with `n_best` of 1 would find.

    Args:
        model: The model to decode with.
        batch: The sources and their features. For a model that copies, a source may have ids past
            the vocabulary, each standing for one of its unknown words.
        settings: How to search.
        ban: Tells which ids a source's summary must not contain.
        shortlist: The statistics from which `settings.shortlist` picks the candidates. Without it,
            every id is a candidate.
        measure: Gives the bytes and words of each id, for a length budget in `settings`.
        limits: A beam size and lengths to use in place of those in `settings`.
    """
    limits = limits or Limits.of(settings)
    constraints = constraints_of(settings, limits, ban, measure, whole_words=model.unit != "words")
    candidates = Candidates(model, shortlist, settings.shortlist)
    kind = CompiledSearch if model.decodes_compiled else BeamSearch
    return kind(model, candidates, constraints, settings, limits).run(batch)


def constraints_of(
    settings: Decoding,
    limits: Limits,
    ban: Ban | None,
    measure: Measure | None,
    whole_words: bool,
) -> list[Constraint]:
    """Returns the constraints that the settings ask for.

    With `whole_words`, n-gram blocking never breaks off a word that occurs a second time.
    """
    # Constraints whose penalties have small shapes come first, so that adding them up is cheap.
    constraints: list[Constraint] = [Length(limits.min_length)]
    if ban:
        constraints.append(BannedIds(ban))
    if measure and settings.budget:
        constraints.append(Budget(settings, measure))
    if settings.novel_word_penalty or settings.novel_bigram_penalty:
        constraints.append(Novelty(settings.novel_word_penalty, settings.novel_bigram_penalty))
    if settings.stock_phrase_cost:
        constraints.append(StockPhrases(settings.stock_phrase_cost, measure))
    if settings.block_ngrams:
        constraints.append(NoRepeats(settings.block_ngrams, measure if whole_words else None))
    return constraints


def mean_probability(found: Hypotheses, settings: Decoding) -> tf.Tensor:
    """Returns the geometric mean of each hypothesis's token probabilities, [B, n].

    The probabilities include the constraints' penalties.
    """
    length = tf.maximum(tf.math.count_nonzero(found.ids, axis=2, dtype=tf.float32), 1)
    return tf.exp(found.score * _length_divisor(length, settings) / length)


def _length_divisor(length: tf.Tensor, settings: Decoding) -> tf.Tensor:
    offset = settings.length_offset
    return ((offset + tf.cast(length, tf.float32)) / (offset + 1)) ** settings.length_penalty


class BeamSearch:
    """The loop behind `search`. A subclass may change which hypotheses are tried and kept."""

    def __init__(
        self,
        model: Model,
        candidates: Candidates,
        constraints: Sequence[Constraint],
        settings: Decoding,
        limits: Limits,
    ) -> None:
        self._decoder = decoder_of(model)
        self._candidates, self._constraints = candidates, constraints
        self._settings, self._limits = settings, limits
        self._beams, _, self._longest = limits
        # Trying twice the beam leaves a full beam open, even if every hypothesis also tries EOS.
        self._tried = tf.where(self._beams == 1, 1, 2 * self._beams)

    def run(self, batch: Batch) -> Hypotheses:
        batch = {name: self._decoder.padded(x) for name, x in batch.items()}
        size, own = tf.shape(batch["source"])[0], self._own_candidates(batch["source"])
        steps = self._limits.most_steps(tf.ones_like(batch["source"][:1]))[0]
        state, cache = self._start(batch, own, steps)
        each = [tf.size(state.row), self._settings.n_best]
        best = Hypotheses(tf.zeros([*each, 1], tf.int32), tf.fill(each, MASKED))
        ids, score = self._searched(state, cache, best, steps)
        return Hypotheses(self._candidates.ids(ids[:size, :, 1:], own), score[:size])

    def _start(self, batch: Batch, own: SourceCandidates, steps: tf.Tensor) -> tuple[Open, Cache]:
        candidates, source = self._candidates, batch["source"]
        size, beams = tf.shape(source)[0], self._first_beams(candidates.width(own))
        columns_of = functools.partial(candidates.columns, own=own.ids)
        start = Start(source, own.source_columns, candidates.all_ids(own.ids), columns_of)
        state = Open(
            row=tf.range(size),
            goes_on=tf.ones([size], tf.bool),
            is_settled=tf.zeros([size], tf.bool),
            limit=self._limits.most_steps(source),
            own=own,
            memory=(),
            constraints=[constraint.start(start) for constraint in self._constraints],
            ids=tf.zeros([size, beams, 1], tf.int32),
            log_prob=tf.tile(tf.where(tf.range(beams) == 0, 0.0, MASKED)[None], [size, 1]),
        )
        known = {**batch, "source": candidates.known(source)}
        if (rows := self._decoder.rows(size)) is not None:
            state, known = _gather((state, known), rows)
        memory, cache = self._decoder.start(known, beams, steps)
        return state._replace(memory=memory), cache

    def _searched(self, state: Open, cache: Cache, best: Hypotheses, steps: Any) -> Hypotheses:
        return self._loop(state, cache, best)[-1]

    def _loop(self, *start: Any) -> tuple[Any, ...]:
        """Runs `_step` from a state, a cache and the best hypotheses, until all have finished."""
        start = (tf.constant(0), *start)
        return tf.while_loop(
            lambda _, state, *__: tf.reduce_any(state.goes_on),
            self._step,
            start,
            shape_invariants=tf.nest.map_structure(
                lambda x: tf.TensorShape([None] * x.shape.rank), start
            ),
            parallel_iterations=1,
        )

    def _step(
        self, position: tf.Tensor, state: Open, cache: Cache, best: Hypotheses
    ) -> tuple[Any, ...]:
        next_word, cache = self._next_word(position, state, cache)
        ids, log_prob, parent, priority = self._continuations(next_word, state)
        ends = ids[:, :, -1] == EOS_ID

        best = Hypotheses(tf.pad(best.ids, [[0, 0], [0, 0], [0, 1]]), best.score)
        found = self._with_ended(_gather(best, state.row), ids, log_prob, ends, position, state)
        _, kept = tf.nn.top_k(priority, self._beams)
        log_prob = tf.where(ends, MASKED, log_prob)
        ids, log_prob, parent = (tf.gather(x, kept, batch_dims=1) for x in (ids, log_prob, parent))
        at_limit = position + 1 >= state.limit
        has_none = (self._unended(at_limit) & (found.score[:, 0] <= MASKED))[:, None]
        found = self._with_ended(found, ids, log_prob, has_none, position, state)
        best = Hypotheses(
            *(
                tf.tensor_scatter_nd_update(old, state.row[:, None], new)
                for old, new in zip(best, found, strict=True)
            )
        )

        moved = self._judged(state._replace(ids=ids, log_prob=log_prob), found, position, at_limit)
        parent += tf.range(tf.size(state.row))[:, None] * tf.shape(state.log_prob)[1]
        if (rest := self._decoder.kept(moved.goes_on)) is not None:
            every, parent = moved, tf.gather(parent, rest)
            is_whole = tf.size(rest) == tf.size(every.row)
            moved = tf.cond(is_whole, lambda: every, lambda: _gather(every, rest))
        return position + 1, moved, cache.reordered(tf.reshape(parent, [-1])), best

    def _first_beams(self, columns: tf.Tensor) -> tf.Tensor:
        """Returns how many hypotheses each source starts with.

        All start alike, so one is enough, unless it has fewer columns than a step must try.
        """
        return (self._tried + columns - 1) // columns

    def _own_candidates(self, source: tf.Tensor) -> SourceCandidates:
        return self._candidates.of_sources(source)

    def _unended(self, at_limit: tf.Tensor) -> tf.Tensor:
        """Marks the sources [A] whose open hypotheses count as summaries if none has ended."""
        return at_limit

    def _continuations(self, next_word: tf.Tensor, state: Open) -> Continuations:
        log_prob, parent, word = likeliest(next_word, state.log_prob, self._tried)
        ids = tf.concat([tf.gather(state.ids, parent, batch_dims=1), word[:, :, None]], axis=2)
        return Continuations(ids, log_prob, parent, tf.where(word == EOS_ID, MASKED, log_prob))

    def _next_word(self, position: tf.Tensor, state: Open, cache: Cache) -> tuple[Any, Cache]:
        """Returns the constrained log-probabilities [A, K, C], and the updated decoder cache."""
        candidates = self._candidates
        must_end = (position >= self._longest) & (self._longest > 0)
        step = Step(position, state.ids, must_end, candidates.width(state.own))
        inputs, penalties = {}, []
        for constraint, its_state in zip(self._constraints, state.constraints, strict=True):
            inputs.update(constraint.model_inputs(its_state, step))
            penalties.append(constraint.penalty(its_state, step))
        last = candidates.known(tf.reshape(candidates.ids(state.ids[:, :, -1], state.own), [-1]))
        hidden, cache = self._decoder.step(last, position, state.memory, cache, **inputs)
        log_probabilities = candidates.log_probabilities(hidden, state.own, state.memory)
        for constraint, its_state in zip(self._constraints, state.constraints, strict=True):
            log_probabilities = constraint.rescored(its_state, step, log_probabilities)
        return log_probabilities + sum(penalties[1:], penalties[0]), cache

    def _score(self, log_prob: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        return log_prob / _length_divisor(length, self._settings)

    def _with_ended(
        self,
        found: Hypotheses,
        ids: tf.Tensor,
        log_prob: tf.Tensor,
        ends: tf.Tensor,
        position: tf.Tensor,
        state: Open,
    ) -> Hypotheses:
        """Returns the n best among `found` and the new hypotheses that `ends` marks."""
        scores = self._score(log_prob, position + 1)
        counts = ends & (log_prob > MASKED / 2) & state.goes_on[:, None]
        if self._settings.n_best > 1:
            counts &= ~state.is_settled[:, None] | (scores <= found.score[:, :1])
        return _best_of(found, Hypotheses(ids, tf.where(counts, scores, MASKED)))

    def _judged(
        self, state: Open, found: Hypotheses, position: tf.Tensor, at_limit: tf.Tensor
    ) -> Open:
        """Returns the state with `goes_on` and `is_settled` updated for each source.

        A source's best summary is settled once a search with `n_best` of 1 would have stopped.
        Under a length penalty above 1, an open hypothesis can later outscore that summary by its
        length alone. Such a hypothesis has run away, so the search for alternatives ends too.
        """
        leader = state.log_prob[:, 0]
        reach = self._score(leader, position + 2 if self._settings.stop_early else state.limit)
        goes_on = state.goes_on & ~at_limit & (leader > MASKED / 2) & (reach > found.score[:, -1])
        if self._settings.n_best == 1:
            return state._replace(goes_on=goes_on)
        may_lead = reach > found.score[:, 0]
        return state._replace(
            goes_on=goes_on & ~(state.is_settled & may_lead),
            is_settled=state.is_settled | ~may_lead,
        )


class CompiledSearch(BeamSearch):
    """A search whose whole loop is one XLA program.

    Its arrays of ids are windows of a fixed width that end at the newest token, with 0 before the
    start.
    """

    def _first_beams(self, columns: tf.Tensor) -> tf.Tensor:
        return self._beams

    def _searched(self, state: Open, cache: Cache, best: Hypotheses, steps: Any) -> Hypotheses:
        before = [[0, 0], [0, 0], [steps, 0]]
        state = state._replace(ids=tf.pad(state.ids, before))
        best = best._replace(ids=tf.pad(best.ids, before))
        taken, best = compiled(lambda *start: self._loop(*start)[::3])(state, cache, best)
        return best._replace(ids=best.ids[:, :, steps - taken :])

    def _step(self, *before: Any) -> tuple[Any, ...]:
        position, state, cache, best = super()._step(*before)
        state, best = (x._replace(ids=x.ids[:, :, 1:]) for x in (state, best))
        return position, state, cache, best


def likeliest(next_word: tf.Tensor, so_far: tf.Tensor, count: int) -> tuple[tf.Tensor, ...]:
    """Returns the log-probability, parent and column of each source's likeliest continuations.

    `so_far` [A, K] has the log-probabilities of the open hypotheses, and `next_word` [A, K, C] has
    those of their next tokens. Each result is [A, count].

    `top_k` is slow, so the columns are split into blocks. It runs first on each block's maximum,
    and then on the columns of the `count` best blocks. A block's columns are evenly spaced and not
    adjacent, since the maxima of such blocks take a third of the time.
    """
    size, _, width = tf.unstack(tf.shape(next_word))
    blocks = width // BLOCK
    peaks = tf.reduce_max(tf.reshape(next_word, [-1, BLOCK, blocks]), axis=1)
    peaks = tf.reshape(peaks + tf.reshape(so_far, [-1, 1]), [size, -1])
    _, chosen = tf.nn.top_k(peaks, tf.minimum(count, tf.shape(peaks)[1]))
    parent = chosen // blocks
    places = (parent * width + chosen % blocks)[:, :, None] + tf.range(BLOCK) * blocks
    totals = tf.gather(tf.reshape(next_word, [size, -1]), places, batch_dims=1)
    totals += tf.gather(so_far, parent, batch_dims=1)[:, :, None]
    log_prob, picked = tf.nn.top_k(tf.reshape(totals, [size, -1]), count)
    place = tf.gather(tf.reshape(places, [size, -1]), picked, batch_dims=1)
    return log_prob, place // width, place % width


def _gather(structure: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda x: tf.gather(x, rows), structure)


def _best_of(old: Hypotheses, new: Hypotheses) -> Hypotheses:
    """Returns each source's best hypotheses of both sets, as many as `old` has. Old wins ties."""
    score, kept = tf.nn.top_k(tf.concat([old.score, new.score], axis=1), tf.shape(old.score)[1])
    return Hypotheses(tf.gather(tf.concat([old.ids, new.ids], axis=1), kept, batch_dims=1), score)
