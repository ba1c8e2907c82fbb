"""Loads the third-party taggers and parsers ("teachers") that label the annotator's training text.

A teacher takes texts that are already split into words, and never splits them again.
"""

import io
import socket
from collections.abc import Callable, Iterable

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.corpus.parses import ENTITIES, NO_LABEL, Parsed

Teacher = Callable[[list[list[str]]], Iterable[Parsed]]

_NLTK_PACKAGE = "averaged_perceptron_tagger_eng"
_DOWNLOAD_TIMEOUT = 15  # seconds


def load_teacher(name: str, spacy_model: str) -> tuple[str, Teacher]:
    """Returns (name, teacher). `auto` is `textblob`, and only `nltk` may download anything."""
    if name == "spacy":
        return _spacy_parser(spacy_model)
    if name == "nltk":
        return name, _tagging(_nltk_tagger())
    from textblob.en import parser

    # For a few words the lexicon lists alternatives, as in "NN|JJ".
    return "textblob", _tagging(lambda text: [t.split("|")[0] for _, t in parser.find_tags(text)])


def _tagging(tagger: Callable[[list[str]], list[str]]) -> Teacher:
    return lambda texts: (Parsed(words, tagger(words)) for words in texts)


def _spacy_parser(model: str) -> tuple[str, Teacher]:
    try:
        import spacy
    except ImportError as error:
        raise InputError(
            f"--teacher=spacy needs tfsum's spacy extra, pip install -e '.[spacy]' ({error})"
        ) from error
    try:
        pipeline = spacy.load(model, exclude=["lemmatizer"])
    except (OSError, ValueError) as error:
        raise InputError(
            f"--spacy_model={model} can't be loaded; python -m spacy download NAME fetches a "
            f"model ({first_line(error)})"
        ) from error

    def parse(texts: list[list[str]]) -> Iterable[Parsed]:
        documents = pipeline.pipe(spacy.tokens.Doc(pipeline.vocab, words) for words in texts)
        for words, document in zip(texts, documents, strict=True):
            heads = [0 if token.head.i == token.i else token.head.i + 1 for token in document]
            tags = [token.tag_ or token.pos_ or "_" for token in document]
            labels = {ENTITIES: [token.ent_type_ or NO_LABEL for token in document]}
            yield Parsed(
                words,
                tags,
                heads if document.has_annotation("DEP") else None,
                labels if document.has_annotation("ENT_IOB") else {},
            )

    return f"spacy {pipeline.meta['lang']}_{pipeline.meta['name']}", parse


def _nltk_tagger() -> Callable[[list[str]], list[str]]:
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
            raise InputError(
                f"--teacher=nltk: NLTK's {_NLTK_PACKAGE} is not under NLTK_DATA and can't be "
                f"downloaded ({first_line(error)})"
            ) from error
        finally:
            socket.setdefaulttimeout(previous)
        tagger = nltk.tag.PerceptronTagger()
    return lambda words: [tag for _, tag in tagger.tag(words)]
