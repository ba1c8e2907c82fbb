"""Runs the server until a signal stops it, and then lets its requests finish."""

import asyncio
import signal
import socket

from aiohttp import web

from tfsum.serving.batcher import WORKERS
from tfsum.serving.monitoring import log, log_loop_error, protocol_logger
from tfsum.serving.web import Service

DRAIN_SECONDS = 20
IDLE_SECONDS = 5  # A connection has this long to send the headers of its first or its next request.


async def serve(service: Service, listener: socket.socket) -> None:
    """Serves until SIGTERM or SIGINT, and then gives open requests `DRAIN_SECONDS` to finish.

    It returns at most a second after that, when a batch may still be running in its thread.
    """
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    loop.add_signal_handler(signal.SIGINT, stop.set)
    loop.add_signal_handler(signal.SIGHUP, service.versions.forget_files)
    loop.set_exception_handler(log_loop_error)
    runner = web.AppRunner(
        service.application(),
        handler_cancellation=True,
        keepalive_timeout=IDLE_SECONDS,
        access_log=None,
        logger=protocol_logger(),
    )
    await runner.setup()
    # Out of files, asyncio fails and schedules a retry `backlog` times in a row. So it gets a
    # backlog of 1, and only the system gets the long one.
    site = web.SockSite(runner, listener, backlog=1)
    await site.start()
    listener.listen(socket.SOMAXCONN)
    workers = [asyncio.create_task(service.batcher.work()) for _ in range(WORKERS)]
    watch = asyncio.create_task(service.versions.watch())
    await stop.wait()

    log(event="draining", waiting_texts=service.batcher.waiting)
    watch.cancel()
    deadline = loop.time() + DRAIN_SECONDS
    await site.stop()
    await service.open_requests.drain(deadline)
    closing = asyncio.create_task(runner.cleanup())  # It waits until the answers have been sent.
    await asyncio.wait([closing], timeout=deadline + 1 - loop.time())
    for worker in workers:
        worker.cancel()
