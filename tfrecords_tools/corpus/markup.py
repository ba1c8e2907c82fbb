"""Removes the HTML that scrapers and feeds leave in a text.

The patterns are valid in both Python and RE2, so that TensorFlow graphs can use them too.
"""

import html
import html.entities
import re

_INLINE = "a|abbr|b|big|cite|code|em|font|i|mark|q|small|span|strong|sub|sup|time|u|wbr"
_BLOCK = (
    "article|aside|blockquote|body|br|caption|center|dd|div|dl|dt|figcaption|figure|footer|h[1-6]|"
    "head|header|hr|html|li|main|nav|ol|p|pre|section|table|tbody|td|tfoot|th|thead|title|tr|ul"
)
_ATTRIBUTES = r"(?:\s+[\w:-]+)+\s*=[^<>]*"

# (pattern, replacement) pairs. Something counts as a tag if it has one of HTML's usual names, has
# an attribute with a value, or closes an element. So `<unk>`, `<Esc>` and `a<b and c>d` are text.
TAGS = (
    (r"(?is)<!--.*?-->|<script\b.*?</script>|<style\b.*?</style>|<!doctype[^<>]*>", " "),
    (rf"(?i)</?(?:{_INLINE})(?:{_ATTRIBUTES})?\s*/?>", ""),
    (rf"(?i)<(?:{_BLOCK})\s*/?>|<[a-z][\w:-]*{_ATTRIBUTES}>|</[a-z][\w:-]*>", " "),
)
REFERENCE = r"&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"


def without_tags(text: str) -> str:
    for pattern, replacement in TAGS if "<" in text else ():
        text = re.sub(pattern, replacement, text)
    return text


def without_markup(text: str) -> str:
    """Drops tags and decodes character references, as `HtmlReader` does inside a graph."""
    return re.sub(REFERENCE, _character, without_tags(text))


def _character(found: re.Match[str]) -> str:
    """Decodes one character reference, and leaves an unknown name as it is.

    `html.unescape` alone would decode a known prefix, such as the `&not` of `&notes;`.
    """
    reference = found[0]
    is_known = reference[1] == "#" or reference[1:] in html.entities.html5
    return html.unescape(reference) if is_known else reference
