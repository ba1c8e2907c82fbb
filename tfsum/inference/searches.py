"""The first search for a pool of summaries, and the second, which meets an editor's demands.

In shapes, B is the texts in the batch, and n is the summaries in each one's pool.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotations
from tfrecords_tools.text.joining import as_written
from tfrecords_tools.text.matching import find_all
from tfrecords_tools.text.sentences import ends_a_sentence, first_sentence, sentences
from tfrecords_tools.text.tracing import TracedOnce
from tfrecords_tools.tokenizers.interface import Sources, Tokenizer
from tfrecords_tools.tokenizers.readability import MOST_UNKNOWN
from tfsum.checking.facts import FactChecker
from tfsum.checking.phrases import Phrases, in_case_of
from tfsum.checking.rules import (
    Faithful,
    MaxChars,
    MustInclude,
    Never,
    Rule,
    WholeSentences,
    WholeWords,
)
from tfsum.checking.wholeness import BrokenWords
from tfsum.inference.endings import ended, reached_limit
from tfsum.layers.layout import MASKED
from tfsum.models.interface import Model
from tfsum.search.beam import Hypotheses, Limits, constraints_of, mean_probability, search
from tfsum.search.budget import Room, within_budget
from tfsum.search.candidates import Candidates
from tfsum.search.constraints import Unlike
from tfsum.search.editing import Editor
from tfsum.search.guided import GuidedSearch
from tfsum.settings.decoding import Decoding
from tfsum.settings.demands import Demands
from tfsum.store.shortlist import Shortlist

# The first five fields of `Result`, each [B, n].
Ranked = dict[str, tf.Tensor]

TEXTS = tf.TensorSpec([None], tf.string)
_MATRICES = {
    "summaries": "string",
    "raw": "string",
    "scores": "float32",
    "probabilities": "float32",
    "unfinished": "bool",
}
RANKED = {name: tf.TensorSpec([None, None], kind) for name, kind in _MATRICES.items()}
DEMANDS = Demands(
    *(tf.TensorSpec([None], kind) for kind in ("int32", "string", "string", "bool", "float32"))
)

# A search steers towards at most this many required phrases, and this many tokens of each.
_STEERED_PHRASES, _STEERED_TOKENS = 8, 32
_FAITHFUL_TURN, _FULL_TURN, _FALLBACK_TURN = range(3)
NOTHING = dict(zip(RANKED, ("", "", MASKED, 0.0, False), strict=True))
_HOPELESS = 0.5  # Of a text's characters, unknown to the model.


class Reading(NamedTuple):
    """Flags [B] for the texts that the model could not read in full.

    Attributes:
        unreadable: Many of the text's characters are unknown to the model.
        is_hopeless: Most of them are, so that no search can help.
    """

    cut: tf.Tensor
    unreadable: tf.Tensor
    is_hopeless: tf.Tensor


class Searches:
    """Searches in TensorFlow ops alone. The pool has the `n_best` of `decoding` for each text.

    Attributes:
        first, unmet, guided: The methods of those names, each traced on its first use.
    """

    def __init__(
        self,
        model: Model,
        tokenizer: Tokenizer,
        shortlist: Shortlist | None,
        decoding: Decoding,
    ) -> None:
        self._model, self._tokenizer, self._shortlist = model, tokenizer, shortlist
        self._decoding = decoding
        self.first = TracedOnce(self._first, optimized=True)
        self.unmet, self.guided = TracedOnce(self._unmet), TracedOnce(self._guided)

    @functools.cached_property
    def checker(self) -> FactChecker:
        """The fact checker, which is made on first use since its lexicon takes a while to load."""
        with tf.init_scope():
            return FactChecker(self._tokenizer.featurizer.conventions.lowercase)

    def _first(
        self, text: tf.Tensor, given: Annotations | None, limits: Limits | None
    ) -> tuple[Ranked, Reading]:
        """Returns the summaries of texts [B], ignoring demands, and how far each text was read."""
        read, decoding = self._tokenizer.sources(text, given), self._decoding
        found = search(
            self._model, read.batch(), decoding, read.banned, self._shortlist, read.sizes, limits
        )
        ranked, unknown = self._spelled(read, found, limits), read.unknown_share()
        reading = Reading(read.words.cut, unknown > MOST_UNKNOWN, unknown > _HOPELESS)
        # A model would loop on what it can't read, so the text's first sentence has to stand in.
        words = tf.ragged.boolean_mask(read.words.surface, reading.is_hopeless)
        opening = first_sentence(as_written(words, self._tokenizer.featurizer.conventions))
        opening = tf.tensor_scatter_nd_update(
            tf.zeros_like(text), tf.where(reading.is_hopeless), within_budget(opening, decoding)
        )
        is_best = tf.range(decoding.n_best) == 0
        stand_in = tf.where(is_best, opening[:, None], "")
        scores = tf.where(is_best, 0.0, MASKED)
        own = NOTHING | {"summaries": stand_in, "raw": stand_in, "scores": scores}
        is_unread = ((read.words.words.row_lengths() == 0) | reading.is_hopeless)[:, None]
        return {name: tf.where(is_unread, own[name], ranked[name]) for name in RANKED}, reading

    def _spelled(self, read: Sources, found: Hypotheses, limits: Limits | None) -> Ranked:
        decoding, (size, count) = self._decoding, tf.unstack(tf.shape(found.score))
        texts = read.texts(tf.reshape(found.ids, [size * count, -1]), row_numbers(found.score))
        stopped = reached_limit(found.ids, read.batch()["source"], limits or Limits.of(decoding))
        whole = ended(*texts, tf.reshape(stopped, [-1]), decoding)
        summaries, raw, has_lost, is_unfinished = (tf.reshape(x, [size, -1]) for x in whole)
        scores = found.score, mean_probability(found, decoding)
        ranked = dict(zip(RANKED, (summaries, raw, *scores, is_unfinished), strict=True))
        if decoding.n_best == 1:
            return ranked
        # Hypotheses that differed only in a sentence that was dropped are now the same.
        is_later = tf.range(count)[:, None] > tf.range(count)
        may_be_same = is_later & (has_lost[:, :, None] | has_lost[:, None])
        is_same = tf.reduce_any((raw[:, :, None] == raw[:, None]) & may_be_same, axis=2)
        return in_order({n: tf.where(is_same, NOTHING[n], x) for n, x in ranked.items()})

    def _rules(self, text: tf.Tensor, demands: Demands) -> tuple[MustInclude, list[Rule]]:
        """Returns the rule for required phrases, and a list of the other rules.

        A name or number in a required phrase counts as faithful, as if the source had it.
        """
        words = self._tokenizer.featurizer.vocabularies["words"]
        sources = demands.must_include + ". " + text
        faithful = Faithful(demands.faithful, sources, self.checker, words)
        others = [MaxChars(demands.max_chars), Never(demands.never), faithful]
        return MustInclude(demands.must_include), others

    def _unmet(self, text: tf.Tensor, demands: Demands, summaries: tf.Tensor) -> tf.Tensor:
        """Returns the names of the rules that each summary [B, n] breaks, separated by commas."""
        (required, others), flat = self._rules(text, demands), tf.reshape(summaries, [-1])
        names = [
            tf.where(rule.judge(flat, row_numbers(summaries)).holds | (flat == ""), "", rule.name)
            for rule in (required, *others)
        ]
        broken = find_all(tf.strings.join(names, " "), "[^ ]+")
        return tf.reshape(broken.joined(", "), tf.shape(summaries))

    def revised(
        self,
        text: tf.Tensor,
        demands: Demands,
        ranked: Ranked,
        is_open: tf.Tensor,
        given: Annotations | None = None,
        limits: Limits | None = None,
    ) -> Ranked:
        """Searches again for each summary that breaks a rule or must differ, where `is_open` [B].

        The loop's first three turns work on the best summary. The first only makes it faithful, so
        that adding a demand that the faithful summary already meets changes nothing. The second
        tries to meet all demands. If that fails, the third tries all but the required phrases, and
        one more turn for each phrase tries to add it to those that were kept. After a turn that
        fails, the summary stays as it is. Each later turn works on one alternative, which is
        dropped if no replacement is found.

        Outside a graph the loop runs in Python, so the search is traced only if a text needs it.
        """
        count, guided = self._decoding.n_best, functools.partial(self.guided, limits=limits)
        nothing = Demands(*map(tf.zeros_like, demands))
        is_asked = Demands(*map(tf.not_equal, demands, nothing))
        is_limited = is_asked.max_chars | is_asked.must_include | is_asked.never
        is_open &= ranked["summaries"][:, 0] != ""
        required = Phrases(demands.must_include).texts
        required = tf.where(required == "", "", required + ", ")
        tries = tf.minimum(
            tf.math.count_nonzero(required, axis=1, dtype=tf.int32), _STEERED_PHRASES
        )

        def last_turn_of_best(kept: tf.Tensor) -> tf.Tensor:
            return _FALLBACK_TURN + tf.reduce_max(tf.where(kept != demands.must_include, tries, 0))

        def take_turn(turn: tf.Tensor, kept: tf.Tensor, ranked: Ranked) -> tuple[Any, ...]:
            rank = tf.maximum(turn - last_turn_of_best(kept), 0)
            is_added = (tf.range(tf.shape(required)[1]) == turn - _FALLBACK_TURN - 1) & (rank == 0)
            phrases = kept + tf.strings.reduce_join(tf.where(is_added, required, ""), axis=1)
            # A fallback is for the texts that gave up their phrases, and never asks for all again.
            may_fall_back = kept != demands.must_include
            may_fall_back &= phrases != tf.strings.reduce_join(required, axis=1)
            may_fall_back &= (turn == _FALLBACK_TURN) | (phrases != kept)
            takes_part = (turn < _FALLBACK_TURN) | (rank > 0) | may_fall_back
            now = tf.nest.map_structure(
                functools.partial(tf.where, turn == _FAITHFUL_TURN),
                nothing._replace(faithful=demands.faithful),
                demands._replace(must_include=phrases),
            )
            takes_part &= is_open & ((turn != _FULL_TURN) | is_limited)
            summary = tf.where(takes_part, ranked["summaries"][:, rank], "")[:, None]
            earlier = tf.where(tf.range(count) < rank, ranked["summaries"], "")
            is_due = self.unmet(tf.where(takes_part, text, ""), now, summary)[:, 0] != ""
            is_due |= tf.reduce_any((summary == earlier) & (summary != ""), axis=1)
            is_due |= takes_part & (rank > 0) & is_asked.diversity
            new = _for_rows(is_due, guided, (text, now, summary[:, 0], earlier, given))
            has_failed = is_due & (new["scores"][:, 0] <= MASKED)
            is_replaced = (is_due & (~has_failed | (rank > 0)))[:, None] & (tf.range(count) == rank)
            ranked = {name: tf.where(is_replaced, new[name], ranked[name]) for name in ranked}
            kept = tf.where(may_fall_back & ~has_failed, phrases, kept)
            return turn + 1, tf.where(has_failed & (turn == _FULL_TURN), "", kept), ranked

        *_, ranked = tf.while_loop(
            lambda turn, kept, _: turn < last_turn_of_best(kept) + count,
            take_turn,
            (tf.constant(_FAITHFUL_TURN), demands.must_include, ranked),
            shape_invariants=(tf.TensorSpec([], tf.int32), TEXTS, RANKED),
            parallel_iterations=1,
        )
        return in_order(ranked)

    def _guided(
        self,
        text: tf.Tensor,
        demands: Demands,
        summary: tf.Tensor,
        earlier: tf.Tensor,
        given: Annotations | None,
        limits: Limits | None,
    ) -> Ranked:
        """Searches for one summary [B, 1] of each text, to replace `summary` [B].

        The new summary meets the demands, and differs from those in `earlier` [B, any]. Where none
        is found, the result is empty and has the score `MASKED`.
        """
        decoding, read = self._decoding, self._tokenizer.sources(text, given)
        limits = limits or Limits.of(decoding)
        constraints = constraints_of(decoding, limits, read.banned, read.sizes, whole_words=True)
        if decoding.n_best > 1:
            constraints.append(Unlike(read.ids_of(earlier), demands.diversity, read.sizes))
        if not decoding.budget:  # Only a summary that was too long gets a length to aim for.
            was_long = tf.strings.length(summary, unit="UTF8_CHAR") > demands.max_chars
            constraints.append(Room(tf.where(was_long, demands.max_chars, 0), read.sizes))
        required, others = self._rules(text, demands)
        sources = self.checker.cleaned(demands.must_include + ". " + text)
        words = self._tokenizer.featurizer.vocabularies["words"]
        others.append(WholeWords(BrokenWords(sources, demands.never, self.checker, words)))
        others.append(WholeSentences((sentences(summary).count() > 1) & ends_a_sentence(summary)))
        phrases = required.phrases.texts[:, :_STEERED_PHRASES]
        phrase_ids = read.ids_of(in_case_of(phrases, self.checker.cleaned(text)))
        steered = phrase_ids[:, :, :_STEERED_TOKENS]
        editor = Editor(read, others, required, steered, earlier, summary)
        candidates = Candidates(self._model, self._shortlist, decoding.shortlist)
        guided = GuidedSearch(self._model, candidates, constraints, decoding, limits, editor)
        return self._spelled(read, guided.run(read.batch()), limits)


def in_order(ranked: Ranked) -> Ranked:
    """Sorts each text's alternatives by their scores. Its first summary stays first."""
    count = tf.shape(ranked["scores"])[1]
    order = tf.nn.top_k(tf.where(tf.range(count) == 0, 1.0, ranked["scores"]), count).indices
    return {name: tf.gather(x, order, batch_dims=1) for name, x in ranked.items()}


def row_numbers(matrix: tf.Tensor) -> tf.Tensor:
    """Returns the row index of each entry of a matrix, in flattened order."""
    return tf.repeat(tf.range(tf.shape(matrix)[0]), tf.shape(matrix)[1])


def _for_rows(is_due: tf.Tensor, find: Callable[..., Ranked], inputs: tuple[Any, ...]) -> Ranked:
    """Runs `find` on the rows of `inputs` that `is_due` marks, and returns results [B, 1]."""
    rows, shape = tf.where(is_due), [tf.size(is_due), 1]
    nothing = {name: tf.fill(shape, value) for name, value in NOTHING.items()}

    def run() -> Ranked:
        due = tf.nest.map_structure(lambda x: x if x is None else tf.gather(x, rows[:, 0]), inputs)
        found = find(*due)
        return {n: tf.tensor_scatter_nd_update(x, rows, found[n]) for n, x in nothing.items()}

    return tf.cond(tf.size(rows) > 0, run, lambda: nothing)
