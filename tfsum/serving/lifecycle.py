"""Runs the server until a signal stops it, and then lets its requests finish."""

import asyncio
import signal
import socket

from aiohttp import web

from tfsum.serving.batcher import WORKERS
from tfsum.serving.monitoring import log, protocol_logger
from tfsum.serving.web import Service

DRAIN_SECONDS = 20


async def serve(service: Service, listener: socket.socket) -> None:
    """Serves until SIGTERM or SIGINT, and then gives open requests `DRAIN_SECONDS` to finish.

    It returns at most a second after that, when a batch may still be running in its thread.
    """
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    loop.add_signal_handler(signal.SIGINT, stop.set)
    loop.add_signal_handler(signal.SIGHUP, service.versions.forget_refusals)
    runner = web.AppRunner(
        service.application(), handler_cancellation=True, access_log=None, logger=protocol_logger()
    )
    await runner.setup()
    await web.SockSite(runner, listener, backlog=socket.SOMAXCONN).start()
    workers = [asyncio.create_task(service.batcher.work()) for _ in range(WORKERS)]
    watch = asyncio.create_task(service.versions.watch())
    await stop.wait()

    log(event="draining", waiting_texts=service.batcher.waiting)
    watch.cancel()
    closing = asyncio.create_task(runner.cleanup())
    await asyncio.wait([closing], timeout=DRAIN_SECONDS)
    service.batcher.refuse_waiting("the server is stopping: try again")
    await asyncio.wait([closing], timeout=1)
    for worker in workers:
        worker.cancel()
