"""The queue that joins small requests into batches, and cuts large ones into slices.

A call into TensorFlow can't be interrupted. So each batch is kept to about the same cost, requests
take turns, and those with a long text or a costly search never hold both of the two workers.
"""

import asyncio
import dataclasses
from collections.abc import Sequence

from tfsum.serving.predictor import Asked, Demanded, Prediction, Predictor

WORKERS = 2  # Two batches at once keep more cores busy than one.
MOST_REQUESTS = 256
_MOST_COSTLY_REQUESTS = 64
_COSTLY = 8  # A request is costly if one of its texts may cost this many times the usual.
_WAIT = 0.005  # Seconds to wait for other requests to join a batch.
# The byte limit of a batch, counting each text as padded to the longest. It bounds the memory.
_BATCH_BYTES = 50_000


class Unavailable(Exception):
    """The server can't answer a request now, though nothing is wrong with it."""


@dataclasses.dataclass(eq=False)
class _Job:
    """One request in the queue. Its first `started` texts have been given to a worker."""

    predictor: Predictor
    texts: Sequence[bytes]
    limits: Asked
    demands: Sequence[Demanded]
    cost: float
    answer: "asyncio.Future[list[Prediction]]"
    started: int = 0
    predictions: dict[int, Prediction] = dataclasses.field(default_factory=dict)

    @property
    def waiting(self) -> int:
        """The number of texts that have yet to be started, which is 0 once the client has gone."""
        return 0 if self.answer.done() else len(self.texts) - self.started

    @property
    def is_costly(self) -> bool:
        return self.cost >= _COSTLY

    def fail(self, error: Exception) -> None:
        if not self.answer.done():
            self.answer.set_exception(error)


_Batch = list[tuple[_Job, int]]  # Each entry is a request and the index of one of its texts.


class Batcher:
    """Answers requests in turns. Requests with the same version and limits can share a batch."""

    def __init__(self, batch_size: int, most_texts: int) -> None:
        """Makes an empty queue. While `most_texts` texts wait, it accepts only small requests."""
        self._batch_size, self._most_texts = batch_size, most_texts
        self._jobs: list[_Job] = []
        self._has_work = asyncio.Event()
        self._runs_costly = False

    @property
    def waiting(self) -> int:
        return sum(job.waiting for job in self._jobs)

    async def predict(
        self,
        predictor: Predictor,
        texts: Sequence[bytes],
        limits: Asked,
        demands: Sequence[Demanded],
    ) -> list[Prediction]:
        """Queues the texts and returns their predictions. Cancelling drops unstarted texts."""
        if not texts:
            return []
        answer = asyncio.get_running_loop().create_future()
        cost = predictor.cost(texts, limits, demands)
        job = _Job(predictor, texts, limits, demands, cost, answer)
        if not self._has_room_for(job):
            raise Unavailable("too many requests are waiting: try again later")
        self._jobs.append(job)
        self._has_work.set()
        try:
            return await job.answer
        finally:
            self._jobs.remove(job)

    def _has_room_for(self, job: _Job) -> bool:
        """Returns whether the queue can accept a request.

        Large and costly requests run out of room first, so they can't shut out the others.
        """
        is_large = len(job.texts) > max(1, self._most_texts // MOST_REQUESTS)
        costly = sum(other.is_costly for other in self._jobs)
        return not (
            len(self._jobs) >= MOST_REQUESTS
            or (is_large and self.waiting >= self._most_texts)
            or (job.is_costly and costly >= _MOST_COSTLY_REQUESTS)
        )

    async def work(self) -> None:
        """Runs one worker until it is cancelled."""
        while await self._has_work.wait():
            await asyncio.sleep(_WAIT)
            if not (batch := self._next_batch()):
                self._has_work.clear()
            elif any(job.is_costly for job, _ in batch):
                self._runs_costly = True
                await self._run(batch)
                self._runs_costly = False
                self._has_work.set()
            else:
                await self._run(batch)

    async def _run(self, batch: _Batch) -> None:
        first = batch[0][0]
        texts = [job.texts[number] for job, number in batch]
        demands = [job.demands[number] for job, number in batch]
        try:
            found = await asyncio.to_thread(first.predictor, texts, first.limits, demands)
        except Exception as error:  # The batch's requests fail, and the server goes on.
            for job, _ in batch:
                job.fail(error)
            return
        for (job, number), prediction in zip(batch, found, strict=True):
            job.predictions[number] = prediction
            if len(job.predictions) == len(job.texts) and not job.answer.done():
                job.answer.set_result([job.predictions[n] for n in range(len(job.texts))])

    def _next_batch(self) -> _Batch:
        """Returns the next batch, from the first waiting request and those that can share with it.

        These requests give one text each in turn, until the batch is full. The requests that were
        served then go to the back of the queue.
        """
        ready = [j for j in self._jobs if j.waiting and not (j.is_costly and self._runs_costly)]
        kinds = [(job.predictor, job.limits, job.is_costly) for job in ready]
        turns = [job for job, kind in zip(ready, kinds, strict=True) if kind == kinds[0]]
        batch: _Batch = []
        longest, costliest = 0, 0.0
        while turns:
            job, count = turns.pop(0), len(batch) + 1
            size = max(longest, min(len(job.texts[job.started]), job.predictor.kept_bytes))
            cost = max(costliest, job.cost)
            if batch and (cost * count > self._batch_size or size * count > _BATCH_BYTES):
                continue
            batch.append((job, job.started))
            job.started, longest, costliest = job.started + 1, size, cost
            if job.waiting:
                turns.append(job)
        served = {job for job, _ in batch}
        self._jobs.sort(key=served.__contains__)
        return batch
