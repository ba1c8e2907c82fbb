"""The JSON of TensorFlow Serving's predict route, in its row form and its column form."""

import base64
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.json_tables import is_too_deep
from tfrecords_tools.tables.limits import MOST_NESTING
from tfsum.serving import CHECKS_SIGNATURE, DEFAULT_SIGNATURE, LIMITS_SIGNATURE, MOST, UNASKED
from tfsum.serving.predictor import Asked, Demanded, Prediction
from tfsum.settings.decoding import PHRASE_SETTINGS, Decoding


class Request(NamedTuple):
    """A parsed predict request. `by_rows` is true if it has `instances`, and false for `inputs`."""

    texts: list[bytes]
    limits: Asked
    demands: list[Demanded]
    by_rows: bool

    @classmethod
    def parse(cls, body: bytes) -> "Request":
        content = _json(body)
        if not isinstance(content, dict) or ("instances" in content) == ("inputs" in content):
            raise InputError('the body must be an object with "instances" or with "inputs"')
        signature = content.get("signature_name") or DEFAULT_SIGNATURE
        if signature not in (names := (DEFAULT_SIGNATURE, LIMITS_SIGNATURE, CHECKS_SIGNATURE)):
            raise InputError(f"signature_name must be one of {', '.join(names)}")
        by_rows, beside = "instances" in content, {}
        texts = content["instances" if by_rows else "inputs"]
        if not by_rows and isinstance(texts, dict):
            beside = {name: value for name, value in texts.items() if name != "text"}
            texts = texts.get("text")
        if not isinstance(texts, list):
            raise InputError("the texts must be a list")
        rows = [
            x if by_rows and isinstance(x, dict) and "text" in x else {"text": x} for x in texts
        ]
        for name in {*beside, *(name for row in rows for name in row)} - {"text"}:
            _check_is_input(name, signature, by_rows)
        encoded = [_text(row.pop("text"), number) for number, row in enumerate(rows)]
        if signature != CHECKS_SIGNATURE:
            return cls(encoded, _limits(beside), rows, by_rows)
        for name, values in beside.items():
            if not isinstance(values, list) or len(values) != len(rows):
                raise InputError(f"{name} must be a list with one value for each text")
            for row, value in zip(rows, values, strict=True):
                row[name] = value
        return cls(encoded, None, [_demands(*each) for each in enumerate(rows)], by_rows)

    def answer(self, predictions: list[Prediction], outputs: Sequence[str]) -> dict[str, Any]:
        if self.by_rows:
            return {"predictions": predictions}
        return {"outputs": {name: [each[name] for each in predictions] for name in outputs}}


def _check_is_input(name: str, signature: str, by_rows: bool) -> None:
    if name not in {CHECKS_SIGNATURE: [*UNASKED], LIMITS_SIGNATURE: [*MOST]}.get(signature, []):
        raise InputError(
            f"{signature} has no input {name[:40]!r}. {LIMITS_SIGNATURE} has {', '.join(MOST)}, "
            f"and {CHECKS_SIGNATURE} has {', '.join(UNASKED)}"
        )
    if by_rows and name in MOST:
        raise InputError(f'{name} is one number for all texts: put it beside "text" in "inputs"')


def _limits(given: dict[str, Any]) -> dict[str, int]:
    for name, value in given.items():
        if type(value) is not int or not 0 <= value < 2**15:
            raise InputError(f"{name} must be a whole number, from 0 to about {MOST[name]}")
    return given


def _demands(number: int, row: dict[str, Any]) -> Demanded:
    """Returns one text's demands, validated as flags are."""
    given = {name: value for name, value in row.items() if not _keeps_exports_own(name, value)}
    try:
        Decoding().replaced(given)
        json.dumps(given, ensure_ascii=False).encode()
    except UnicodeError as error:
        raise InputError(f"text {number}: its phrases are not valid Unicode") from error
    except InputError as error:
        raise InputError(f"text {number}: {str(error).removeprefix('--')}") from error
    return given


def _keeps_exports_own(name: str, value: Any) -> bool:
    """Returns whether an input is null, or is a number and negative."""
    is_number = name not in PHRASE_SETTINGS and isinstance(value, int | float)
    return value is None or (is_number and value < 0)


def _json(body: bytes) -> Any:
    try:
        text = body.decode("utf-8-sig")
        if not is_too_deep(text):
            return json.loads(text)
    except ValueError as error:
        raise InputError(f"the body is not JSON in UTF-8: {error}") from error
    raise InputError(f"the JSON is nested over the limit of {MOST_NESTING} levels")


def _text(value: Any, number: int) -> bytes:
    try:
        if isinstance(value, dict) and {*value} == {"b64"} and isinstance(value["b64"], str):
            digits = "".join(value["b64"].split()).rstrip("=")
            return base64.b64decode(digits + "=" * (-len(digits) % 4), b"-_", validate=True)
        if isinstance(value, str):
            return value.encode()
    except ValueError as error:
        raise InputError(f"text {number} is not valid Unicode or base64") from error
    raise InputError(f'text {number} must be a string, or an object that has one as "text"')
