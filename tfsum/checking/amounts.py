"""Finds numbers and amounts, and spells them so that two which mean the same are equal."""

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.matching import Matches, find_all
from tfsum.checking import english

# Each currency is its sign and a pattern of its names, which are compared as that sign.
_CURRENCIES = (("$", "dollars?"), ("€", "euros?"), ("£", "pounds?"), ("₹", r"rupees?|rs\.?|inr"))
# Each scale is its letter and a pattern of its names in English, French and German.
_SCALES = (
    ("m", "million(?:s|en)?|mln|mio|mn|m"),
    ("b", "billion|milliard(?:s|en?)?|mrd|bln|bn"),
    ("t", "trillion|tn"),
    ("c", "crores?|cr"),
    ("l", "lakhs?"),
)
_FRENCH = (
    "deux,trois,quatre,cinq,six,sept,huit,neuf,dix,onze,douze,treize,quatorze,quinze,seize,"
    "dix sept,dix huit,dix neuf,vingt"
)
_GERMAN = "zwei,drei,vier,fünf,sechs,sieben,acht,neun,zehn,elf,zwölf"
_NUMBER_WORDS = {
    **{word: n for words in (_FRENCH, _GERMAN) for n, word in enumerate(words.split(","), 2)},
    **english.NUMBER_WORDS,
}
_FOREIGN_WORDS = "|".join(word for word in _NUMBER_WORDS if word not in english.NUMBER_WORDS)
# Each round number is true of the amounts that match its pattern. Years are no thousands.
_ROUND_NUMBERS = {
    "dozens": r"\D?[2-9]\d",
    "hundreds": r"\D?\d{3}",
    "thousands": r"\D?(?:(?:1[0-8]|2[1-9]|[3-9]\d)\d\d|\d{5,6}|[\d.]+l)",
    "millions": r"\D?(?:[\d.]+[mc]|\d{7,9})",
    "billions": r"\D?[\d.]+b",
}

_JOINT = "\u00a0"  # It marks a space inside an amount. A cleaned text has only plain spaces.
_NUMBER_WORD = "|".join(sorted(_NUMBER_WORDS, key=len, reverse=True))
_SCALE = "|".join(names for _, names in _SCALES)
_CURRENCY = "|".join(names for _, names in _CURRENCIES)
_PERCENT = r" ?%|[ -](?:per ?cent|pour ?cent|prozent|pct)\pL*"
AMOUNT = (
    rf"(?i)−?(?:\p{{Sc}} ?|\b(?:rs\.?|inr) ?)?"
    rf"(?:\p{{Nd}}+(?:[.,{_JOINT}]\p{{Nd}}+)*|\b(?:{_NUMBER_WORD.replace(' ', '[ -]')})\b)"
    rf"(?:[ -]?(?:{_SCALE})\b|[千万萬亿億兆]+)?"
    rf"(?:{_PERCENT}|{_JOINT}\p{{Sc}}|[ -](?:de |d['’])?(?:{_CURRENCY})\b)?"
    rf"|\p{{Sc}}|\b(?:{'|'.join(_ROUND_NUMBERS)})\b"
)
_MINUS = (r"(^|[ (])-(\p{Sc}?\pN)", r"\1−\2")
# Outside English, spaces group the digits, and a currency's sign follows its number.
_FOREIGN_SPACES = (
    *[(r"(\pN) (\pN{3})\b", rf"\1{_JOINT}\2")] * 2,
    (rf"(?i)(\pN(?: ?(?:{_SCALE}))?) ?(?:de )?(\p{{Sc}})(\PN|$)", rf"\1{_JOINT}\2\3"),
)
# These rewrites turn a lower-case amount into its currency's sign, its number and its scale.
_SAME_AMOUNT = (
    *(
        (rf"^(.*?)\b(?:de |d['’])?(?:{names})(\PL.*|$)", rf"{sign}\1\2")
        for sign, names in _CURRENCIES
    ),
    (rf"^(.*){_JOINT}(\p{{Sc}})", r"\2\1"),
    (_PERCENT, " %"),
    *((rf"([ \-\pN])(?:{names})\b", rf"\1 {letter}") for letter, names in _SCALES),
    (rf"[,{_JOINT}](\pN\pN)", r"\1"),
    (",", "."),
    (r"\.0+\b", ""),
    ("-", " "),
)


def written_amounts(text: tf.Tensor, is_english: tf.Tensor) -> Matches:
    """Returns the amounts in cleaned texts [B], as they are written."""
    text = rewrite(tf.where(is_english, text, rewrite(text, _FOREIGN_SPACES)), [_MINUS])
    found = find_all(text, AMOUNT)
    is_other_word = found.lowered().match(_FOREIGN_WORDS) & tf.gather(is_english, found.rows)
    return found.where(~is_other_word)


def stated_amounts(sources: tf.Tensor, is_english: tf.Tensor) -> Matches:
    """Returns the amounts that summaries of cleaned sources [B] may state, in normal spelling.

    A summary may leave out a minus or a per cent sign, and may say "thousands" for 3,000.
    """
    exact = normalized(written_amounts(sources, is_english))
    looser = [exact.rewritten([(signs, "")]) for signs in ("−", "%", "[−%]")]
    rounded = exact.rewritten((f"^{pattern}$", word) for word, pattern in _ROUND_NUMBERS.items())
    return Matches.together([exact, *looser, rounded])


def normalized(amounts: Matches) -> Matches:
    """Spells amounts so that `$2m`, `$2.0 million` and `two million dollars` are equal."""
    text = rewrite(amounts.lowered().values, _SAME_AMOUNT)
    around = rf"^(.*?)\b({_NUMBER_WORD})\b(.*)$"
    before, word, after = (rewrite(text, [(around, rf"\{part}")]) for part in (1, 2, 3))
    is_word = word[:, None] == list(_NUMBER_WORDS)
    digits = tf.gather(list(map(str, _NUMBER_WORDS.values())), tf.argmax(is_word, axis=1))
    has_word = tf.strings.regex_full_match(text, around)
    return amounts.with_values(
        rewrite(tf.where(has_word, before + digits + after, text), [(" ", "")])
    )
