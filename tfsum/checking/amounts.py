"""Finds amounts, and gives two the same key if their sign, currency, value and per cent agree."""

from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.matching import Matches, find_all
from tfsum.checking.numerals import ANY_NUMBER, ENGLISH_NUMBER, JOINT, SCALE, values_of

# Each currency is its sign and a pattern of its names, which are compared as that sign.
_CURRENCIES = (("$", "dollars?"), ("€", "euros?"), ("£", "pounds?"), ("₹", r"rupees?|rs\.?|inr"))
_CURRENCY = "|".join(names for _, names in _CURRENCIES)
_PERCENT = r" ?%|[ -](?:per ?cent|pour ?cent|prozent|pct)\pL*"
# Each round number is true of the values from the first up to the second.
_ROUND_NUMBERS = {
    "dozens": (20, 100),
    "hundreds": (100, 1e3),
    "thousands": (1e3, 1e6),
    "millions": (1e6, 1e9),
    "billions": (1e9, 1e12),
}
_YEAR = r"(?:19|20)\d\d"
# RE2 sees a word's start after any letter but ASCII's, and would find `cent` in `récent`.
_REST_OF_A_WORD = r"[^\PLa-z][a-z]+"
_ENGLISH_AMOUNT, AMOUNT = (
    rf"(?i)\b(?:{'|'.join(_ROUND_NUMBERS)})\b|"
    rf"−?(?:\p{{Sc}} ?|\b(?:rs\.?|inr) ?)?(?:{number})"
    rf"(?:{_PERCENT}|{JOINT}\p{{Sc}}|[ -](?:de |d['’])?(?:{_CURRENCY})\b)?|\p{{Sc}}"
    for number in (ENGLISH_NUMBER, ANY_NUMBER)
)
_MARKING = (
    (r"(^|[ (])-(\p{Sc}?\.?\pN)", r"\1−\2"),
    (r"(?i)(\bbetween (?:[a-z-]+ ){1,4})(and )", r"\1 \2"),  # That "and" joins no number's parts.
)
# Outside English, spaces group the digits, and a currency's sign follows its number.
_FOREIGN_SPACES = (
    *[(r"(\pN) (\pN{3})\b", rf"\1{JOINT}\2")] * 2,
    (rf"(?i)(\pN(?:k| ?(?:{SCALE}))?) ?(?:de )?(\p{{Sc}})(\PN|$)", rf"\1{JOINT}\2\3"),
)
# These rewrites put a lower-case amount's currency before its number, as a sign.
_WITH_SIGNS = (
    (_PERCENT, "%"),
    *(
        (rf"^(−?)(.*?)\b(?:de |d['’])?(?:{names})(\PL.*|$)", rf"\1{sign}\2\3")
        for sign, names in _CURRENCIES
    ),
    (rf"^(−?)(.*){JOINT}(\p{{Sc}})", r"\1\3\2"),
)
# French and German swap the comma and the full stop, and their billion is a million millions.
_FROM_CONTINENTAL = (
    (r"(^|[^0-9])(0?)\.", r"\1\2,"),
    (r"\.([0-9]{3})\b", r"\1"),
    (r"^([^,]*),([^,]*)$", r"\1.\2"),
    ("billion", "trillion"),
)
_GROUPS = (rf"[,{JOINT}](\pN\pN)", r"\1")
# These have no value that float64 tells from all others, and are compared as they are written.
_NO_VALUE = (
    rf"\p{{Sc}}|{'|'.join(_ROUND_NUMBERS)}|.*(?:,|\..*\.|[1-9][0-9.]{{13,}}[1-9]|[^\P{{Nd}}0-9]).*"
)


class Amounts(NamedTuple):
    """The amounts in some texts: as they are written, as keys, and as values or else NaN."""

    written: Matches
    keys: Matches
    values: tf.Tensor


def amounts_in(text: tf.Tensor, is_english: tf.Tensor) -> Amounts:
    """Finds the amounts in cleaned texts [B]. `$2m` and `two million dollars` get one key."""
    text = rewrite(text, _MARKING)
    foreign = rewrite(tf.where(is_english, "", text), _FOREIGN_SPACES)
    sides = (tf.where(is_english, text, ""), _ENGLISH_AMOUNT), (foreign, AMOUNT)
    written = Matches.together([find_all(x, f"{each}|{_REST_OF_A_WORD}") for x, each in sides])
    written = written.where(~written.match(f"(?i){_REST_OF_A_WORD}"))

    plain = rewrite(written.lowered().values, _WITH_SIGNS)
    is_continental = ~is_english & ~tf.strings.regex_full_match(foreign, r".*\p{Lo}.*")
    is_continental = tf.gather(is_continental, written.rows)
    plain = rewrite(tf.where(is_continental, rewrite(plain, _FROM_CONTINENTAL), plain), [_GROUPS])
    has_value = ~tf.strings.regex_full_match(plain, _NO_VALUE)
    values = values_of(tf.where(has_value, plain, ""))
    key = rewrite(plain, [(r"[^−%\p{Sc}]", "")]) + tf.strings.as_string(values, 13, scientific=True)
    keys = written.with_values(tf.where(has_value, key, plain))
    return Amounts(written, keys, tf.where(has_value, values, float("nan")))


def stated_amounts(sources: tf.Tensor, is_english: tf.Tensor) -> Matches:
    """Returns the keys of the amounts that summaries of cleaned sources [B] may state.

    A summary may leave out a minus or a per cent sign, and may say "thousands" for 3,000.
    """
    written, keys, values = amounts_in(sources, is_english)
    looser = [keys.rewritten([(signs, "")]) for signs in ("−", "%", "[−%]")]
    is_count = ~keys.match(".*[−%].*") & ~written.match(_YEAR)
    word = tf.zeros_like(keys.values)
    for name, (least, limit) in _ROUND_NUMBERS.items():
        word = tf.where(is_count & (least <= values) & (values < limit), name, word)
    return Matches.together([keys, *looser, keys.with_values(word)])
