"""Tells whether a summary's brackets and quotes are closed, and whether its words are whole."""

import tensorflow as tf

from tfrecords_tools.features.vocabulary import UNKNOWN_ID, Vocabulary
from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.spacing import DOUBLE_QUOTES
from tfsum.checking import english
from tfsum.checking.facts import FactChecker
from tfsum.checking.matching import Matches, find_all

_INSIDE = r"[^()\[\]{}]*"
_PAIR = rf"\({_INSIDE}\)|\[{_INSIDE}\]|\{{{_INSIDE}\}}"
_DEEPEST = 3
# These rewrites remove apostrophes and paired single quotes, so any quote that is left is unpaired.
_SINGLE_QUOTES = (
    ("[‘’]", "'"),
    (r"'(\pN\pNs?\b)", r"\1"),
    (r"([\pL\pN.])'(\pL)", r"\1\2"),
    (r"""(^|[ (\["“])'(.*?[^ ])'""", r"\1\2"),
    (r"(?i)(s|in)'", r"\1"),
)
# A word with its negating clitic, a per cent sign with the word before it, or a plain word.
_PART = r"\pL*n't\b|[\pL\pN]* ?%|[\pL\pM]+"
_WELL_JOINED = rf"(?i)(?:{english.AUXILIARIES})n't|.*\pN ?%"
_ENDINGS = [(r"(...)(?:ing|ed|es|ly|ers?|s|e)$", r"\1")]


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
        self._theirs = _parts(sources).lowered().rewritten(_ENDINGS)
        self._checker, self._corpus_words = checker, corpus_words

    def __call__(self, text: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        """Returns true for each of N texts with a glued word. `source` [N] indexes the sources."""
        ours = _parts(text)
        stems = ours.lowered().rewritten(_ENDINGS)
        is_known = self._corpus_words.table.lookup(ours.values) != UNKNOWN_ID
        for form in (ours.values, stems.values, stems.values + "e"):
            is_known |= self._checker.is_ordinary(form)
        # A word with a capital is judged as a name.
        is_odd = ours.match(r"\p{Ll}{4,}") & ~is_known
        is_odd |= ours.match(".*['%].*") & ~ours.match(_WELL_JOINED)
        return ours.count(is_odd & ~stems.is_among(self._theirs, source)) > 0


def _parts(text: tf.Tensor) -> Matches:
    return find_all(rewrite(text, [("’", "'")]), _PART)
