"""Folders of CNN/Daily Mail's `.story` files: an article, then each highlight after a marker."""

import re
from collections.abc import Iterator
from pathlib import Path

from tfrecords_tools.base.errors import InputError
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
        article, *highlights = _MARKER.split("\n".join(read_lines(path, encoding)))
        yield article, "\n".join(" ".join(highlight.split()) for highlight in highlights)
