"""Splits text into the words that ROUGE matches, as the Perl script does or in any alphabet.

Stemming follows ROUGE-1.5.5: an irregular form becomes its base, and any other gets Porter's rules.
The Perl script uses WordNet's list of irregular forms. This module lists the common ones, and has
rules for the rest.
"""

import functools
import re
import unicodedata
from collections.abc import Iterable

import regex

from tfrecords_tools.text.marks import without_marks

# In scripts that are written without spaces, each character is a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[[{UNSPACED}]&&[\pL\pN]]\pM*|[[\pL\pM\pN]--[{UNSPACED}]]+")
_ACCENTED_SHARE = 0.1
_UNKNOWN = re.compile(r"(?i:<unk>|\[unk\])|\bUNK\b")
# Each entry between commas is a base form followed by its irregular forms.
_IRREGULAR = """
    be been were, do does done, go goes gone went, arise arose arisen, awake awoke awoken,
    bear bore born borne, beat beaten, become became, begin began begun, bend bent, bind bound,
    bite bitten, bleed bled, blow blew blown, break broke broken, breed bred, bring brought,
    build built, burn burnt, buy bought, catch caught, choose chose chosen, cling clung, come came,
    creep crept, deal dealt, die died dying, draw drew drawn, dream dreamt, drink drank drunk,
    drive drove driven, eat eaten, fall fell fallen, feel felt, fight fought, find found, flee fled,
    fling flung, fly flew flown, forbid forbade forbidden, foresee foresaw foreseen,
    forget forgot forgotten, forgive forgave forgiven, free freed, freeze froze frozen, get gotten,
    give gave given, grind ground, grow grew grown, hang hung, hear heard, hide hidden, hold held,
    keep kept, kneel knelt, know knew known, lay laid, leap leapt, learn learnt, leave left leaves,
    lend lent, lie lain lying, lose lost, make made, mean meant, mislead misled,
    mistake mistook mistaken, overcome overcame, oversee oversaw overseen,
    overtake overtook overtaken, overthrow overthrew overthrown, pay paid, plead pled,
    prove proven, rebuild rebuilt, repay repaid, ride rode ridden, ring rang rung, rise rose risen,
    say said, see seen, seek sought, sell sold, send sent, shake shook shaken, shine shone,
    shoot shot, show shown, shrink shrank shrunk, sing sang sung, sink sank sunk, slay slew slain,
    sleep slept, slide slid, speak spoke spoken, speed sped, spend spent, spin spun,
    spring sprang sprung, stand stood, steal stole stolen, stick stuck, sting stung,
    strike struck, swear swore sworn, sweep swept, swim swam swum, swing swung, take took taken,
    teach taught, tear tore torn, tell told, think thought, throw threw thrown, tie tying,
    undergo underwent undergone, understand understood, undertake undertook undertaken,
    uphold upheld, wake woke woken, wear wore worn, weep wept, wind wound,
    withdraw withdrew withdrawn, withhold withheld, write wrote written, agree agreed,
    child children, foot feet, tooth teeth, mouse mice, goose geese, life lives, wife wives,
    knife knives, half halves, thief thieves, wolf wolves, shelf shelves, hero heroes,
    tomato tomatoes, potato potatoes, crisis crises, analysis analyses, medium media, datum data,
    criterion criteria, phenomenon phenomena, bacterium bacteria, index indices, bus buses,
    gas gases, good better best, bad worse worst, big bigger biggest, hot hotter hottest,
    far further farther
"""
_BASES = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}


def choose_tokenizer(references: Iterable[str], asked: str = "auto") -> str:
    """Returns the name of the tokenizer to use, choosing by the references if `asked` is `auto`.

    The choice is `ascii`, unless accents are common or a reference is mostly in another script.
    Accents are common if a tenth of the references have one. A single accented reference doesn't
    count, unless it is the only reference. The summaries never affect the choice.
    """
    if asked != "auto":
        return asked
    texts, accented = [text for text in references if text.strip()], 0
    for text in (without_marks(text) for text in texts if not text.isascii()):
        letters = [letter for letter in unicodedata.normalize("NFC", text) if letter.isalpha()]
        plain = sum(map(str.isascii, letters))
        if letters and 2 * plain <= len(letters):
            return "unicode"
        accented += plain < len(letters)
    is_common = accented >= max(_ACCENTED_SHARE * len(texts), min(2, len(texts)), 1)
    return "unicode" if is_common else "ascii"


def unknown_words(text: str) -> int:
    """Counts tokens such as `<unk>`. ROUGE reads each as `unk`, which can match a reference's."""
    return len(_UNKNOWN.findall(text))


class Tokenizer:
    """Splits a text into words for ROUGE, and stems the English ones.

    The `ascii` tokenizer reads runs of a-z and 0-9, and `unicode` reads the words of any script.
    """

    def __init__(self, name: str) -> None:
        from nltk.stem.porter import PorterStemmer  # NLTK takes a second to import.

        self.name = name
        self._porter = PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS)
        self._stemmed = functools.lru_cache(2**16)(self._stem)

    def tokenize(self, text: str) -> list[str]:
        text = without_marks(text)
        if self.name == "ascii":
            words = re.findall("[A-Za-z0-9]+", text)
        else:
            words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
        return [self._stemmed(word.lower()) if word.isascii() else word for word in words]

    def _stem(self, word: str) -> str:
        """Stems a lower-case English word."""
        if len(word) <= 3:
            return word
        if word in _BASES:
            return _BASES[word]
        if found := re.fullmatch(r"(..+)ied", word):
            return f"{found[1]}y"
        return self._porter.stem(word)
