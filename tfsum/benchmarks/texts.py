"""The user's own texts, for the suites that take `--input`."""

import itertools
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.lines import read_lines


def first_texts(path: Path, most: int) -> list[str]:
    """Returns up to `most` of the file's first lines that are not blank."""
    texts = list(itertools.islice(filter(str.strip, read_lines(path)), most))
    if not texts:
        raise InputError(f"{path} has no text")
    return texts
