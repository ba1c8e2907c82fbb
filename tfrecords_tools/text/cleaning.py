"""Cleans a text of HTML, invisible characters and escapes before it is split into words."""

import html.entities
import re
from collections.abc import Iterable

import tensorflow as tf
import tensorflow_text as tf_text

from tfrecords_tools.text.conventions import BRACKETS, ESCAPES, JOINER
from tfrecords_tools.text.lookup import index_table
from tfrecords_tools.text.markup import BLOCK_TAG, REFERENCE, SIGN_OF_HTML, TAGS

INVISIBLE_RULES = (
    (r"[\x{AD}\x{200B}\x{200E}\x{200F}\x{2060}\x{FEFF}]", ""),
    (rf"[\pZ\p{{Cc}}{JOINER}]", " "),
)
ESCAPE_RULES = (
    *((f"(?i){name}", plain) for plain, name in BRACKETS.items()),
    *((re.escape(escaped), plain) for plain, escaped in ESCAPES.items()),
)

_BOUNDARY = "\x03"
# HTML reads the codes from 128 to 159 as Windows-1252, so that `&#146;` is an apostrophe.
_WINDOWS_CODES = [ord(html.unescape(f"&#{code};")) for code in range(128, 160)]


def rewrite(text: tf.Tensor, rules: Iterable[tuple[str, str]]) -> tf.Tensor:
    """Applies each (RE2 pattern, replacement) in turn."""
    for pattern, replacement in rules:
        text = tf.strings.regex_replace(text, pattern, replacement)
    return text


def any_of(texts: Iterable[str]) -> str:
    """Returns an RE2 pattern that matches any of the texts, and prefers the longest."""
    longest_first = sorted(texts, key=len, reverse=True)
    return "|".join("".join(rf"\x{{{ord(x):X}}}" for x in text) for text in longest_first)


def composed(text: tf.Tensor) -> tf.Tensor:
    """Returns the text as valid UTF-8 in Unicode normal form C."""
    return tf_text.normalize_utf8(_valid(text), "NFC")


def legible(text: tf.Tensor) -> tf.Tensor:
    """Returns the text as valid NFC UTF-8, without invisible characters or escapes like `-lrb-`."""
    return rewrite(composed(text), (*INVISIBLE_RULES, *ESCAPE_RULES))


def _valid(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", "replace")


class HtmlReader(tf.Module):
    """Removes the tags of the texts [B] that are HTML, and decodes character references in all."""

    def __init__(self) -> None:
        super().__init__()
        named = {f"&{name}": text for name, text in html.entities.html5.items() if name[-1] == ";"}
        self.names = index_table(list(named), first=1, default=0)
        self._characters = tf.constant(["", *named.values()])

    def __call__(self, text: tf.Tensor, between_blocks: str = "") -> tf.Tensor:
        """Returns the texts, with `between_blocks` wherever a paragraph or an item ended."""
        is_plain = tf.strings.regex_full_match(text, "[^&<]*")
        marked = _valid(tf.where(is_plain, "", text))
        is_html = rewrite(marked, [(SIGN_OF_HTML, "")]) != marked
        blocks = [(BLOCK_TAG, rf"{between_blocks}\0")] if between_blocks else []
        marked = tf.where(is_html, rewrite(marked, [*blocks, *TAGS]), marked)
        apart = [(_BOUNDARY, " "), (REFERENCE, rf"{_BOUNDARY}\0{_BOUNDARY}")]
        parts = tf.strings.split(rewrite(marked, apart), _BOUNDARY)
        read = tf.strings.reduce_join(parts.with_values(self._read(parts.values)), axis=1)
        return tf.where(is_plain, text, read)

    def _read(self, parts: tf.Tensor) -> tf.Tensor:
        name = self.names.lookup(parts)
        is_code = tf.strings.regex_full_match(parts, REFERENCE)
        is_code &= tf.strings.substr(parts, 0, 2) == "&#"
        digits = rewrite(tf.where(is_code, parts, "32"), [("[&#;]", ""), ("^[xX]", "0x")])
        # The digits are parsed as a float, because the float parser accepts hexadecimal.
        code = tf.cast(tf.strings.to_number(digits, tf.float64), tf.int32)
        windows = tf.gather(_WINDOWS_CODES, tf.clip_by_value(code, 128, 159) - 128)
        code = tf.where((code >= 128) & (code < 160), windows, code)
        coded = tf.strings.unicode_encode(code[:, None], "UTF-8")
        return tf.where(
            is_code, coded, tf.where(name > 0, tf.gather(self._characters, name), parts)
        )
