"""Splits text into the words that ROUGE matches, as the Perl script does or in any alphabet."""

import functools
import re
import unicodedata
from collections.abc import Iterable

import regex

from tfrecords_tools.text.marks import without_marks
from tfsum.evaluation.stems import Stemmer

# In scripts that are written without spaces, each character is a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[[{_UNSPACED}]&&[\pL\pN]]\pM*|[[\pL\pM\pN]--[{_UNSPACED}]]+")
_ACCENTED_SHARE = 0.1
_UNKNOWN = re.compile(r"(?i:<unk>|\[unk\])|\bUNK\b")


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
        self.name = name
        self._stemmed = functools.lru_cache(2**16)(Stemmer())

    def tokenize(self, text: str) -> list[str]:
        text = without_marks(text)
        if self.name == "ascii":
            words = re.findall("[A-Za-z0-9]+", text)
        else:
            words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
        return [self._stemmed(word.lower()) if word.isascii() else word for word in words]
