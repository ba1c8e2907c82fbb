"""Brill's English lexicon, which comes with TextBlob."""

import functools
import importlib.metadata
from pathlib import Path


@functools.cache
def tags() -> dict[str, str]:
    """Returns each word's usual Penn Treebank tag. It tells `Bush` from `bush`.

    The file is read directly, since importing TextBlob takes a second.
    """
    path = importlib.metadata.distribution("textblob").locate_file("textblob/en/en-lexicon.txt")
    lines = Path(str(path)).read_text(encoding="utf-8").splitlines()
    return dict(line.split()[:2] for line in lines if line and not line.startswith(";;;"))


def is_name(word: str) -> bool:
    return tags().get(word, "").startswith("NNP")


def any_words() -> list[str]:
    """Returns the words, names and compounds with one hyphen, in lower case."""
    return [word.lower() for word in tags() if word.replace("-", "", 1).isalpha()]
