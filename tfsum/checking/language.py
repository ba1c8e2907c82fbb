"""Tells which of the checks can read a text's language."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.text.matching import find_all
from tfsum.checking import english

# English news has about 0.8 of its uncapitalized letters in ordinary words. French has under 0.3.
_LEAST_ORDINARY = 0.45
_LEAST_FUNCTION_WORDS = 0.07  # Of all words. They decide for a text that is full of rare terms.
_SHORT_TEXT = 12  # A summary counts as English until it has this many letters in other words.
_WORD = r"\pL[\pL\pM]*"
_FRENCH = "l[ae]|les|d[eu]|des|et|une?|aux?|pour|dans|sur|est"
_GERMAN = "der|die|das|de[nm]|und|ein(?:e[mnrs]?)?|ist|nicht|mit|vo[nm]|für|im|zu[mr]?|auf"


class Language(NamedTuple):
    """What is known of the language of B texts. Each field is a mask [B].

    Attributes:
        has_names: Whether a capital marks a name. It doesn't in German, or in a script without any.
    """

    is_english: tf.Tensor
    has_names: tf.Tensor

    @classmethod
    def of(
        cls,
        text: tf.Tensor,
        is_ordinary: Callable[[tf.Tensor], tf.Tensor],
        source: "tuple[tf.Tensor, Language] | None" = None,
    ) -> "Language":
        """Reads cleaned texts [B].

        Summaries come with their cleaned `source` and its language. They are too short to tell by
        themselves, so they are taken to be in that language unless their own words say otherwise.
        """
        words = find_all(text, _WORD)
        is_known, is_foreign = is_ordinary(words.values), words.match(f"{_FRENCH}|{_GERMAN}")
        if source is not None:
            is_copied = words.is_among(find_all(source[0], _WORD))
            in_english = tf.gather(source[1].is_english, words.rows)
            is_known = tf.where(is_copied, in_english, is_known)
            is_foreign &= ~(is_copied & in_english)
        lower, size = words.lowered(), tf.strings.length(words.values, unit="UTF8_CHAR")
        letters = tf.where(words.match(r"\p{Ll}.{2,}|\p{Lo}.*"), size, 0)
        known = words.count(tf.where(is_known, letters, 0))
        total, least = words.count(letters), _LEAST_FUNCTION_WORDS * words.count()
        is_english = known >= _LEAST_ORDINARY * total
        if source is not None:
            may_be = (total - known < _SHORT_TEXT) | (3 * known >= total)
            is_english = tf.where(source[1].is_english, may_be, is_english & (known > 0))
        # French and German share so many words with English that it takes their articles to tell.
        is_english &= words.count(is_foreign) < tf.maximum(least, 2)
        is_english |= words.count(lower.match(english.FUNCTION_WORDS)) > least
        is_german = words.count(lower.match(_GERMAN)) > least
        is_uncased = 2 * words.count(tf.where(words.match(r"\p{Lo}.*"), size, 0)) > total
        is_english &= ~is_uncased
        return cls(is_english, is_english | ~(is_german | is_uncased))
