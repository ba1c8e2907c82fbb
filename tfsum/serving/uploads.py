"""Reads the bodies of requests, so that slow or large uploads keep no other client out."""

import asyncio

from aiohttp import web

from tfsum.serving.batcher import MOST_REQUESTS, Unavailable

_SECONDS = 10  # A body has this long to arrive, and one second more for each `_SMALL_BYTES`.
_SMALL_BYTES = 2**16


class Uploads:
    """Limits the time that each upload may take, and the memory that all unfinished ones hold."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._held = most_bytes, 0

    async def read(self, request: web.Request) -> bytes:
        body, began = bytearray(), asyncio.get_running_loop().time()
        try:
            async with asyncio.timeout(_SECONDS) as timeout:
                while chunk := await request.content.readany():
                    body += chunk
                    self._held += len(chunk)
                    self._check_size(len(body))
                    timeout.reschedule(began + _SECONDS + len(body) / _SMALL_BYTES)
        except TimeoutError:
            raise web.HTTPRequestTimeout from None
        finally:
            self._held -= len(body)
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._most_bytes:
            raise web.HTTPRequestEntityTooLarge(self._most_bytes, size)
        if size > _SMALL_BYTES and self._held > MOST_REQUESTS * self._most_bytes:
            raise Unavailable("too many large requests are arriving: try again later")
