"""Matches a user's own parses to their texts, and transfers the parses to tfsum's words.

A parser may split words differently than tfsum does, so both steps compare characters.
"""

import bisect
import difflib
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.parses import Parsed, join, regroup
from tfrecords_tools.corpus.treebank import Sentence
from tfrecords_tools.text.conventions import BRACKETS, ESCAPES, INVISIBLE
from tfrecords_tools.text.marks import without_marks
from tfrecords_tools.text.markup import without_markup

_SPELLINGS = str.maketrans(
    {**BRACKETS, **dict.fromkeys("`‘’", "'"), **dict.fromkeys('"“”„«»', "''")}
)
_INVISIBLE = re.compile(rf"[{INVISIBLE}\\]+")  # A backslash may be an escape.
_SHOWN = 30


def _characters(text: str) -> str:
    """Returns a text without spaces, case or tokenizer-specific spellings, for comparison."""
    text = unicodedata.normalize("NFD", text.replace(ESCAPES["&"], "&")).casefold()
    return _INVISIBLE.sub("", text).translate(_SPELLINGS)


def aligned_parses(
    texts: Iterable[str],
    name: str,
    sentences: Iterator[Sentence],
    path: Path,
    needs_heads: bool = False,
) -> Iterator[Parsed]:
    """Yields each text's parse, made of the next CoNLL-U sentences, which must spell the text.

    Args:
        texts: The texts. A blank one takes no sentence.
        name: Where the texts come from, for error messages.
        sentences: The sentences of the CoNLL-U file, which may be a pipe and so is opened only
            once.
        path: The CoNLL-U file, for error messages.
        needs_heads: Whether to refuse a file that has tags but no heads.
    """
    number = line = 0
    for number, text in enumerate(texts, 1):
        # The parser may have been given the text with its HTML, or without.
        raw = without_marks(text)
        forms = [_characters(form) for form in dict.fromkeys([raw, without_markup(raw)])]
        done, parts = 0, []
        while done < min(map(len, forms)):
            sentence = next(sentences, None)
            if sentence is None:
                raise InputError(
                    f"{path}, line {line}: the parses end before text {number:,} of {name} does, "
                    f"which goes on with {forms[-1][done : done + _SHOWN]!r}"
                )
            if needs_heads and sentence.parsed.heads is None:
                raise InputError(f"{path}: heads are needed, and its HEAD column is empty")
            for word, line in zip(sentence.parsed.words, sentence.lines, strict=True):
                spelled, rest = _characters(word), forms[-1][done : done + _SHOWN]
                forms = [form for form in forms if form.startswith(spelled, done)]
                if not forms:
                    there = f"goes on with {rest!r}" if rest else "ends before it"
                    raise InputError(
                        f"{path}, line {line}: {word[:_SHOWN]!r} doesn't line up with text "
                        f"{number:,} of {name}, which {there}"
                    )
                done += len(spelled)
            parts.append(sentence.parsed)
        yield join(parts)
    for sentence in sentences:
        raise InputError(
            f"{path}, line {sentence.lines[0]}: this parse has no text, for {name} has {number:,}"
        )


def project(parsed: Parsed, words: list[str]) -> Parsed:
    """Transfers a parse to `words`, which spell the parsed text or its start, HTML aside."""
    theirs, ours = ([_characters(word) for word in side] for side in (parsed.words, words))
    if not theirs:  # The text is nothing but backslashes.
        return Parsed(words, ["_"] * len(words), [0] * len(words))
    is_same = "".join(theirs).startswith("".join(ours))
    return regroup(parsed, words, (_by_characters if is_same else _by_words)(theirs, ours))


def _by_characters(theirs: list[str], ours: list[str]) -> list[range]:
    """Returns, for each of our words, the span of the parser's words that it overlaps."""
    ends, spans, start = list(itertools.accumulate(map(len, theirs))), [], 0
    for end in itertools.accumulate(map(len, ours)):
        first = min(bisect.bisect_right(ends, start), len(ends) - 1)
        spans.append(
            range(first, max(first + 1, min(bisect.bisect_left(ends, end) + 1, len(ends))))
        )
        start = end
    return spans


def _by_words(theirs: list[str], ours: list[str]) -> list[range]:
    """Returns the parser's word for each of ours, as a span, when only one side has HTML.

    The two word lists are diffed. A word with no exact match takes the word in the corresponding
    position.
    """
    blocks = difflib.SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    places = (
        min(start + offset, max(start, end - 1), len(theirs) - 1)
        for _, first, last, start, end in blocks
        for offset in range(last - first)
    )
    return [range(place, place + 1) for place in places]
