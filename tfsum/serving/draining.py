"""Lets the open requests finish when the server stops, and refuses later ones."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler

from tfsum.serving.batcher import Unavailable

_STOPPING = "the server is stopping: try again"
_POLL_SECONDS = 0.05


class OpenRequests:
    """The requests whose bodies are arriving, or whose answers are being made.

    aiohttp's own shutdown can't wait for them, because it first stops reading from every client.
    """

    def __init__(self) -> None:
        self._deadlines: set[asyncio.Timeout] = set()
        self.is_draining = False

    @web.middleware
    async def track(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self.is_draining:
            raise Unavailable(_STOPPING)
        self._deadlines.add(deadline := asyncio.timeout(None))
        try:
            async with deadline:
                return await handler(request)
        except TimeoutError:
            raise Unavailable(_STOPPING) from None
        finally:
            self._deadlines.remove(deadline)

    async def drain(self, until: float) -> None:
        """Returns once no request is open. Those that last until the loop's time `until` fail."""
        self.is_draining = True
        for deadline in self._deadlines:
            deadline.reschedule(until)
        while self._deadlines:
            await asyncio.sleep(_POLL_SECONDS)
