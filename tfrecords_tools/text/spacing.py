"""Records a text's spacing on its words, so that joining them gives the text back exactly.

Two words have a space between them unless a `GLUE` mark says that they touch: `CPI(M) won` is
`CPI`, `‿(‿`, `M`, `‿)` and `won`. The mark goes on the punctuation, so a name has one vocabulary
entry whatever surrounds it. Next to Chinese and Japanese characters the default is reversed: words
touch unless a `GAP` mark says that there is a space.
"""

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.conventions import CLOSE_QUOTE, GAP, GLUE, OPEN_QUOTE, UNKNOWN
from tfrecords_tools.text.marks import SEPARATOR

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # Scripts where each character is a word.
SPACED_LETTER = rf"[^\PL{UNSPACED}]"  # A letter of a script that puts spaces between its words.
# Matches a character of those scripts, or their full-width punctuation.
WIDE = rf"[{UNSPACED}\x{{3001}}-\x{{303F}}\x{{30FC}}\x{{FF01}}-\x{{FF60}}]"
SPACING_MARK = f"[{GLUE}{GAP}]"
DOUBLE_QUOTES = '"“”„«»'

# Rules that add `GAP` marks. They apply to a whole text, before it is cut at its spaces.
MARK_GAPS = (
    (rf"[ {GLUE}{GAP}]+", " "),
    ("^ | $", ""),
    (f"({WIDE}) ", rf"\1{GAP} "),
    (f"([^{GAP}]) ({WIDE})", rf"\1 {GAP}\2"),
    (f"{GAP}( {SEPARATOR}( |$))", r"\1"),
    (f"((^| ){SEPARATOR} ){GAP}", r"\1"),
)

_TOUCH = "\x02"  # A temporary mark between touching words, until one of them gets `GLUE`.
_QUOTE = f"[{DOUBLE_QUOTES}'‘‚]"
# Rules that add `GLUE` marks. They apply to a chunk of text that had no spaces, after splitting has
# put spaces between its words.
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

# Rules that turn the marks back into spacing. They apply to marked words joined with spaces.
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
    """Returns words as a treebank spells them: without spacing marks, and with its quotes."""
    return rewrite(words, _PLAIN)
