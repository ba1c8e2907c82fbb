"""A loaded export, and a queue that joins requests into batches."""

import asyncio
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.files import read_versioned
from tfsum.serving import (
    CHECKS_SIGNATURE,
    DESCRIPTION,
    FORMAT_VERSION,
    LIMITS_SIGNATURE,
    MOST,
    UNASKED,
    is_version,
    versions,
)

Prediction = dict[str, Any]  # One text's outputs, by name.
Demanded = dict[str, Any]  # Those inputs of the checks' signature that one text has.
Asked = dict[str, int] | None  # A request's limits, or None if it asks for the checks.

_WAIT = 0.005  # Seconds for other requests to join a batch.
_BATCH_BYTES = 50_000  # With each text padded to the longest. It bounds the memory.


class Predictor:
    """The export in a version folder, or the newest in a folder of versions."""

    def __init__(self, export_dir: Path) -> None:
        found = [export_dir] if (export_dir / DESCRIPTION).exists() else versions(export_dir)
        if not (found and (found[-1] / DESCRIPTION).exists()):
            raise InputError(f"{export_dir} holds no export: python -m tfsum.export writes one")
        folder = found[-1]
        described = read_versioned(folder / DESCRIPTION, "export", FORMAT_VERSION)
        self.version = int(folder.name) if is_version(folder) else 1
        self.kept_bytes = 6 * described["max_source_length"]  # About what is read of a text.

        import tensorflow as tf
        import tensorflow_text  # noqa: F401  Registers the tokenizer's ops.

        try:
            self._model = tf.saved_model.load(str(folder))
        except (tf.errors.OpError, OSError, ValueError, IndexError, RuntimeError) as error:
            raise InputError(f"{folder} is damaged: {first_line(error)}") from error
        self.has_checks = CHECKS_SIGNATURE in self._model.signatures
        self([b"The first call is the slowest."], {})

    def outputs(self, limits: Asked) -> list[str]:
        return sorted(self._signature(limits).structured_outputs)

    def _signature(self, limits: Asked) -> Any:
        if limits is None and not self.has_checks:
            raise InputError(f"this export has no {CHECKS_SIGNATURE}: export its model again")
        return self._model.signatures[CHECKS_SIGNATURE if limits is None else LIMITS_SIGNATURE]

    def __call__(
        self, texts: Sequence[bytes], limits: Asked, demands: Sequence[Demanded] = ()
    ) -> list[Prediction]:
        import tensorflow as tf

        from tfsum.decoding.results import as_rows

        if limits is None:
            each = demands or [{}] * len(texts)
            inputs = {
                name: tf.constant([type(unasked)(one.get(name, unasked)) for one in each])
                for name, unasked in UNASKED.items()
            }
        else:
            inputs = {name: tf.constant(limits.get(name, 0)) for name in MOST}
        try:
            found = self._signature(limits)(text=tf.constant(texts), **inputs)
        except tf.errors.InvalidArgumentError as error:
            if refusal := re.search(r"assertion failed: \[(.*?)\]", error.message):
                raise InputError(refusal[1]) from error
            raise
        return as_rows(dict(sorted(found.items())))


@dataclasses.dataclass
class _Waiting:
    text: bytes
    limits: Asked
    demands: Demanded
    answer: "asyncio.Future[Prediction]"


class Batcher:
    """Answers texts in the order that they came. Those with the same limits share a batch."""

    def __init__(self, predictor: Predictor, batch_size: int) -> None:
        self.predictor, self._batch_size = predictor, batch_size
        self._queue: list[_Waiting] = []
        self._has_work = asyncio.Event()

    @property
    def waiting(self) -> int:
        return len(self._queue)

    async def predict(
        self, texts: Sequence[bytes], limits: Asked, demands: Sequence[Demanded]
    ) -> list[Prediction]:
        loop = asyncio.get_running_loop()
        pairs = zip(texts, demands, strict=True)
        items = [_Waiting(text, limits, own, loop.create_future()) for text, own in pairs]
        self._queue += items
        self._has_work.set()
        return await asyncio.gather(*(item.answer for item in items))

    async def work(self) -> None:
        """Runs until it is cancelled. Two at once keep more cores busy than one."""
        while await self._has_work.wait():
            await asyncio.sleep(_WAIT)
            if not (batch := self._next_batch()):
                self._has_work.clear()
                continue
            asked = [item.text for item in batch], batch[0].limits, [item.demands for item in batch]
            try:
                found: list[Any] = await asyncio.to_thread(self.predictor, *asked)
            except Exception as error:  # The batch's requests fail, and the server goes on.
                found = [error] * len(batch)
            for item, result in zip(batch, found, strict=True):
                if item.answer.done():  # Its client has gone.
                    continue
                if isinstance(result, Exception):
                    item.answer.set_exception(result)
                else:
                    item.answer.set_result(result)

    def _next_batch(self) -> list[_Waiting]:
        batch: list[_Waiting] = []
        rest, longest = [], 0
        for item in (item for item in self._queue if not item.answer.done()):
            size = max(longest, min(len(item.text), self.predictor.kept_bytes))
            fits = len(batch) < self._batch_size and size * (len(batch) + 1) <= _BATCH_BYTES
            if not batch or (fits and item.limits == batch[0].limits):
                batch.append(item)
                longest = size
            else:
                rest.append(item)
        self._queue = rest
        return batch
