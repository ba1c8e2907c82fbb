"""Taggers that teach the annotator. They tag given words and never split them again."""

import io
import socket
from collections.abc import Callable

from tfrecords_tools.base.errors import InputError, say

Tagger = Callable[[list[str]], list[str]]

_NLTK_PACKAGE = "averaged_perceptron_tagger_eng"
_DOWNLOAD_TIMEOUT = 15  # seconds


def load_teacher(name: str) -> tuple[str, Tagger]:
    """Returns the name and the tagger of `nltk` or `textblob`; `auto` tries them in that order."""
    if name != "textblob":
        try:
            return "nltk", _nltk_tagger()
        except LookupError as error:
            problem = f"NLTK's {_NLTK_PACKAGE} is not under NLTK_DATA and can't be downloaded"
            if name == "nltk":
                raise InputError(f"--teacher=nltk: {problem}") from error
            say(f"{problem}: using TextBlob's lexicon tagger, which has the same tag set.")
    from textblob.en import parser

    # For a few words the lexicon lists alternatives, as in "NN|JJ".
    return "textblob", lambda words: [tag.split("|")[0] for _, tag in parser.find_tags(words)]


def _nltk_tagger() -> Tagger:
    import nltk

    try:
        tagger = nltk.tag.PerceptronTagger()
    except LookupError:
        previous = socket.getdefaulttimeout()
        socket.setdefaulttimeout(_DOWNLOAD_TIMEOUT)  # NLTK's downloader takes no timeout.
        try:
            nltk.download(
                _NLTK_PACKAGE, quiet=True, raise_on_error=True, print_error_to=io.StringIO()
            )
        except (OSError, ValueError) as error:
            raise LookupError(_NLTK_PACKAGE) from error
        finally:
            socket.setdefaulttimeout(previous)
        tagger = nltk.tag.PerceptronTagger()
    return lambda words: [tag for _, tag in tagger.tag(words)]
