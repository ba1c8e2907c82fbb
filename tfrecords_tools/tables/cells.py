"""A table's cells: what a spreadsheet shows for them, and what other formats store."""

import base64
import datetime
import decimal
import json
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

# One literal of a number format: "text", [$€-407], \x, a currency sign, or padding or a colour.
_LITERAL = r'"([^"]*)"|\[\$([^]-]*)[^]]*\]|\\(.)|([$€£¥ ])|[_*].|\[[A-Za-z]+\]'
_NUMBER_FORMAT = re.compile(
    rf"(?P<before>(?:{_LITERAL})*)(?P<whole>[#,]*0+)(?:\.(?P<places>0+))?(?P<percent>%?)"
    rf"(?P<after>(?:{_LITERAL})*)(;.*)?"
)
_JSON = json.JSONEncoder(ensure_ascii=False)

Cell = str | float | None  # A value that tfsum adds to a table.


class Formatted(NamedTuple):
    """A cell with what its file says beside its value. Other cells are plain values.

    Attributes:
        written: The cell as its CSV file has it, with any apostrophe.
    """

    value: Any
    written: str | None = None
    number_format: str = "General"
    link: str | None = None
    is_error: bool = False


class LongNumber(decimal.Decimal):
    """A number of JSON's that no float can hold."""


def formatted(cell: Any) -> Formatted:
    return cell if isinstance(cell, Formatted) else Formatted(cell)


def shown(cell: Any) -> str:
    """Returns a cell as text. Dates are in ISO order, and numbers in their format, if usual."""
    value, _, number_format, *_ = formatted(cell)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and (found := _NUMBER_FORMAT.fullmatch(number_format)):
        number = decimal.Decimal(repr(abs(value))) * (100 if found["percent"] else 1)
        places, grouping = len(found["places"] or ""), "," * ("," in found["whole"])
        width = found["whole"].count("0") + places + bool(places)
        with decimal.localcontext(rounding=decimal.ROUND_HALF_UP):
            digits = f"{number:0{width}{grouping}.{places}f}"
        before, after = (re.sub(_LITERAL, r"\1\2\3\4", found[side]) for side in ("before", "after"))
        return f"{'-' * (value < 0)}{before}{digits}{found['percent']}{after}".strip()
    if isinstance(value, datetime.timedelta):
        size = abs(value)
        minutes, seconds = divmod(size.days * 86_400 + size.seconds, 60)
        fraction = f".{size.microseconds:06}{getattr(size, 'nanoseconds', 0):03}".rstrip(".0")
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}{fraction}"
    if isinstance(value, datetime.datetime) and not value.tzinfo:
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return "" if value is None or value != value else str(value)


def stored(cell: Any) -> Any:
    """Returns a cell's value for a typed format. A number shown with leading zeros becomes text."""
    if isinstance(cell, Formatted):
        return shown(cell) if re.fullmatch("00+", cell.number_format) else cell.value
    return cell


def as_json(cell: Any) -> str:
    """Returns a cell as JSON. NaN and the infinities, which it lacks, become null."""
    value = stored(cell)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_json(str(k))}: {as_json(x)}" for k, x in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_json, value))}]"
    if isinstance(value, LongNumber):
        return str(value)
    if isinstance(value, float) and not math.isfinite(value):
        return "null"
    return _JSON.encode(value if isinstance(value, str | int | float | None) else shown(value))


def flattened(cells: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns a row's cells with nested values named by their dotted paths.

    A list of strings is joined with newlines. Any other list is written as JSON.
    """
    flat: dict[str, Any] = {}
    for key, value in cells.items():
        if isinstance(value, dict) and value:
            for path, cell in flattened(value, f"{prefix}{key}.").items():
                is_taken = path in flat or path.removeprefix(prefix) in cells
                flat[f"{path} (nested)" if is_taken else path] = cell
            continue
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = "\n".join(value)
        elif isinstance(value, list | dict):
            value = as_json(value)
        flat[encodable(prefix + key)] = encodable(value) if isinstance(value, str) else value
    return flat


def encodable(text: str) -> str:
    """Escapes unpaired surrogates, which JSON can hold but a UTF-8 file cannot."""
    return text.encode(errors="backslashreplace").decode()
