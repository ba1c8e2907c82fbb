"""The JSON of TensorFlow Serving's predict route, in its row form and its column form."""

import base64
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.json_tables import is_too_deep
from tfrecords_tools.corpus.limits import MOST_NESTING
from tfsum.serving import CHECKS_SIGNATURE, DEFAULT_SIGNATURE, LIMITS_SIGNATURE, MOST
from tfsum.serving.predictor import Asked, Prediction


class Request(NamedTuple):
    """`by_rows` tells `instances` from `inputs`."""

    texts: list[bytes]
    limits: Asked
    by_rows: bool

    @classmethod
    def parse(cls, body: bytes) -> "Request":
        content = _json(body)
        if not isinstance(content, dict) or ("instances" in content) == ("inputs" in content):
            raise InputError('the body must be an object with "instances" or with "inputs"')
        signature = content.get("signature_name") or DEFAULT_SIGNATURE
        if signature not in (names := (DEFAULT_SIGNATURE, LIMITS_SIGNATURE, CHECKS_SIGNATURE)):
            raise InputError(f"signature_name must be one of {', '.join(names)}")
        by_rows, limits = "instances" in content, {}
        texts = content["instances" if by_rows else "inputs"]
        if not by_rows and isinstance(texts, dict):
            limits = {name: value for name, value in texts.items() if name != "text"}
            texts = texts.get("text")
        if not isinstance(texts, list):
            raise InputError("the texts must be a list")
        for name, value in limits.items():
            if name not in MOST or signature != LIMITS_SIGNATURE:
                raise InputError(
                    f"{signature} has no input {name[:40]!r}; {LIMITS_SIGNATURE} has "
                    f"{', '.join(MOST)}"
                )
            if type(value) is not int or not 0 <= value < 2**15:
                raise InputError(f"{name} must be a whole number, from 0 to about {MOST[name]}")
        if by_rows:
            texts = [x["text"] if isinstance(x, dict) and {*x} == {"text"} else x for x in texts]
        encoded = [_text(text, number) for number, text in enumerate(texts)]
        return cls(encoded, None if signature == CHECKS_SIGNATURE else limits, by_rows)

    def answer(self, predictions: list[Prediction], outputs: Sequence[str]) -> dict[str, Any]:
        if self.by_rows:
            return {"predictions": predictions}
        return {"outputs": {name: [each[name] for each in predictions] for name in outputs}}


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
            return base64.b64decode(value["b64"], validate=True)
        if isinstance(value, str):
            return value.encode()
    except ValueError as error:
        raise InputError(f"text {number} is not valid Unicode or base64") from error
    raise InputError(f'text {number} must be a string. Limits go beside "text" in "inputs"')
