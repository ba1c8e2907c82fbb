"""Chooses the sentences that a model reads of a text that is too long for it.

The time grows in step with a text's length. docs/long-texts.md describes the method. In shapes, S
is the sentences of one text, and V is its distinct stems.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.text.cleaning import legible, rewrite
from tfrecords_tools.text.lookup import index_table
from tfrecords_tools.text.marks import SPEAKER
from tfrecords_tools.text.matching import Matches, find_all
from tfrecords_tools.text.sentences import sentences
from tfrecords_tools.text.spacing import SPACED_LETTER

MOST_CHARACTERS = 400_000  # Of a source, without its HTML. That is some 65,000 words of English.
# Each line has a weight, and the stems that are that much more at home in headlines than in talk.
NEWS_WORDS = Path(__file__).with_name("news_words.txt")

_COUNTED = rf"(?:{SPACED_LETTER}|\pM|\pN)+|[^ ]"  # It finds no fewer words than a `Splitter` does.
_WORD = rf"(?:{SPACED_LETTER}|\pM)+|\pL|[\pN#][\pN#.,]*"
_SHORT_TEXT = 400.0  # Past this many words, news is moved to the front even of a text that fits.
_OPENING_WEIGHT = 5.0  # The first sentence's bonus, which fades over half of the words to keep.
_SHORT_WORDS = 8.0  # Added to each sentence's length, so that a fragment doesn't win by brevity.
_COVERED = 0.4  # What a stem keeps of its value each time that a chosen sentence has it.
_MOST_LEADS, _STANDS_OUT = 10, 1.75  # A lead has this many times the news of the mean sentence.
_STORY_NEWS = 3.0  # The mean sentence of 19 news stories in 20 has more news than this.
_LEAST_THE = 0.015  # A text is taken for English if "the" makes up this share of its words.
_LEAST_TURNS = 0.1  # A text is a conversation if this share of its sentences names a speaker.


def stems(text: tf.Tensor) -> Matches:
    """Returns the first six letters of each word of texts [B], and `#` for each number."""
    return find_all(text, _WORD).lowered().rewritten([(r"^[\pN#].*", "#"), ("^(.{6}).*", r"\1")])


def _count(text: tf.Tensor) -> tf.Tensor:
    return find_all(text, _COUNTED).count()


@functools.cache
def _news_words() -> dict[str, float]:
    lines = map(str.split, NEWS_WORDS.read_text(encoding="utf-8").splitlines())
    return {stem: float(weight) for weight, *listed in lines for stem in listed}


class _Content(NamedTuple):
    """Which sentence has which stem, as pairs of `sentence` and `stem` that occur once each.

    Attributes:
        spread: [V]: how many sentences have each stem.
        news: [V]: each stem's weight in `NEWS_WORDS`, or 0 if the text isn't English.
        is_telling: [V]: false for the shortest words.
    """

    sentence: tf.Tensor
    stem: tf.Tensor
    size: tf.Tensor
    spread: tf.Tensor
    news: tf.Tensor
    is_telling: tf.Tensor

    def sums(self, values: tf.Tensor) -> tf.Tensor:
        """Adds up the `values` [V] of each sentence's stems."""
        return tf.math.unsorted_segment_sum(tf.gather(values, self.stem), self.sentence, self.size)


