"""Numbers in English, French and German: the patterns that find them, and their values."""

import tensorflow as tf

from tfrecords_tools.text.cleaning import any_of, rewrite
from tfrecords_tools.text.matching import find_all


def _counted(words: str, first: int, step: int = 1) -> dict[str, float]:
    """Numbers the words between spaces. `/` separates two that mean the same."""
    each = enumerate(words.split())
    return {word.replace("-", " "): first + n * step for n, w in each for word in w.split("/")}


def _powers(exponents: dict[int, str]) -> dict[str, float]:
    return {word: power for power, words in exponents.items() for word in words.split()}


_ENGLISH = {
    **_counted("zero one two three four five six seven eight nine ten eleven twelve thirteen", 0),
    **_counted("fourteen fifteen sixteen seventeen eighteen nineteen", 14),
    **_counted("first second third fourth fifth sixth seventh eighth ninth tenth", 1),
    **_counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10),
}
_FOREIGN = {
    **_counted("un/une deux trois quatre cinq six sept huit neuf dix onze douze treize", 1),
    **_counted("quatorze quinze seize dix-sept dix-huit dix-neuf", 14),
    **_counted("vingt trente quarante cinquante soixante septante", 20, 10),
    **_counted("quatre-vingt/quatre-vingts/huitante nonante", 80, 10),
    **_counted("ein/eine/eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf", 1),
    **_counted("dreizehn vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn", 13),
    **_counted("zwanzig dreißig/dreissig vierzig fünfzig sechzig siebzig achtzig neunzig", 20, 10),
}
_HALVES = {"half": 0.5, "demi": 0.5, "halbe": 0.5}
# Each scale has the power of ten by which it multiplies.
_HUNDREDS = _powers({2: "hundred"})
_SCALES = _powers(
    {3: "thousand", 5: "lakh", 6: "million", 7: "crore", 9: "billion", 12: "trillion"}
)
_FOREIGN_HUNDREDS = _powers({2: "cent hundert"})
_FOREIGN_SCALES = _powers({3: "mille tausend", 9: "milliard milliarde"})
_SHORT_SCALES = _powers({6: "m mn mln mio", 7: "cr", 9: "bn bln mrd md", 12: "tn trn"})
_LETTER_SCALES = _powers({3: "k", 9: "b"})  # These count only without a space before them.
_HAN_SCALES = _powers({3: "千", 4: "万 萬", 8: "亿 億", 12: "兆"})
_POWERS = _HUNDREDS | _SCALES | _FOREIGN_HUNDREDS | _FOREIGN_SCALES
_POWERS |= _SHORT_SCALES | _LETTER_SCALES | _HAN_SCALES
_VALUES = _ENGLISH | _FOREIGN | _HALVES
_PLURAL = "(?:s|en|n)?"
_TERM = rf"[0-9]*\.?[0-9]+|{any_of([*_VALUES, *_POWERS, 'und'])}"
_MOST_TERMS = 24  # No real number has more, and memory grows with their square.

# In a summary, these seldom state a quantity: "one of", "first time", "a second", "une école".
VAGUE = "one|first|second|une?|ein[es]?"
JOINT = "\u00a0"  # It marks a space inside an amount. A cleaned text has only plain spaces.
SCALE = rf"(?:{'|'.join(_SCALES | _FOREIGN_SCALES)}){_PLURAL}|{'|'.join(_SHORT_SCALES)}"
_DIGITS = rf"(?:\p{{Nd}}+(?:[.,{JOINT}]\p{{Nd}}+)*|\B\.[0-9]+)"
_IN_DIGITS = (
    rf"(?:{_DIGITS}[{''.join(_HAN_SCALES)}]+)+|"
    rf"{_DIGITS}(?:[{''.join(_LETTER_SCALES)}]\b|(?:[ -]?(?:{SCALE})\b)*)"
)


def _in_words(values: dict[str, float], scales: dict[str, float], gap: str) -> str:
    """Returns the pattern of a number in these words, which have `gap` between them."""

    def words(least: int, most: int) -> str:
        own = sorted((word for word in values if least <= values[word] <= most), key=len)
        return f"(?:{'|'.join(reversed(own)).replace(' ', '[ -]')})"

    unit, tens, to_19 = words(1, 9), words(20, 90), words(0, 19)
    joint = "[ -](?:et[ -])?"
    small = (
        rf"(?:(?:soixante|quatre[ -]vingt){joint}{to_19}|{tens}{joint}{unit}|{unit}und{tens}|"
        rf"{words(0, 90)})"
    )
    scale, half = f"(?:{any_of(scales)})", f"(?:{'|'.join(_HALVES)})(?: a)?"
    rest = rf"(?:{gap}(?:and |und)?{small})?"
    first = rf"(?:(?:{half}|{small}){gap}{scale}{_PLURAL}|{scale})"
    return rf"\b(?:{first}{rest}(?:{gap}{scale}{_PLURAL}{rest})*|{small})\b"


ENGLISH_NUMBER = f"{_IN_DIGITS}|{_in_words(_ENGLISH, _HUNDREDS | _SCALES, '[ -]')}"
ANY_NUMBER = (
    _IN_DIGITS
    + "|"
    + _in_words(
        _ENGLISH | _FOREIGN, _HUNDREDS | _SCALES | _FOREIGN_HUNDREDS | _FOREIGN_SCALES, "[ -]?"
    )
)


def values_of(numbers: tf.Tensor) -> tf.Tensor:
    """Returns the float64 values of lower-case numbers [W], whose digits have no separator but `.`.

    A scale multiplies all terms back to the last scale that is as large, as in "two hundred
    thousand three hundred". If there is no such term, as in "mille cent", it counts for itself.
    """
    terms = find_all(rewrite(numbers, [("-", " ")]), _TERM)
    terms = terms.where(terms.values != "und")  # It is found only so that `un` isn't.
    shape = [
        terms.size,
        tf.cast(tf.clip_by_value(tf.reduce_max(terms.count()), 1, _MOST_TERMS), tf.int64),
    ]
    is_digits = terms.match(r"[0-9.]+")
    digits = tf.strings.to_number(tf.where(is_digits, terms.values, "0"), tf.float64)
    value, power = (
        terms.ragged().with_values(each).to_tensor(shape=tf.stack(shape))
        for each in (digits + _looked_up(terms.values, _VALUES), _looked_up(terms.values, _POWERS))
    )
    place = tf.range(tf.shape(power)[1])
    is_before = place[:, None] < place  # In [W, i, j], i is a term, and j a scale after it.
    is_as_large = is_before & (power[:, :, None] >= power[:, None, :])
    start = tf.reduce_max(tf.where(is_as_large, place[:, None] + 1, 0), axis=1)
    applies = (start[:, None, :] <= place[:, None]) & (place[:, None] <= place)
    exponent = tf.reduce_sum(tf.where(applies, power[:, None, :], 0), axis=2)
    value += tf.cast((power > 0) & (start == place), tf.float64)
    return tf.reduce_sum(value * 10**exponent, axis=1)


def _looked_up(terms: tf.Tensor, table: dict[str, float]) -> tf.Tensor:
    entries = tf.constant(list(table.values()), tf.float64)
    return tf.reduce_sum(tf.where(terms[:, None] == list(table), entries, 0), axis=1)
