"""Reads CNN/Daily Mail `.story` files: an article, then highlights that follow `@highlight`."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.limits import MOST_CHARACTERS, TOO_LONG
from tfrecords_tools.tables.lines import read_lines

_MARKER = re.compile(r"^[^\S\n]*@ ?highlight\b", re.IGNORECASE | re.MULTILINE)


def story_files(folder: Path) -> list[Path]:
    """Returns the story files in a folder and its subfolders, sorted by path."""
    found = folder.rglob("[!.]*") if folder.is_dir() else ()
    return sorted(path for path in found if path.name.lower().endswith((".story", ".story.gz")))


def read_stories(paths: Sequence[Path], encoding: str) -> Iterator[tuple[str, ...]]:
    """Yields an (article, highlights) pair for each file, with one highlight a line."""
    for path in paths:
        story = io.StringIO()
        for number, line in enumerate(read_lines(path, encoding), 1):
            story.write(line if number == 1 else f"\n{line}")
            if story.tell() > MOST_CHARACTERS:
                raise InputError(f"{path}, line {number}: the story is {TOO_LONG}")
        article, *highlights = _MARKER.split(story.getvalue())
        yield article, "\n".join(" ".join(highlight.split()) for highlight in highlights)
