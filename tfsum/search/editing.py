"""Guides a search to a summary that obeys an editor's rules."""

from collections.abc import Sequence

import tensorflow as tf

from tfrecords_tools.features.vocabulary import EOS_ID
from tfrecords_tools.text.spacing import SPACED_LETTER
from tfrecords_tools.tokenizers.interface import Sources
from tfsum.checking.rules import MustInclude, Rule, dangles
from tfsum.search.guided import RULED_OUT, Guide

_WORD_CHARACTER = rf"(?:{SPACED_LETTER}|[\pM\pN])"


class Editor(Guide):
    """A guide that spells each hypothesis as readers would see it, and judges that text.

    A hypothesis rises by two banks for each token of the required phrases that it has, and by one
    bank if it obeys all other rules as it stands.

    Args:
        read: The B sources, as the tokenizer has read them.
        rules: All rules other than `required`.
        required: The phrases that a summary must include.
        phrase_ids: [B, P, L]: the ids of the first P required phrases, padded with 0 to L tokens.
        earlier: [B, n]: n earlier summaries of each source, which must not be repeated.
        replaced: [B]: the summaries to replace. A new one may dangle only if the old one does.
    """

    def __init__(
        self,
        read: Sources,
        rules: Sequence[Rule],
        required: MustInclude,
        phrase_ids: tf.Tensor,
        earlier: tf.Tensor,
        replaced: tf.Tensor,
    ) -> None:
        self._read, self._rules, self._required = read, rules, required
        self._phrase_ids, self._earlier, self._may_dangle = phrase_ids, earlier, dangles(replaced)
        self.wanted = tf.reshape(phrase_ids, [tf.shape(phrase_ids)[0], -1])

    def suggestions(self, ids: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        phrases = tf.gather(self._phrase_ids, source)
        begun = tf.transpose(begun_tokens(ids, phrases), [0, 2, 1])
        following = tf.gather(tf.pad(phrases, [[0, 0], [0, 0], [0, 1]]), begun, batch_dims=2)
        return tf.transpose(following, [0, 2, 1])

    def banks(self, ids: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        size, beams, each, length = tf.unstack(tf.shape(ids))
        flat, of_each = tf.reshape(ids, [-1, length]), tf.repeat(source, beams * each)
        text, _ = self._read.texts(flat, of_each)
        verdicts = [rule.judge(text, of_each) for rule in self._rules]
        holds, may_hold = (tf.reduce_all(part, axis=0) for part in zip(*verdicts, strict=True))

        found = self._required.phrases.found(text, of_each)
        is_missing = ~found & (tf.gather(self._required.phrases.texts, of_each) != "")
        likeliest = tf.repeat(text[::each], each)
        may_end = holds & ~tf.reduce_any(is_missing, axis=1) & ~stops_inside_word(text, likeliest)
        may_end &= tf.reduce_all(text[:, None] != tf.gather(self._earlier, of_each), axis=1)
        # This is no `Rule`, which would also move half-written hypotheses to a lower bank.
        may_end &= ~dangles(text) | tf.gather(self._may_dangle, of_each)

        phrases = tf.gather(self._phrase_ids, of_each)
        lengths = tf.math.count_nonzero(phrases, axis=2, dtype=tf.int32)
        begun = begun_tokens(flat[:, None], phrases)[:, 0]
        progress = tf.reduce_sum(tf.where(found[:, : tf.shape(begun)[1]], lengths, begun), axis=1)
        is_allowed = tf.where(flat[:, -1] == EOS_ID, may_end, may_hold)
        banks = tf.where(is_allowed, 2 * progress + tf.cast(holds, tf.int32), RULED_OUT)
        return tf.reshape(banks, [size, beams, each])


def begun_tokens(ids: tf.Tensor, phrases: tf.Tensor) -> tf.Tensor:
    """Returns how many of each phrase's first tokens each hypothesis ends with, [A, K, P].

    Each of A sources has K hypotheses in `ids` [A, K, T], and P phrases in `phrases` [A, P, L]. T
    and L are lengths in tokens.
    """
    width = tf.shape(phrases)[2]
    count, place = tf.range(width + 1)[:, None], tf.range(width)
    last = tf.pad(ids, [[0, 0], [0, 0], [width, 0]])[:, :, -width:]
    endings = tf.gather(last, tf.minimum(width - count + place, width - 1), axis=2)
    phrases = phrases[:, None, :, None]
    agrees = ((endings[:, :, None] == phrases) & (phrases > 0)) | (place >= count)
    return tf.reduce_max(tf.where(tf.reduce_all(agrees, axis=4), count[:, 0], 0), axis=3)


def stops_inside_word(text: tf.Tensor, continued: tf.Tensor) -> tf.Tensor:
    """Returns true for each of N texts whose last word or number goes on in `continued` [N]."""
    length = tf.strings.length(continued)
    start = tf.minimum(tf.strings.length(text), length)
    more, match = tf.strings.substr(continued, start, length), tf.strings.regex_full_match
    word_goes_on = match(text, f".*{_WORD_CHARACTER}") & match(more, f"(?:-|{_WORD_CHARACTER}).*")
    return word_goes_on | (match(text, r".*\pN") & match(more, r"[.,](?:\pN.*)?"))
