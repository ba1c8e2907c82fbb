"""Any two spellings of one amount agree, and no two amounts do."""

import random
from decimal import Decimal

import pytest
import tensorflow as tf

from tfsum import api
from tfsum.checking.amounts import amounts_in

ENGLISH = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen",
    "twenty thirty forty fifty sixty seventy eighty ninety",
)
FRENCH = (
    "zéro un deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize "
    "dix-sept dix-huit dix-neuf",
    "vingt trente quarante cinquante soixante soixante quatre-vingt quatre-vingt",
)
GERMAN = (
    "null ein zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn fünfzehn "
    "sechzehn siebzehn achtzehn neunzehn",
    "zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig",
)


def english(n):
    ones, tens = map(str.split, ENGLISH)
    for size, name in (
        (10**9, "billion"),
        (10**6, "million"),
        (1000, "thousand"),
        (100, "hundred"),
    ):
        if n >= size:
            rest = f" {'and ' * (n % size < 100)}{english(n % size)}" if n % size else ""
            return f"{english(n // size)} {name}{rest}"
    return ones[n] if n < 20 else tens[n // 10 - 2] + f"-{ones[n % 10]}" * bool(n % 10)


def french(n):
    ones, tens = map(str.split, FRENCH)
    for size, name in ((10**9, "milliard"), (10**6, "million"), (1000, "mille"), (100, "cent")):
        if n >= size:
            count, rest = divmod(n, size)
            is_plural = count > 1 and (size > 1000 or (size == 100 and not rest))
            head = "" if count == 1 and size <= 1000 else french(count) + " "
            return f"{head}{name}{'s' * is_plural}" + (f" {french(rest)}" if rest else "")
    if n < 20:
        return ones[n]
    rest = n % 20 if n >= 60 else n % 10
    joint = " et " if rest in (1, 11) and n < 80 else "-"
    return tens[n // 10 - 2] + (joint + ones[rest] if rest else "s" * (n == 80))


def german(n):
    ones, tens = map(str.split, GERMAN)
    for size, one, many in ((10**9, "Milliarde", "Milliarden"), (10**6, "Million", "Millionen")):
        if n >= size:
            head = f"eine {one}" if n // size == 1 else f"{german(n // size)} {many}"
            return head + (f" {german(n % size)}" if n % size else "")
    for size, name in ((1000, "tausend"), (100, "hundert")):
        if n >= size:
            return german(n // size) + name + (german(n % size) if n % size else "")
    return ones[n] if n < 20 else f"{ones[n % 10]}und" * bool(n % 10) + tens[n // 10 - 2]


# The words, the mark between groups, the decimal mark, some scales, and how units are written.
LANGUAGES = {
    "en": (english, ",", ".", {"k": 3, "m": 6, " million": 6, "bn": 9, "B": 9, " lakh": 5}),
    "fr": (french, " ", ",", {" mille": 3, " millions": 6, " M": 6, " milliards": 9}),
    "de": (german, ".", ",", {" Tausend": 3, " Mio": 6, " Millionen": 6, " Billionen": 12}),
}
UNITS = {
    "en": {"%": ("{}%", "{} per cent"), "€": ("€{}", "{} euros"), "$": ("${}", "{} dollars")},
    "fr": {"%": ("{} %", "{} pour cent"), "€": ("{} €", "{} euros"), "$": ("{} $", "{} dollars")},
    "de": {"%": ("{} %", "{} Prozent"), "€": ("{} €", "{} Euro"), "$": ("{} $", "{} Dollar")},
}


def spellings(language, value, unit, sign):
    in_words, group, point, scales = LANGUAGES[language]

    def digits(number, form=",f"):
        return format(number.normalize(), form).translate({ord(","): group, ord("."): point})

    numbers = [digits(value), digits(value, "f"), digits(value, ",.4f")]
    numbers += [digits(value.scaleb(-p)) + name for name, p in scales.items() if value >= 10**p]
    if language == "en" and value < 1:
        numbers.append(digits(value)[1:])
    forms = UNITS[language].get(unit, ["{}"])
    found = [sign + form.format(number) for number in numbers for form in forms]
    if value == int(value) and not sign:
        found.append(forms[-1].format(in_words(int(value))))
    return found


@pytest.mark.parametrize("language", LANGUAGES)
def test_two_spellings_have_one_key_exactly_if_they_have_one_value(language):
    rng = random.Random(0)
    values = [Decimal(n) for n in range(1, 130)]
    values += [Decimal(rng.randrange(1, 1000)).scaleb(rng.randint(-3, 9)) for _ in range(300)]
    values += [Decimal(rng.randrange(1, 10 ** rng.randint(3, 11))) for _ in range(200)]
    amounts = {
        (v, rng.choice(["", "", "%", "€", "$"]), rng.choice(["", "", "-"])) for v in values * 2
    }
    cases = [(each, text) for each in sorted(amounts) for text in spellings(language, *each)]
    texts = tf.constant([f"Xy {text} xy." for _, text in cases])
    keys = amounts_in(texts, tf.fill([len(cases)], language == "en")).keys.joined("|").numpy()
    key_of, amount_of = {}, {}
    for (amount, text), key in zip(cases, keys, strict=True):
        assert key and b"|" not in key, text
        assert key_of.setdefault(amount, key) == key, text
        assert amount_of.setdefault(key, amount) == amount, text


ENGLISH_STORY = "The agency said on Monday that the figure for the year was {}, as it had expected."
FRENCH_STORY = (
    "La mairie a annoncé dans un communiqué récent que le chiffre est de {} pour la ville."
)
GERMAN_STORY = "Der Rat hat mitgeteilt, dass die Zahl für das Jahr bei {} liegt und nicht steigt."


@pytest.mark.parametrize(
    ("story", "stated", "written", "agree"),
    [
        (ENGLISH_STORY, ".25%", "25%", False),
        (ENGLISH_STORY, "£70k", "£70", False),
        (ENGLISH_STORY, "forty-two", "two", False),
        (ENGLISH_STORY, "a million", "a billion", False),
        (ENGLISH_STORY, "half a million", "1m", False),
        (ENGLISH_STORY, "half a million", "500,000", True),
        (ENGLISH_STORY, "between two hundred and three hundred", "300", True),
        (ENGLISH_STORY, "two three-year terms", "5", False),
        (ENGLISH_STORY, "Rs 2 lakh crore", "₹2 trillion", True),
        (ENGLISH_STORY, "12345678901234567891", "12345678901234567892", False),
        (ENGLISH_STORY, "version 1.2.3", "1.2", False),
        (ENGLISH_STORY, "50 cents", "5,000", False),
        (ENGLISH_STORY, "due on 2031-09-07", "due 7 September", True),
        (ENGLISH_STORY, "2,019", "thousands", True),
        (ENGLISH_STORY, "2019", "thousands", False),
        (FRENCH_STORY, "3,25 %", "325 %", False),
        (FRENCH_STORY, "trois", "100", False),
        (FRENCH_STORY, "1 200 000 euros", "1,2 M€", True),
        (GERMAN_STORY, "3.000 Euro", "3 Euro", False),
        (GERMAN_STORY, "3.000 Euro", "dreitausend Euro", True),
        ("市政府今年拨款{}元修桥。", "1,500", "1500", True),
        ("市政府今年拨款{}元修桥。", "1亿2000万", "1.2亿", True),
    ],
)
def test_a_summary_is_warned_of_exactly_if_its_number_differs(story, stated, written, agree):
    (found,) = api.check([story.format(written)], [story.format(stated)], judge="none")
    departures = [each for each in found.warnings if not each.startswith("not checked")]
    assert [each.split(":")[0] for each in departures] == ([] if agree else ["number"])


def test_any_run_of_digits_and_scales_is_read():
    texts = [
        "9" * 5000,
        "1" + "0" * 5000,
        "one " + "million " * 5000,
        "1千" * 5000,
        "٣٤ ۵",
        "1.2.3,4",
    ]
    assert not [w for x in api.check(texts, texts, judge="none") for w in x.warnings if "num" in w]
