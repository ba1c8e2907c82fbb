"""The words that ROUGE matches: the Perl script's, or those of any script."""

import functools
import re
import unicodedata
from collections.abc import Iterable

import regex

from tfrecords_tools.corpus.marks import without_marks
from tfsum.evaluation.stems import Stemmer

# In scripts that are written without spaces, each character is a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[[{_UNSPACED}]&&[\pL\pN]]\pM*|[[\pL\pM\pN]--[{_UNSPACED}]]+")
_ACCENTED_SHARE = 0.1
_UNKNOWN = re.compile(r"(?i:<unk>|\[unk\])|\bUNK\b")


def choose_tokenizer(references: Iterable[str], asked: str = "auto") -> str:
    """`ascii`, unless accents are common, or a reference is mostly in another script.

    Accents are common if a tenth of the references have one. A single such reference is a stray,
    unless it is the only reference. Summaries have no say.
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
    """To ROUGE each is the word `unk`, which matches a reference's."""
    return len(_UNKNOWN.findall(text))


class Tokenizer:
    """`ascii` reads runs of a-z and 0-9, and `unicode` any script's. Both stem English."""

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
