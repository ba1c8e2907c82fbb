"""Turns the outputs of a graph into Python values."""

from collections.abc import Mapping
from typing import Any


def as_rows(outputs: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Turns named tensors, whose first axis is the texts, into a dictionary for each text.

    The dictionaries hold Python values, with bytes decoded to strings.
    """

    def decoded(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(decoded, value))
        return value.decode() if isinstance(value, bytes) else value

    columns = [decoded(values.numpy().tolist()) for values in outputs.values()]
    return [dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True)]
