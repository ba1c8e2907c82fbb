"""Columns of a table of any kind, and the same table with more columns."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.columns import Row
from tfrecords_tools.corpus.json_lines import read_json_lines
from tfrecords_tools.corpus.parquet import read_parquet
from tfrecords_tools.corpus.separated import read_separated

_KINDS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".tsv", ".tab", ".txt"), "tsv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".csv": "csv",
}


def table_kind(path: Path) -> str | None:
    """`csv`, `tsv`, `jsonl` or `parquet`, by the file's name."""
    return _KINDS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def read_table(path: Path, columns: Sequence[str], encoding: str) -> Iterator[tuple[str, ...]]:
    """Yields each row's text in `columns`, which are names, or positions counted from 1."""
    if table_kind(path) == "parquet":
        return read_parquet(path, columns)
    return (row.texts for row in read_rows(path, columns, encoding) if row.texts)


def read_rows(
    path: Path, columns: Sequence[str], encoding: str, added: Sequence[str] = ()
) -> Iterator[Row]:
    """Reads a table of text that is to be written back with the columns `added`."""
    kind = table_kind(path)
    if not kind:
        raise InputError(
            f"{path}: a table's name must end in .csv, .tsv or .jsonl, with or without .gz, "
            "or in .parquet"
        )
    if kind == "jsonl":
        return read_json_lines(path, columns, encoding, added)
    return read_separated(path, columns, encoding, added, "," if kind == "csv" else "\t")
