"""Joins words into text: as people write it, or as the corpus does."""

import re

import tensorflow as tf

from tfrecords_tools.corpus.marks import SEPARATOR
from tfrecords_tools.features.conventions import (
    BRACKETS,
    CLOSE_QUOTE,
    OPEN_QUOTE,
    UNKNOWN,
    Conventions,
)
from tfrecords_tools.features.splitting import CLITIC, JOINER, UNSPACED, rewrite

_WIDE = rf"[{UNSPACED}\x{{3001}}-\x{{303F}}\x{{30FC}}\x{{FF01}}-\x{{FF60}}]"
_SPACING = (
    (r"(\pL\.\pL\.) \.( |$)", r"\1\2"),
    (rf" ({CLITIC})\b", r"\1"),
    (rf" ({CLOSE_QUOTE})", r"\1"),
    (r" ([,;:!?%)\]}…°®™]|\.(?:$|[^\pN]))", r"\1"),
    (r" ([,;:!?%)\]}]|\.(?:$|[^\pN]))", r"\1"),  # Again, for a mark right after a full stop.
    (r" '( |$|\pP)", r"'\1"),
    (r"([(\[{`¿¡]) ", r"\1"),
    (r"(^|[ (`]|\p{Lu})(\p{Sc}) ([\pN#])", r"\1\2\3"),
    (r"(^| )@ ", r"\1@"),
    *[(rf"({_WIDE}) ({_WIDE})", r"\1\2")] * 2,  # Twice, because matches don't overlap.
)
# A sentence of several that ends in no stop gets one, in place of its separator.
_STOPS = (
    (rf"^(.*{SEPARATOR}.*)$", rf"\1 {SEPARATOR}"),
    (rf"([.!?:…。！？](?: (?:'+|[)\]]))*) {SEPARATOR}", r"\1"),
    (SEPARATOR, "."),
)


def as_written(words: tf.RaggedTensor, conventions: Conventions) -> tf.Tensor:
    """Joins words [B, (words)] with ordinary spacing and quotes, and no separator."""
    return _typeset(rewrite(_spaced(words), _STOPS), conventions)


def _typeset(text: tf.Tensor, conventions: Conventions) -> tf.Tensor:
    opening, closing = '""' if OPEN_QUOTE in conventions.quotes else conventions.quotes
    quotes = ((OPEN_QUOTE, opening), (CLOSE_QUOTE, closing), ("`", "'"))
    return rewrite(text, (*_SPACING, *quotes))


def as_corpus(words: tf.RaggedTensor, conventions: Conventions) -> tf.Tensor:
    """Joins words in the corpus's own spelling, for scoring against its references."""
    if conventions.tokenized:
        opening, closing = conventions.quotes
        text = rewrite(_spaced(words), ((OPEN_QUOTE, opening), (CLOSE_QUOTE, closing)))
    else:
        text = _typeset(_spaced(words), conventions)
    spellings = {**conventions.spellings, UNKNOWN: conventions.unknown or UNKNOWN}
    return rewrite(text, [(re.escape(k), v.replace("\\", r"\\")) for k, v in spellings.items()])


def token_sizes(tokens: tf.Tensor, conventions: Conventions) -> tuple[tf.Tensor, tf.Tensor]:
    """About how many bytes, and how many words, each word or subword adds to a text. float32."""
    distinct, index = tf.unique(tf.reshape(tokens, [-1]))
    bare = rewrite(distinct, [(f"^{JOINER}", "")])
    starts_word = (bare == distinct) & (distinct != "")
    has_space = starts_word & (conventions.tokenized | ~tf.strings.regex_full_match(bare, _WIDE))
    sizes = tf.strings.length(bare) + tf.cast(has_space, tf.int32), starts_word
    return tuple(
        tf.reshape(tf.gather(tf.cast(size, tf.float32), index), tf.shape(tokens)) for size in sizes
    )


def without_placeholders(words: tf.RaggedTensor) -> tf.RaggedTensor:
    """Drops the marks that a subword model could spell out, and separators that part nothing."""
    marks = "|".join([UNKNOWN, *BRACKETS.values()])
    words = tf.ragged.boolean_mask(
        words, ~tf.strings.regex_full_match(words, rf"UNK|.*(?i:{marks}).*")
    )
    idle = [(rf"({SEPARATOR} ?)+", r"\1"), (rf"^{SEPARATOR}|{SEPARATOR} ?$", "")]
    return tf.strings.split(rewrite(_spaced(words), idle))


def _spaced(words: tf.RaggedTensor) -> tf.Tensor:
    return tf.strings.reduce_join(words, axis=1, separator=" ")
