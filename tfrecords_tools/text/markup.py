"""Removes the HTML that scrapers and feeds leave in a text.

The patterns are valid in both Python and RE2, so that TensorFlow graphs can use them too.
"""

import html
import html.entities
import re

from tfrecords_tools.text.marks import LINE_BREAK

_INLINE = "a|abbr|b|big|cite|code|em|font|i|mark|q|small|span|strong|sub|sup|time|u|wbr"
_BLOCK = (
    "article|aside|blockquote|body|br|caption|center|dd|div|dl|dt|figcaption|figure|footer|h[1-6]|"
    "head|header|hr|html|li|main|nav|ol|p|pre|section|table|tbody|td|tfoot|th|thead|title|tr|ul"
)
# These elements count as tags only with an attribute, since a text may ask for an `<input>`.
_OTHER = (
    "area|audio|base|button|canvas|col|embed|form|iframe|img|input|ins|label|link|meta|object|"
    "option|param|script|select|source|style|textarea|track|video"
)
_WITHOUT_VALUE = (
    "allowfullscreen|alt|amp|async|autofocus|autoplay|border|checked|class|compact|controls|"
    "crossorigin|defer|disabled|download|hidden|itemscope|loop|multiple|muted|noshade|novalidate|"
    "nowrap|open|playsinline|readonly|required|reversed|seamless|selected|style|title"
)
# `\s` and `\w` would match more in Python than in RE2. A line break may have become `<s>`.
_SPACE = rf"(?:[ \t\n\r\f{LINE_BREAK}]|<s>)"
_NAME = "[a-z][a-z0-9_:-]*"
_KEY = rf"{_SPACE}+[a-z_:@][a-z0-9_:.-]*{_SPACE}*={_SPACE}*"
_QUOTED = rf"""{_KEY}(?:"[^"]*"|'[^']*')"""
_UNQUOTED = rf"""{_KEY}[^ \t\n\r\f"'<>][^ \t\n\r\f<>]*"""
_PLAIN = rf"{_UNQUOTED}|{_SPACE}+(?:{_WITHOUT_VALUE}|[a-z]+-[a-z0-9-]+)"
_END = rf"{_SPACE}*/?>"
# The rest of a known element's tag. If its first attribute opens a quote, it may be malformed.
_ATTRIBUTES = rf"""(?:(?:{_QUOTED}|{_PLAIN})+{_END}|{_KEY}\\?["'“”][^<>]*>)"""
_KNOWN_ELEMENT = rf"<(?:{_BLOCK}){_END}|<(?:{_BLOCK}|{_OTHER}){_ATTRIBUTES}"
_UNKNOWN_ELEMENT = rf"<{_NAME}(?:{_PLAIN})*{_QUOTED}(?:{_QUOTED}|{_PLAIN})*{_END}"

# (pattern, replacement) pairs. A tag closes an element, or has one of HTML's usual names or a
# quoted value, and only attributes after its name. So `<unk>` and `a<b and c = 5 or d>e` are text.
TAGS = (
    (r"(?is)<!--.*?-->|<script\b.*?</script>|<style\b.*?</style>|<!doctype[^<>]*>", " "),
    (rf"(?i)</?(?:{_INLINE})(?:{_END}|{_ATTRIBUTES})", ""),
    (rf"(?i){_KNOWN_ELEMENT}|{_UNKNOWN_ELEMENT}|</{_NAME}>", " "),
)
BLOCK_TAG = rf"(?i)</?(?:{_BLOCK})(?:{_END}|{_ATTRIBUTES})"  # One that ends a line.
# A text is HTML if it has one of these signs. Prose that talks about a tag, as in "a <select> in a
# <table>", sets it off as it would a word.
SIGN_OF_HTML = "(?is)" + "|".join(
    [
        rf"""[^ \t\n("'“‘`/]<(?:/{_NAME}|br ?/?)>""",  # A closing tag that touches the text before,
        rf"<{_NAME}(?:{_SPACE}[^<>=]*=[^<>]*| ?/)?>(?:<|[a-rt-z0-9]|s[a-z])",  # or a tag, the next.
        rf"</{_NAME}>{_SPACE}+<|[.!?>]{_SPACE}+<br ?/?>",
        rf"^{_SPACE}*<(?:.*</{_NAME}|br ?/?)>{_SPACE}*$",
        r"""<!doctype|<!--.*?--><|<[a-z][^<>]*(?:href|src)=["']?(?:http|/)""",
    ]
)
REFERENCE = r"&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"


def without_tags(text: str, in_prose: bool = False) -> str:
    """Drops the tags of a text that is HTML, or with `in_prose` those of any text."""
    if "<" in text and (in_prose or re.search(SIGN_OF_HTML, text)):
        for pattern, replacement in TAGS:
            text = re.sub(pattern, replacement, text)
    return text


def without_markup(text: str, in_prose: bool = False) -> str:
    """Drops tags and decodes character references, as `HtmlReader` does inside a graph."""
    return re.sub(REFERENCE, _character, without_tags(text, in_prose))


def _character(found: re.Match[str]) -> str:
    """Decodes one character reference, and leaves an unknown name as it is.

    `html.unescape` alone would decode a known prefix, such as the `&not` of `&notes;`.
    """
    reference = found[0]
    is_known = reference[1] == "#" or reference[1:] in html.entities.html5
    return html.unescape(reference) if is_known else reference
