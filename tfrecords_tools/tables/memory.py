"""Tables and texts that a Python program holds in memory. Each is named after its keyword."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.columns import object_texts

_SURROGATE = re.compile("[\ud800-\udfff]")


class MemoryTable:
    """A pandas data frame, or rows that are dictionaries. Its cells are read as JSON's would be."""

    def __init__(self, name: str, rows: Any) -> None:
        if hasattr(rows, "to_json") and hasattr(rows, "columns"):
            try:
                rows = json.loads(rows.to_json(orient="records"))
            except ValueError as error:
                raise InputError(f"{name}: {error}") from error
        self.name, self._rows = name, list(rows) if isinstance(rows, Iterator) else rows

    def __str__(self) -> str:
        return self.name

    def texts(self, columns: Sequence[str]) -> Iterator[tuple[str, ...]]:
        """Yields each row's text in `columns`."""
        for index, row in enumerate(self._rows):
            if not isinstance(row, Mapping):
                raise InputError(
                    f"{self} must be a path, a pandas data frame or a list of dicts, but its item "
                    f"{index} is {row!r:.40}"
                )
            cells = {str(key): None if _is_missing(value) else value for key, value in row.items()}
            plain = json.loads(json.dumps(cells, default=str))
            yield object_texts(plain, columns, f"{self}, row {index + 1}")


class MemoryTexts:
    """A list of texts, with an empty one for each None or NaN."""

    def __init__(self, name: str, values: Iterable[Any]) -> None:
        if isinstance(values, Mapping) or hasattr(values, "columns"):
            raise InputError(f"{name} takes a list of texts, not a table: pass one of its columns")
        self.name, self.texts = name, ["" if _is_missing(value) else value for value in values]
        for index, text in enumerate(self.texts):
            if not isinstance(text, str):
                raise InputError(f"{name}[{index}] must be a string, but is {text!r:.40}")
            if _SURROGATE.search(text):
                raise InputError(f"{name}[{index}] holds half a surrogate pair")

    def __str__(self) -> str:
        return self.name


def _is_missing(value: Any) -> bool:
    is_of_pandas = type(value).__name__ in ("NAType", "NaTType")  # pandas may not be installed.
    return value is None or is_of_pandas or (isinstance(value, float) and math.isnan(value))
