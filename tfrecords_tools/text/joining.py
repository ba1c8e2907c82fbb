"""Joins words into text, either as people write it or as the corpus spells it."""

import re

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.conventions import (
    BRACKETS,
    CLOSE_QUOTE,
    GAP,
    GLUE,
    JOINER,
    OPEN_QUOTE,
    UNKNOWN,
    Conventions,
)
from tfrecords_tools.text.marks import SEPARATOR
from tfrecords_tools.text.spacing import RESTORE_SPACING, SPACING_MARK, WIDE
from tfrecords_tools.text.splitting import CLITIC

# Rules that give ordinary spacing to words that have no spacing marks.
_SPACING = (
    (r"(\pL\.\pL\.) \.( |$)", r"\1\2"),
    (rf" ({CLITIC})\b", r"\1"),
    (rf" ({CLOSE_QUOTE})", r"\1"),
    (r" ([,;:!?%)\]}…°®™]|\.(?:$|[^\pN]))", r"\1"),
    # A second pass handles punctuation right after a full stop.
    (r" ([,;:!?%)\]}]|\.(?:$|[^\pN]))", r"\1"),
    (r" '( |$|\pP)", r"'\1"),
    (r"([(\[{`¿¡]) ", r"\1"),
    (r"(^|[ (`]|\p{Lu})(\p{Sc}) ([\pN#])", r"\1\2\3"),
    (r"(^| )@ ", r"\1@"),
    *[(rf"({WIDE}) ({WIDE})", r"\1\2")] * 2,  # Twice, because matches don't overlap.
)
# In a text of several sentences, these rules remove the separators and add a full stop to each
# sentence that has no final punctuation.
_STOPS = (
    (rf"^(.*{SEPARATOR}.*)$", rf"\1 {SEPARATOR}"),
    (rf"([.!?:…。！？](?: (?:'+|[)\]]))*) {SEPARATOR}", r"\1"),
    (SEPARATOR, "."),
)
_STOPS_AS_TYPED = (
    _STOPS[0],
    (f"([。！？][」』）”]*) {SEPARATOR} ?", r"\1"),
    (rf"""([.!?:…।؟]["'”“’»«)\]]*) {SEPARATOR}""", r"\1"),
    (f" {SEPARATOR}", "."),
)


def as_written(words: tf.RaggedTensor, conventions: Conventions) -> tf.Tensor:
    """Joins words [B, (words)] into text for readers, without sentence separators.

    Spacing comes from the words' spacing marks if the corpus has them, or else from the usual
    rules.
    """
    if conventions.keeps_spacing:
        return rewrite(with_spaces(words), (*RESTORE_SPACING, *_STOPS_AS_TYPED))
    return _typeset(rewrite(with_spaces(words), _STOPS), conventions)


def _typeset(text: tf.Tensor, conventions: Conventions) -> tf.Tensor:
    opening, closing = '""' if OPEN_QUOTE in conventions.quotes else conventions.quotes
    quotes = ((OPEN_QUOTE, opening), (CLOSE_QUOTE, closing), ("`", "'"))
    return rewrite(text, (*_SPACING, *quotes))


def as_corpus(words: tf.RaggedTensor, conventions: Conventions) -> tf.Tensor:
    """Joins words in the corpus's own spelling, for scoring against its references."""
    if conventions.tokenized:
        opening, closing = conventions.quotes
        text = rewrite(with_spaces(words), ((OPEN_QUOTE, opening), (CLOSE_QUOTE, closing)))
    elif conventions.keeps_spacing:
        text = rewrite(with_spaces(words), RESTORE_SPACING)
    else:
        text = _typeset(with_spaces(words), conventions)
    spellings = {**conventions.spellings, UNKNOWN: conventions.unknown or UNKNOWN}
    return rewrite(text, [(re.escape(k), v.replace("\\", r"\\")) for k, v in spellings.items()])


def token_sizes(tokens: tf.Tensor, conventions: Conventions) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns about how many bytes and how many words each token adds to a text, in float32."""
    distinct, index = tf.unique(tf.reshape(tokens, [-1]))
    bare = rewrite(distinct, [(f"^{JOINER}", "")])
    starts_word = (bare == distinct) & (distinct != "")
    marks = f"{SPACING_MARK}?" if conventions.keeps_spacing else ""
    is_wide = tf.strings.regex_full_match(bare, f"{marks}{WIDE}{marks}")
    has_space = starts_word & (conventions.tokenized | ~is_wide)
    sizes = tf.strings.length(bare) + tf.cast(has_space, tf.int32), tf.cast(starts_word, tf.int32)
    # `GLUE` removes a space that was counted above, and `GAP` adds one.
    if conventions.keeps_spacing:
        glues, gaps = (_count(bare, mark) for mark in (GLUE, GAP))
        unmarked = sizes[0] - glues * len(GLUE.encode()) - gaps * len(GAP.encode())
        sizes = unmarked - glues + gaps, sizes[1] - glues
    return tuple(
        tf.reshape(tf.gather(tf.cast(size, tf.float32), index), tf.shape(tokens)) for size in sizes
    )


def _count(texts: tf.Tensor, character: str) -> tf.Tensor:
    return tf.strings.length(rewrite(texts, [(f"[^{character}]", "")]), unit="UTF8_CHAR")


def without_placeholders(words: tf.RaggedTensor) -> tf.RaggedTensor:
    """Drops placeholders such as `<unk>` and `-lrb-`, which a subword model could spell out.

    Repeated, leading and trailing sentence separators are dropped too.
    """
    marks = "|".join([UNKNOWN, *BRACKETS.values()])
    words = tf.ragged.boolean_mask(
        words, ~tf.strings.regex_full_match(words, rf"UNK|.*(?i:{marks}).*")
    )
    idle = [(rf"({SEPARATOR} ?)+", r"\1"), (rf"^{SEPARATOR}|{SEPARATOR} ?$", "")]
    return tf.strings.split(rewrite(with_spaces(words), idle))


def with_spaces(words: tf.RaggedTensor) -> tf.Tensor:
    """Joins words [B, (words)] with a space between each two."""
    return tf.strings.reduce_join(words, axis=1, separator=" ")
