"""Chooses the sentences that a model reads of a text that is too long for it.

The time grows in step with a text's length. docs/long-texts.md describes the method. In shapes, S
is the sentences of one text, and V is its distinct stems.
"""

from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.text.cleaning import legible, rewrite
from tfrecords_tools.text.marks import SPEAKER
from tfrecords_tools.text.matching import find_all
from tfrecords_tools.text.sentences import sentences
from tfrecords_tools.text.spacing import SPACED_LETTER
from tfrecords_tools.text.tracing import TracedOnce

MOST_CHARACTERS = 400_000  # Of a source, without its HTML. That is some 65,000 words of English.

_COUNTED = rf"(?:{SPACED_LETTER}|\pM|\pN)+|[^ ]"  # It finds no fewer words than a `Splitter` does.
_WORD = rf"(?:{SPACED_LETTER}|\pM)+|\pL|[\pN#][\pN#.,]*"
_OPENING_WEIGHT = 5.0  # The first sentence's bonus, which fades over half of the words to keep.
_SHORT_WORDS = 8.0  # Added to each sentence's length, so that a fragment doesn't win by brevity.
_COVERED = 0.4  # What a stem keeps of its value each time that a chosen sentence has it.
_LEAST_TURNS = 0.1  # A text is a conversation if this share of its sentences names a speaker.


def _count(text: tf.Tensor) -> tf.Tensor:
    return find_all(text, _COUNTED).count()


class _Content(NamedTuple):
    """Which sentence has which stem, as pairs of `sentence` and `stem` that occur once each.

    Attributes:
        spread: [V]: how many sentences have each stem.
        is_telling: [V]: false for the shortest words in Latin letters.
    """

    sentence: tf.Tensor
    stem: tf.Tensor
    size: tf.Tensor
    spread: tf.Tensor
    is_telling: tf.Tensor

    @classmethod
    def of(cls, said: tf.Tensor) -> "_Content":
        """Reads sentences [S]. A stem is a word's first six letters, or `#` for any number."""
        stemming = [(r"^[\pN#].*", "#"), ("^(.{6}).*", r"\1")]
        words = find_all(said, _WORD).lowered().rewritten(stemming)
        distinct, stem = tf.unique(words.values, tf.int64)
        count = tf.maximum(tf.size(distinct, tf.int64), 1)
        pairs = tf.unique(words.rows * count + stem).y
        ones = tf.ones_like(pairs, tf.float32)
        spread = tf.math.unsorted_segment_sum(ones, pairs % count, tf.size(distinct))
        is_telling = ~tf.strings.regex_full_match(distinct, "[ -~]{1,3}")
        return cls(pairs // count, pairs % count, tf.size(said), spread, is_telling)

    def sums(self, values: tf.Tensor) -> tf.Tensor:
        """Adds up the `values` [V] of each sentence's stems."""
        return tf.math.unsorted_segment_sum(tf.gather(values, self.stem), self.sentence, self.size)


class Chooser(tf.Module):
    """Shortens texts to at most `most_words` words of whole sentences, taken from all over them."""

    def __init__(self, most_words: int) -> None:
        super().__init__()
        self._most_words = float(most_words)
        self.shortened = TracedOnce(self._shortened)

    def _shortened(self, text: tf.Tensor) -> tf.Tensor:
        """Shortens texts [B], which are on one line. Short ones stay as they are."""
        may_be_long = tf.cast(tf.strings.length(text), tf.float32) > self._most_words
        cleaned = rewrite(legible(tf.where(may_be_long, text, "")), [("  +", " ")])
        long = tf.where(_count(cleaned) > self._most_words)
        choose = tf.autograph.experimental.do_not_convert(self._chosen)
        chosen = tf.map_fn(choose, tf.gather_nd(cleaned, long))
        return tf.tensor_scatter_nd_update(text, long, chosen)

    def _chosen(self, text: tf.Tensor) -> tf.Tensor:
        speaker, turn, said = _turns(sentences(text[None]).values)
        size = tf.size(said)
        cost, place = _count(speaker + said), tf.range(size)
        kind = tf.unique(said).idx
        is_new = place == tf.gather(tf.math.unsorted_segment_min(place, kind, size), kind)
        order = tf.sort(self._covering(_Content.of(said), cost, is_new))
        turns = tf.gather(turn, order)
        begins_turn = turns != tf.concat([[-1], turns], axis=0)[:-1]
        parts = tf.where(begins_turn, tf.gather(speaker, order), "") + tf.gather(said, order)
        # A text without a letter or a digit has no sentence.
        return tf.where(size == 0, text, tf.strings.reduce_join(parts, separator=" "))

    def _covering(self, content: _Content, cost: tf.Tensor, is_new: tf.Tensor) -> tf.Tensor:
        """Takes the first sentence, and then one by one those that add the most for their `cost`.

        A stem is worth most if several sentences have it, though far from all.
        """
        rarity = tf.math.log((tf.cast(content.size, tf.float32) + 1) / content.spread)
        value = tf.math.log1p(content.spread) * rarity
        value = tf.where(content.is_telling, value, 0.0)
        start = tf.cumsum(cost, exclusive=True)
        weight = 1 + _OPENING_WEIGHT * tf.exp(-2 * start / self._most_words)
        weight /= cost + _SHORT_WORDS

        def is_taken(taken: tf.Tensor) -> tf.Tensor:
            return tf.scatter_nd(taken[:, None], tf.ones_like(taken, tf.float32), [content.size])

        def may_take(taken: tf.Tensor) -> tf.Tensor:
            left = self._most_words - tf.reduce_sum(tf.gather(cost, taken))
            return is_new & (is_taken(taken) == 0) & (cost <= left)

        def take(taken: tf.Tensor) -> list[tf.Tensor]:
            has = tf.gather(is_taken(taken), content.sentence)
            times = tf.math.unsorted_segment_sum(has, content.stem, tf.size(value))
            gain = tf.where(may_take(taken), content.sums(value * _COVERED**times) * weight, -1.0)
            return [tf.concat([taken, [tf.argmax(gain, output_type=tf.int32)]], axis=0)]

        return tf.while_loop(
            lambda taken: tf.reduce_any(may_take(taken)),
            take,
            [tf.range(content.size)[:1]],
            shape_invariants=[tf.TensorShape([None])],
        )[0]


def _turns(text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Splits sentences [S] into their speakers, the numbers of their turns, and what is said.

    A speaker is a label such as `Tom: `. Outside a conversation, all are empty.
    """
    said = rewrite(text, [(f"^{SPEAKER}", "")])
    is_talk = tf.reduce_mean(tf.cast(said != text, tf.float32)) >= _LEAST_TURNS
    said = tf.where(is_talk & (tf.math.count_nonzero(said != text) > 2), said, text)
    size = tf.strings.length(text) - tf.strings.length(said)
    labels = tf.boolean_mask(tf.strings.substr(text, tf.zeros_like(size), size), size > 0)
    turn = tf.cumsum(tf.cast(size > 0, tf.int32))
    return tf.gather(tf.concat([[""], labels], axis=0), turn), turn, said
