"""Lines a user's own parses up with their texts, and carries them over to our words.

A parser may split words otherwise than we do, so both steps go by characters.
"""

import bisect
import difflib
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.marks import without_marks
from tfrecords_tools.corpus.markup import without_markup
from tfrecords_tools.corpus.parses import Parsed, join, regroup
from tfrecords_tools.corpus.treebank import Sentence
from tfrecords_tools.features.conventions import BRACKETS, ESCAPES, INVISIBLE

_SPELLINGS = str.maketrans(
    {**BRACKETS, **dict.fromkeys("`‘’", "'"), **dict.fromkeys('"“”„«»', "''")}
)
_INVISIBLE = re.compile(rf"[{INVISIBLE}\\]+")  # A backslash may be an escape.
_SHOWN = 30


def _characters(text: str) -> str:
    """What is left without spaces, case, and tokenizers' spellings of marks."""
    text = unicodedata.normalize("NFD", text.replace(ESCAPES["&"], "&")).casefold()
    return _INVISIBLE.sub("", text).translate(_SPELLINGS)


def aligned_parses(
    texts: Iterable[str],
    name: str,
    sentences: Iterator[Sentence],
    path: Path,
    needs_heads: bool = False,
) -> Iterator[Parsed]:
    """Yields for each text the next sentences of a CoNLL-U file, which must spell it.

    Args:
        texts: The texts. A blank one takes no sentence.
        name: Where they come from, for messages.
        sentences: Those of the file, which may be a pipe and so is opened only once.
        path: The file, for messages.
        needs_heads: Refuse a file that has only tags.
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
    """The parse of `words`, which spell the parsed text or its beginning, but for any HTML."""
    theirs, ours = ([_characters(word) for word in side] for side in (parsed.words, words))
    if not theirs:  # The text is nothing but backslashes.
        return Parsed(words, ["_"] * len(words), [0] * len(words))
    is_same = "".join(theirs).startswith("".join(ours))
    return regroup(parsed, words, (_by_characters if is_same else _by_words)(theirs, ours))


def _by_characters(theirs: list[str], ours: list[str]) -> list[range]:
    """The span of their words that each of ours overlaps."""
    ends, spans, start = list(itertools.accumulate(map(len, theirs))), [], 0
    for end in itertools.accumulate(map(len, ours)):
        first = min(bisect.bisect_right(ends, start), len(ends) - 1)
        spans.append(
            range(first, max(first + 1, min(bisect.bisect_left(ends, end) + 1, len(ends))))
        )
        start = end
    return spans


def _by_words(theirs: list[str], ours: list[str]) -> list[range]:
    """The same where only one side has HTML. A word without an equal takes the one in its place."""
    blocks = difflib.SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    places = (
        min(start + offset, max(start, end - 1), len(theirs) - 1)
        for _, first, last, start, end in blocks
        for offset in range(last - first)
    )
    return [range(place, place + 1) for place in places]
