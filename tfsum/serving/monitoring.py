"""The server's log and its Prometheus metrics. Neither holds any text that a client sent."""

import contextlib
import datetime
import json
import logging
from typing import Any

from aiohttp.http import HttpProcessingError
from aiohttp.web import RequestPayloadError
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from tfrecords_tools.base.errors import say

_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


def log(**fields: object) -> None:
    """Writes one line of JSON to standard error, unless its terminal has been closed."""
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
    with contextlib.suppress(OSError):
        say(json.dumps({"time": now, **fields}))


def log_loop_error(_: object, context: dict[str, Any]) -> None:
    """Logs an error of the event loop, such as too many open files, without asyncio's traceback."""
    error = context.get("exception")
    log(event="failure", error=type(error).__name__, cause=getattr(error, "strerror", None))


def protocol_logger() -> logging.Logger:
    """Returns a logger for aiohttp that drops tracebacks that would quote a malformed request."""

    def is_our_fault(record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        return not isinstance(error, HttpProcessingError | RequestPayloadError)

    logger = logging.getLogger("tfsum.serving")
    logger.addFilter(is_our_fault)
    return logger


class Metrics:
    """The Prometheus metrics that `/metrics` shows."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "tfsum_requests", "Requests that have ended.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "tfsum_predict_seconds",
            "The time from the headers of a successful prediction's request to its answer.",
            buckets=_SECONDS,
            registry=registry,
        )
        self.texts = Counter("tfsum_texts", "Texts that were summarized.", registry=registry)
        self.waiting = Gauge("tfsum_waiting_texts", "Texts in the queue.", registry=registry)
        self.version = Gauge("tfsum_model_version", "The version served.", registry=registry)
        self.refused_versions = Counter(
            "tfsum_refused_versions", "Versions that failed to load or answer.", registry=registry
        )
