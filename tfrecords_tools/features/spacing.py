"""Carries a text's spacing on its words, so that joining them gives the text back exactly.

Two words have a space between them unless `GLUE` says that they touch: `CPI(M) won` is `CPI`,
`‿(‿`, `M`, `‿)` and `won`. The mark goes on the punctuation, so a name is one entry of the
vocabulary wherever it stands. Beside Chinese and Japanese characters, words touch unless `GAP` says
that they don't.
"""

import tensorflow as tf

from tfrecords_tools.corpus.marks import SEPARATOR
from tfrecords_tools.features.cleaning import rewrite
from tfrecords_tools.features.conventions import CLOSE_QUOTE, GAP, GLUE, OPEN_QUOTE, UNKNOWN

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # Scripts where each character is a word.
WIDE = rf"[{UNSPACED}\x{{3001}}-\x{{303F}}\x{{30FC}}\x{{FF01}}-\x{{FF60}}]"  # With their marks.
SPACING_MARK = f"[{GLUE}{GAP}]"
DOUBLE_QUOTES = '"“”„«»'

# These apply to a whole text, before it is cut at its spaces.
MARK_GAPS = (
    (rf"[ {GLUE}{GAP}]+", " "),
    ("^ | $", ""),
    (f"({WIDE}) ", rf"\1{GAP} "),
    (f"([^{GAP}]) ({WIDE})", rf"\1 {GAP}\2"),
    (f"{GAP}( {SEPARATOR}( |$))", r"\1"),
    (f"((^| ){SEPARATOR} ){GAP}", r"\1"),
)

_TOUCH = "\x02"  # A place where two words touch, until it is settled which of them says so.
_QUOTE = f"[{DOUBLE_QUOTES}'‘‚]"
# These apply to a stretch without spaces, once splitting has put spaces between its words.
MARK_GLUE = (
    (f" *{GAP} *", GAP),
    ("^ +| +$", ""),
    (" +", _TOUCH),
    (f"{_TOUCH}({WIDE})", r" \1"),
    (f"({WIDE}){_TOUCH}", r"\1 "),
    (rf"([\p{{Ps}}¿¡]){_TOUCH}", rf"\1{GLUE} "),
    (f"((?:^|{GLUE} ){_QUOTE}){_TOUCH}", rf"\1{GLUE} "),
    (rf"{_TOUCH}((?i:n['’]t))\b", rf" {GLUE}\1"),
    (rf"{_TOUCH}([\pL\pN#]|{UNKNOWN})", rf"{GLUE} \1"),
    (_TOUCH, f" {GLUE}"),
)

# These apply to marked words with a space between each two.
RESTORE_SPACING = (
    (f"(?:^| )((?:{SEPARATOR}(?: |$))+)", rf"{GAP}\1{GAP}"),
    (f" ?({WIDE}) ?", r"\1"),
    (f" ?{GLUE} ?", ""),
    (f"[ {GAP}]+", " "),
    ("^ | $", ""),
)

_PLAIN = (
    (f"^{SPACING_MARK}?[{DOUBLE_QUOTES}]{GLUE}$|^[“„«]$", OPEN_QUOTE),
    (f"[{DOUBLE_QUOTES}]", CLOSE_QUOTE),
    (f"^'{GLUE}$|‘", "`"),
    ("’", "'"),
    (SPACING_MARK, ""),
)


def plain_words(words: tf.Tensor) -> tf.Tensor:
    """Marked words as a treebank spells them: without the marks, and with its quotes."""
    return rewrite(words, _PLAIN)
