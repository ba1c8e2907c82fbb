"""Turns the keywords of a `tfsum.api` call into a job's flags, and texts in memory into files."""

import contextlib
import itertools
import json
import math
import os
import signal
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tfrecords_tools.base.command import set_up_tensorflow
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.flags import as_arguments
from tfrecords_tools.corpus.sources import SPLITS
from tfrecords_tools.text.marks import with_separators


@contextlib.contextmanager
def as_flags(keywords: Mapping[str, Any]) -> Iterator[list[str]]:
    """Yields the command line that `keywords` stand for.

    Texts in memory are written to temporary files, which last until the `with` block ends.
    """
    set_up_tensorflow()
    given = {name: value for name, value in keywords.items() if value is not None}
    flagfiles = given.pop("flagfile", [])
    flagfiles = flagfiles if _is_in_memory(flagfiles) else [flagfiles]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            _write_corpus(given, Path(scratch))
            _write_scored_texts(given, Path(scratch))
            for name in (name for name, value in given.items() if _is_in_memory(value)):
                raise InputError(f"{name} takes one value: a list is one string, with commas")
            yield [*(f"--flagfile={path}" for path in flagfiles), *as_arguments(given)]
        except InputError as error:  # Without its folder, a file's name is its keyword.
            error.args = (str(error).replace(f"{scratch}{os.sep}", ""),)
            raise
        except SystemExit as stop:  # Training has saved, and would now end the whole process.
            if stop.code == 128 + signal.SIGINT:
                raise KeyboardInterrupt from None
            raise


def _is_in_memory(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | os.PathLike)


def _write_corpus(given: dict[str, Any], folder: Path) -> None:
    """Replaces each split that is a table in memory, or two lists, with a file of JSON lines."""
    columns = given.get("source_column", "source"), given.get("target_column", "target")
    for split in SPLITS:
        sides, table = (f"{split}_source", f"{split}_target"), f"{split}_file"
        if any(_is_in_memory(given.get(side)) for side in sides):
            if table in given or not all(_is_in_memory(given.get(side)) for side in sides):
                raise InputError(f"give both {' and '.join(sides)} as lists, and no {table}")
            sources, targets = (_texts(side, given.pop(side)) for side in sides)
            if len(sources) != len(targets):
                raise InputError(
                    f"{sides[0]} has {len(sources):,} texts, but {sides[1]} has {len(targets):,}"
                )
            pairs = zip(sources, targets, strict=True)
            given[table] = (dict(zip(columns, pair, strict=True)) for pair in pairs)
        if _is_in_memory(given.get(table)):
            given[table] = _write_table(folder, table, given[table])


def _write_scored_texts(given: dict[str, Any], folder: Path) -> None:
    """Replaces each of `evaluate`'s inputs that is in memory with a file."""

    def written(name: str, texts: Any) -> Path:
        if not _is_in_memory(texts):
            return texts
        if _is_table(texts):
            return _write_table(folder, name, texts)
        lines = (" ".join(with_separators(text).split()) + "\n" for text in _texts(name, texts))
        try:
            (folder / name).write_text("".join(lines), given.get("encoding", "utf-8"))
        except (LookupError, UnicodeError) as error:
            raise InputError(f"encoding also applies to the texts of {name}: {error}") from error
        return folder / name

    scored = given.keys() & {"hypotheses", "references", "baseline", "sources"}
    given.update({name: _as_list(given[name]) for name in scored})
    if sets := _reference_sets(given.get("references"), given.get("hypotheses")):
        each = (written(f"references[{n}]", texts) for n, texts in enumerate(sets))
        given["references"] = ",".join(map(str, each))
    for name in scored:
        given[name] = written(name, given[name])


def _reference_sets(references: Any, hypotheses: Any) -> list[Any]:
    """Returns the sets of references that a dictionary or a list of lists holds, or else none.

    The inner lists are sets, unless their lengths show that each belongs to one summary.
    """
    if isinstance(references, Mapping):
        if not all(map(_is_in_memory, references.values())):
            raise InputError("each value of a dictionary of references must be a list of texts")
        return list(map(_as_list, references.values()))
    is_nested = isinstance(references, list) and all(map(_is_in_memory, references))
    if not is_nested or _is_table(references):
        return []
    lists = list(map(_as_list, references))
    if any(map(_is_table, lists)):
        return lists
    count, lengths = len(lists), set(map(len, lists))
    is_one_each = _is_in_memory(hypotheses) and len(hypotheses) == count
    if lengths == {count} and count > 1 and (is_one_each or not _is_in_memory(hypotheses)):
        raise InputError(
            f"references has {count} lists of {count} texts, which can be read in two ways. If "
            "each list is a set with one reference for every summary, pass "
            "dict(enumerate(references)). If each list has the references of one summary, pass "
            "dict(enumerate(zip(*references)))"
        )
    if not is_one_each:
        return lists
    own = (_texts(f"references[{n}]", texts) for n, texts in enumerate(lists))
    return list(itertools.zip_longest(*own, fillvalue=""))


def _as_list(value: Any) -> Any:
    """Reads an iterator or a column into a list. A path, a dictionary or a data frame stays."""
    is_whole = not _is_in_memory(value) or isinstance(value, Mapping) or hasattr(value, "columns")
    return value if is_whole else list(value)


def _is_table(value: Any) -> bool:
    has_rows = isinstance(value, list | tuple) and any(isinstance(row, Mapping) for row in value)
    return has_rows or hasattr(value, "columns")


def _texts(name: str, values: Iterable[Any]) -> list[str]:
    """Returns the values as a list of strings, with an empty string for each None or NaN."""
    if isinstance(values, Mapping) or hasattr(values, "columns"):
        raise InputError(f"{name} takes a list of texts, not a table: pass one of its columns")
    texts = ["" if _is_missing(value) else value for value in values]
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"{name}[{index}] must be a string, but is {text!r:.40}")
    return texts


def _is_missing(value: Any) -> bool:
    is_of_pandas = type(value).__name__ in ("NAType", "NaTType")  # pandas may not be installed.
    return value is None or is_of_pandas or (isinstance(value, float) and math.isnan(value))


def _write_table(folder: Path, name: str, table: Any) -> Path:
    path = folder / f"{name}.jsonl"
    if hasattr(table, "to_json") and hasattr(table, "columns"):
        table.to_json(path, orient="records", lines=True)
        return path
    with path.open("w", encoding="utf-8") as file:
        for index, row in enumerate(table):
            if not isinstance(row, Mapping):
                raise InputError(
                    f"{name} must be a path, a pandas data frame or a list of dicts, but its item "
                    f"{index} is {row!r:.40}"
                )
            cells = {key: None if _is_missing(value) else value for key, value in row.items()}
            print(json.dumps(cells, default=str), file=file)
    return path
