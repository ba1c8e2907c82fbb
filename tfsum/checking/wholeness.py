"""Tells whether a summary's brackets and quotes are closed, and whether its words are whole."""

import tensorflow as tf

from tfrecords_tools.features.vocabulary import RESERVED, UNKNOWN_ID, Vocabulary
from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.matching import Matches, find_all
from tfrecords_tools.text.spacing import DOUBLE_QUOTES
from tfsum.checking import english
from tfsum.checking.facts import ENDINGS, FactChecker

_INSIDE = r"[^()\[\]{}]*"
_PAIR = rf"\({_INSIDE}\)|\[{_INSIDE}\]|\{{{_INSIDE}\}}"
_DEEPEST = 3
# These rewrites remove apostrophes and paired single quotes, so any quote that is left is unpaired.
_SINGLE_QUOTES = (
    ("[‘’]", "'"),
    (r"'(\pN\pNs?\b)", r"\1"),
    (r"([\pL\pN.])'(\pL)", r"\1\2"),
    (r"([^ ])'s\b", r"\1s"),  # As in `Yahoo!'s` or `#Person1#'s`.
    (r"""(^|[ (\["“])'(.*?[^ ])'""", r"\1\2"),
    (r"(?i)(s|in)'", r"\1"),
)
# A word with its negating clitic, a per cent sign with the word before it, or a plain word.
_PART = r"\pL*n't\b|[\pL\pN]* ?%|[\pL\pM]+"
_WELL_JOINED = rf"(?i)(?:{english.AUXILIARIES})n't|.*\pN ?%"
_CASED_WORD = r"[\p{Lu}\p{Ll}][\p{Lu}\p{Ll}\pM]*"
_SUFFIXES = r"\pL*n['’]t\b|['’](?:s|d|m|ll|re|ve)\b|\pN\pL+"  # As in `isn't`, `Kim's` and `5m`.
_DEBRIS = r"&#?[\pL\pN]+;|\pL['’]{2,}\pL"  # As in `McDonald&rsquo;s`.


def is_closed(text: tf.Tensor) -> tf.Tensor:
    """Returns true for each of N texts in which every bracket and quote has its partner."""
    quote = f"[{DOUBLE_QUOTES}]"
    pairs = [*[(_PAIR, " ")] * _DEEPEST, (f"{quote}(.*?){quote}", r" \1 ")]
    rest = rewrite(text, [*_SINGLE_QUOTES, *pairs])
    return tf.strings.regex_full_match(rest, rf"[^()\[\]{{}}'{DOUBLE_QUOTES}]*")


class GluedWords:
    """Finds words that were put together from halves, such as `withoutn't` or `greenhouse%`.

    Args:
        sources: [B]: the cleaned source texts. Any word of a summary's source counts as whole.
        checker: Supplies the ordinary words of English, which count as whole.
        corpus_words: The words of the training corpus, which count as whole.
    """

    def __init__(self, sources: tf.Tensor, checker: FactChecker, corpus_words: Vocabulary) -> None:
        self._theirs = _parts(sources).lowered().distinct().rewritten(ENDINGS)
        self._checker, self._corpus_words = checker, corpus_words

    def __call__(self, text: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        """Returns true for each of N texts with a glued word. `source` [N] indexes the sources."""
        ours = _parts(text)
        stems = ours.lowered().rewritten(ENDINGS)
        is_known = _is_listed(ours, self._corpus_words) | _is_ordinary(ours, self._checker)
        # A word with a capital is judged as a name.
        is_odd = ours.match(r"\p{Ll}{4,}") & ~is_known
        is_odd |= ours.match(".*['%].*") & ~ours.match(_WELL_JOINED)
        return ours.count(is_odd & ~stems.is_among(self._theirs, source)) > 0


class BrokenWords:
    """Finds words that a search has broken off to get round a demand, such as `grenad` or `Ind`.

    Such a word is neither its source's nor ordinary English. It is broken if it begins a forbidden
    word, or if the corpus lacks it too. A model without a corpus may be writing another language,
    so there it must also begin a word of the source. An HTML entity or a doubled apostrophe that
    the source lacks counts as broken too.

    Args:
        sources: [B]: the cleaned source texts.
        forbidden: [B]: the lists of forbidden phrases.
    """

    def __init__(
        self,
        sources: tf.Tensor,
        forbidden: tf.Tensor,
        checker: FactChecker,
        corpus_words: Vocabulary,
    ) -> None:
        self._theirs = find_all(sources, _CASED_WORD).lowered().distinct()
        self._debris = find_all(sources, _DEBRIS)
        self._forbidden = find_all(forbidden, _CASED_WORD).lowered()
        self._checker, self._corpus_words = checker, corpus_words

    def __call__(self, text: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        """Returns true for each of N texts with a broken word. `source` [N] indexes the sources."""
        ours = find_all(rewrite(text, [(_SUFFIXES, "")]), _CASED_WORD)
        is_whole = ours.lowered().is_among(self._theirs, source)
        may_be_word = ours.lowered().match(f".{{3,}}|{english.SHORT_WORDS}")
        is_whole |= may_be_word & _is_ordinary(ours.lowered(), self._checker)
        odd = ours.where(~is_whole)
        is_broken = ~(
            _is_listed(odd, self._corpus_words) | _is_listed(odd.lowered(), self._corpus_words)
        )
        if len(self._corpus_words.tokens) == len(RESERVED):
            is_broken &= _begins(odd.lowered(), self._theirs, source)
        is_broken |= _begins(odd.lowered(), self._forbidden, source)
        debris = find_all(text, _DEBRIS)
        return odd.count(is_broken) + debris.count(~debris.is_among(self._debris, source)) > 0


def _begins(ours: Matches, theirs: Matches, source: tf.Tensor) -> tf.Tensor:
    """Returns true for each of our words that begins a word of its text in `theirs`."""
    words = tf.gather(theirs.ragged().to_tensor(), tf.gather(source, ours.rows))
    length = tf.zeros(tf.shape(words), tf.int32) + tf.strings.length(ours.values)[:, None]
    starts = tf.strings.substr(words, tf.zeros_like(length), length)
    return tf.reduce_any(starts == ours.values[:, None], axis=1)


def _is_listed(words: Matches, corpus_words: Vocabulary) -> tf.Tensor:
    return corpus_words.table.lookup(words.values) != UNKNOWN_ID


def _is_ordinary(words: Matches, checker: FactChecker) -> tf.Tensor:
    """Returns true for each English word, with or without an ending such as -ed."""
    return checker.is_ordinary(words.values) | checker.is_inflected(words.lowered())


def _parts(text: tf.Tensor) -> Matches:
    return find_all(rewrite(text, [("’", "'")]), _PART)
