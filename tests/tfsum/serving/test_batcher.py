"""The order in which the queue serves requests, with a model that answers when it is let."""

import asyncio
import contextlib
import queue
import threading

import pytest

from tfsum.serving.batcher import WORKERS, Batcher, Unavailable

HEAVY = {"beam_size": 100}


class Model:
    """Gives each text back. A text costs its beam, and a heavy batch waits for `proceed`."""

    kept_bytes = 100

    def __init__(self):
        self.batches, self.heavy, self.proceed = [], queue.Queue(), threading.Event()

    def cost(self, texts, limits, demands):
        return limits.get("beam_size", 1)

    def __call__(self, texts, limits, demands):
        self.batches.append(b"".join(texts).decode())
        if limits == HEAVY:
            self.heavy.put(texts)
            assert self.proceed.wait(60)
        if b"!" in texts:
            raise RuntimeError
        return [text.decode() for text in texts]


@contextlib.asynccontextmanager
async def serving(model, workers, batch_size=3, most_texts=512):
    """Gives a function that sends a request, whose texts are a string's letters."""
    batcher = Batcher(batch_size, most_texts)
    tasks = [asyncio.create_task(batcher.work()) for _ in range(workers)]

    def ask(letters, limits=None, version=model):
        texts = [letter.encode() for letter in letters]
        return asyncio.create_task(batcher.predict(version, texts, limits or {}, [{}] * len(texts)))

    try:
        yield ask
    finally:
        model.proceed.set()
        for task in tasks:
            task.cancel()


def test_requests_take_turns_and_share_a_batch_if_they_are_alike():
    model, newer = Model(), Model()

    async def clients():
        async with serving(model, workers=1) as ask:
            asked = ask("abcdef"), ask("ghi", {"beam_size": 2}), ask("j"), ask("k", version=newer)
            return await asyncio.gather(*asked)

    assert asyncio.run(clients()) == [[*"abcdef"], [*"ghi"], ["j"], ["k"]]
    assert model.batches == ["ajb", "g", "cde", "h", "f", "i"]
    assert newer.batches == ["k"]


def test_small_requests_pass_heavy_ones_whose_rest_is_dropped_when_their_clients_leave():
    model = Model()

    async def clients():
        async with serving(model, WORKERS) as ask:
            left, staying = ask("ABC", HEAVY), ask("DE", HEAVY)
            assert await asyncio.to_thread(model.heavy.get) == [b"A"]
            assert await ask("abcd") == [*"abcd"]
            left.cancel()
            model.proceed.set()
            assert await staying == ["D", "E"]

    asyncio.run(clients())
    assert model.batches == ["A", "abc", "d", "D", "E"]


@pytest.mark.parametrize(("letters", "limits", "taken"), [("A", HEAVY, 64), ("a" * 256, {}, 2)])
def test_a_flood_is_refused_while_small_requests_are_still_taken(letters, limits, taken):
    model = Model()

    async def clients():
        async with serving(model, WORKERS, batch_size=32) as ask:
            flood = [ask(letters, limits) for _ in range(300)]
            assert await ask("z") == ["z"]
            model.proceed.set()
            return await asyncio.gather(*flood, return_exceptions=True)

    kinds = [type(answer) for answer in asyncio.run(clients())]
    assert kinds == [list] * taken + [Unavailable] * (300 - taken)


def test_a_batch_that_fails_ends_only_its_own_requests():
    model = Model()

    async def clients():
        async with serving(model, workers=1) as ask:
            with pytest.raises(RuntimeError):
                await ask("a!bcdef")
            assert await ask("g") == ["g"]

    asyncio.run(clients())
    assert model.batches == ["a!b", "g"]