class Chooser(tf.Module):
    """Shortens texts to at most `most_words` words of whole sentences, taken from all over them."""

    def __init__(self, most_words: int) -> None:
        super().__init__()
        self._most_words = float(most_words)
        self.table = index_table(list(_news_words()), first=1, default=0)
        self._weights = tf.constant([0.0, *_news_words().values()])
        # Several stages read sources, and all share this one graph.
        self.shortened = tf.function(
            functools.partial(self._shortened),  # Or TensorFlow takes each model's for retracing.
            [tf.TensorSpec([None], tf.string)],
            autograph=False,
            experimental_attributes={"_noinline": True},
        )

    def _shortened(self, text: tf.Tensor) -> tf.Tensor:
        """Shortens texts [B], which are on one line. Short ones stay as they are."""
        short = min(self._most_words, _SHORT_TEXT)
        may_be_long = tf.cast(tf.strings.length(text), tf.float32) > short
        cleaned = rewrite(legible(tf.where(may_be_long, text, "")), [("  +", " ")])
        long = tf.where(_count(cleaned) > short)
        choose = tf.autograph.experimental.do_not_convert(self._chosen)
        chosen = tf.map_fn(choose, tf.gather_nd(cleaned, long))
        return tf.tensor_scatter_nd_update(text, long, chosen)

    def _chosen(self, text: tf.Tensor) -> tf.Tensor:
        speaker, turn, said = _turns(sentences(text[None]).values)
        content, size = self._content(said), tf.size(said)
        cost, place = _count(speaker + said), tf.range(size)
        kind = tf.unique(said).idx
        is_new = place == tf.gather(tf.math.unsorted_segment_min(place, kind, size), kind)

        news = content.sums(content.news * tf.math.rsqrt(content.spread))
        mean = tf.reduce_mean(news)
        best = tf.nn.top_k(tf.where(is_new, news, 0.0), tf.minimum(size, _MOST_LEADS))
        fits = tf.cumsum(tf.gather(cost, best.indices)) <= self._most_words / 2
        leads = tf.boolean_mask(best.indices, fits & (best.values > _STANDS_OUT * mean))
        # A news story begins with its news. Minutes don't, and a model trusts what comes first.
        # A conversation makes sense only in its order.
        keeps_order = (mean > _STORY_NEWS) | (tf.size(leads) == 0) | tf.reduce_any(turn > 0)
        first = tf.cond(keeps_order, lambda: place[:1], lambda: leads)

        sure = tf.unique(tf.concat([first, leads[:1]], axis=0)).y
        has_room = tf.cumsum(tf.gather(cost, sure)) <= self._most_words
        sure = tf.boolean_mask(sure, has_room | (sure == sure[:1]))
        taken = self._covering(content, cost, is_new, sure)
        later = tf.sort(taken[tf.size(first) :])
        order = tf.concat([first, later], axis=0)
        turns = tf.gather(turn, order)
        begins_turn = turns != tf.concat([[-1], turns], axis=0)[:-1]
        parts = tf.where(begins_turn, tf.gather(speaker, order), "") + tf.gather(said, order)
        # A text without a letter or a digit has no sentence.
        stays = (size == 0) | (keeps_order & (_count(text[None])[0] <= self._most_words))
        return tf.where(stays, text, tf.strings.reduce_join(parts, separator=" "))

    def _content(self, said: tf.Tensor) -> _Content:
        words = stems(said)
        distinct, stem = tf.unique(words.values, tf.int64)
        count = tf.maximum(tf.size(distinct, tf.int64), 1)
        pairs = tf.unique(words.rows * count + stem).y
        ones = tf.ones_like(pairs, tf.float32)
        spread = tf.math.unsorted_segment_sum(ones, pairs % count, tf.size(distinct))
        is_english = tf.reduce_mean(tf.cast(words.values == "the", tf.float32)) >= _LEAST_THE
        news = tf.where(is_english, tf.gather(self._weights, self.table.lookup(distinct)), 0.0)
        is_telling = ~tf.strings.regex_full_match(distinct, "[ -~]{1,3}")
        return _Content(pairs // count, pairs % count, tf.size(said), spread, news, is_telling)

    def _covering(
        self, content: _Content, cost: tf.Tensor, is_new: tf.Tensor, first: tf.Tensor
    ) -> tf.Tensor:
        """Returns `first`, and then one by one the sentences that add the most for their `cost`.

        A stem is worth most if several sentences have it, though far from all.
        """
        rarity = tf.math.log((tf.cast(content.size, tf.float32) + 1) / content.spread)
        value = tf.math.log1p(content.spread) * rarity * (1 + content.news / 2)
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
            [first],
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
