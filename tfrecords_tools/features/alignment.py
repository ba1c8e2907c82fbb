"""Lines a user's own parses up with their texts, and carries them over to our words.

A parser may split words otherwise than we do, so both steps go by characters.
"""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.marks import without_marks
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
        wanted, done, parts = _characters(without_marks(text)), 0, []
        while done < len(wanted):
            sentence = next(sentences, None)
            if sentence is None:
                raise InputError(
                    f"{path}, line {line}: the parses end before text {number:,} of {name} does, "
                    f"which goes on with {wanted[done : done + _SHOWN]!r}"
                )
            if needs_heads and sentence.parsed.heads is None:
                raise InputError(f"{path}: heads are needed, and its HEAD column is empty")
            for word, line in zip(sentence.parsed.words, sentence.lines, strict=True):
                spelled = _characters(word)
                if not wanted.startswith(spelled, done):
                    rest = wanted[done : done + _SHOWN]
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
    """The parse of `words`, which spell the parsed text or its beginning."""
    ends = list(itertools.accumulate(len(_characters(word)) for word in parsed.words))
    if not ends:  # The text is nothing but backslashes.
        return Parsed(words, ["_"] * len(words), [0] * len(words))
    spans, start = [], 0
    for end in itertools.accumulate(len(_characters(word)) for word in words):
        first = min(bisect.bisect_right(ends, start), len(ends) - 1)
        spans.append(
            range(first, max(first + 1, min(bisect.bisect_left(ends, end) + 1, len(ends))))
        )
        start = end
    return regroup(parsed, words, spans)
