"""TensorFlow Serving's status and predict routes, and a page that calls them."""

import asyncio
import dataclasses
import ipaddress
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from importlib import resources
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Settings, required, setting
from tfsum.serving import CHECKS_SIGNATURE, DEFAULT_SIGNATURE
from tfsum.serving.predictor import Batcher, Predictor
from tfsum.serving.requests import Request

_MOST_WAITING = 16  # Times --max_texts.
_MOST_REQUESTS = 256  # At once. With the size of each, it bounds the memory.
_PAGE = {"/": "page.html", "/page.js": "page.js", "/page.css": "page.css"}
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Serving(Settings):
    """The server."""

    export_dir: Path = required("an export, or a folder of versions to serve the newest of")
    model_name: str = setting("tfsum", "the name in /v1/models/NAME")
    host: str = setting("127.0.0.1", "the address to listen on; there is no authentication")
    port: int = setting(8501, "0 takes a free one", at_least=0, at_most=65_535)
    batch_size: int = setting(32, "the most texts in a batch", at_least=1)
    max_texts: int = setting(256, "the most texts in a request", at_least=1)
    max_request_bytes: int = setting(2**22, "the largest request body", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", self.model_name, re.ASCII):
            raise InputError(f"--model_name={self.model_name}: use letters, digits, _, . and -")
        if not self.host:
            raise InputError("--host is empty: 0.0.0.0 listens on every address")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


class _Routes:
    def __init__(self, predictor: Predictor, settings: Serving) -> None:
        self._batcher, self._settings = Batcher(predictor, settings.batch_size), settings
        self._requests = 0

    async def working(self, _: web.Application) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._batcher.work()) for _ in range(2)]
        yield
        for task in tasks:
            task.cancel()

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Keeps other sites' pages away from a local server, and puts every error into JSON."""
        settings = self._settings
        host = re.sub(r":\d*$", "", request.host).strip("[]").lower()
        if is_loopback(settings.host) and not is_loopback(host):
            return _error(403, "this server answers at localhost alone: see --host")
        if request.headers.get("Origin", f"://{request.host}").partition("://")[2] != request.host:
            return _error(403, "pages of other sites may not call this server")
        waiting = self._batcher.waiting / settings.max_texts
        if request.method == "POST" and (
            self._requests >= _MOST_REQUESTS or waiting >= _MOST_WAITING
        ):
            return _error(503, "too many requests are waiting: try again later")
        self._requests += 1
        try:
            response = await handler(request)
        except InputError as error:
            response = _error(400, str(error))
        except web.HTTPRequestEntityTooLarge:
            response = _error(413, f"over --max_request_bytes={settings.max_request_bytes}")
        except web.HTTPException as error:
            served = f"/v1/models/{settings.model_name}, version {self._batcher.predictor.version}"
            response = _error(error.status, f"{error.reason}. This server has {served}")
        except web.RequestPayloadError:
            response = _error(400, "the body is cut short, or wrongly compressed")
        finally:
            self._requests -= 1
        response.headers.update(_HEADERS)
        return response

    async def status(self, _: web.Request) -> web.Response:
        state = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
        version = str(self._batcher.predictor.version)
        return web.json_response({"model_version_status": [{"version": version, **state}]})

    async def predict(self, request: web.Request) -> web.Response:
        asked, most = Request.parse(await request.read()), self._settings.max_texts
        if len(asked.texts) > most:
            return _error(413, f"{len(asked.texts):,} texts are over --max_texts={most}")
        predictions = await self._batcher.predict(asked.texts, asked.limits, asked.demands)
        outputs = self._batcher.predictor.outputs(asked.limits)
        return web.json_response(asked.answer(predictions, outputs))


def _file(
    name: str, model_name: str, signature: str
) -> Callable[[web.Request], Awaitable[web.Response]]:
    text = resources.files(__package__).joinpath(name).read_text("utf-8")

    async def send(_: web.Request) -> web.Response:
        filled = text.replace("SIGNATURE_NAME", signature).replace("MODEL_NAME", model_name)
        return web.Response(text=filled, content_type=_TYPES[Path(name).suffix])

    return send


def application(predictor: Predictor, settings: Serving) -> web.Application:
    routes = _Routes(predictor, settings)
    app = web.Application(middlewares=[routes.guard], client_max_size=settings.max_request_bytes)
    app.cleanup_ctx.append(routes.working)
    model = f"/v1/models/{settings.model_name}"
    for path in (model, f"{model}/versions/{predictor.version}"):
        app.add_routes([web.get(path, routes.status), web.post(f"{path}:predict", routes.predict)])
    signature = CHECKS_SIGNATURE if predictor.has_checks else DEFAULT_SIGNATURE
    for path, name in _PAGE.items():
        app.add_routes([web.get(path, _file(name, settings.model_name, signature))])
    return app
