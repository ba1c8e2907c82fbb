"""Folders of CNN/Daily Mail's `.story` files: an article, then each highlight after a marker."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.limits import MOST_CHARACTERS, TOO_LONG
from tfrecords_tools.corpus.lines import read_lines

_MARKER = re.compile(r"^[^\S\n]*@ ?highlight\b", re.IGNORECASE | re.MULTILINE)


def read_stories(folder: Path, encoding: str) -> Iterator[tuple[str, ...]]:
    """Yields each article, and its highlights one a line, in the order of the files' paths."""
    paths = sorted(
        path
        for path in folder.rglob("[!.]*")
        if path.name.lower().endswith((".story", ".story.gz"))
    )
    if not paths:
        raise InputError(f"{folder} is a folder with no .story file in it")
    for path in paths:
        story = io.StringIO()
        for number, line in enumerate(read_lines(path, encoding), 1):
            story.write(line if number == 1 else f"\n{line}")
            if story.tell() > MOST_CHARACTERS:
                raise InputError(f"{path}, line {number}: the story is {TOO_LONG}")
        article, *highlights = _MARKER.split(story.getvalue())
        yield article, "\n".join(" ".join(highlight.split()) for highlight in highlights)
