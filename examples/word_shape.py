"""A word feature: whether a word is plain, has a capital, has a digit, or names a weekday.

    python -m tfsum.train --flagfile configs/tiny.flags --plugin examples/word_shape.py \
        --model fre_lm2h --token_features shape
"""

import tensorflow as tf

import tfsum

DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
IS_DAY = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(DAYS, [1] * 7), 0)


@tfsum.register_feature("shape", values=4)
def shape(words):
    """Takes each text's words as they are written, a ragged tensor [texts, (words)]."""
    has_capital = tf.cast(tf.strings.regex_full_match(words, r"\p{Lu}.*"), tf.int32)
    has_digit = tf.cast(tf.strings.regex_full_match(words, r".*\pN.*"), tf.int32)
    return tf.maximum(tf.maximum(has_capital, 2 * has_digit), 3 * IS_DAY.lookup(words))
