"""The HTTP routes: TensorFlow Serving's API, monitoring, and a page that asks for summaries."""

import dataclasses
import ipaddress
import re
import time
import traceback
from importlib import resources
from pathlib import Path

import prometheus_client
from aiohttp import web
from aiohttp.typedefs import Handler

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Settings, required, setting
from tfsum.serving import CHECKS_SIGNATURE, DEFAULT_SIGNATURE
from tfsum.serving.batcher import Batcher, Unavailable
from tfsum.serving.draining import OpenRequests
from tfsum.serving.monitoring import Metrics, log
from tfsum.serving.predictor import Predictor
from tfsum.serving.requests import Request
from tfsum.serving.uploads import Uploads
from tfsum.serving.watch import Versions

_MOST_WAITING = 16  # The queue is full at this many times --max_texts waiting texts.
_CLIENT_LEFT = 499  # The status that nginx logs when a client leaves before its answer.
_PREDICTED = web.RequestKey("predicted", dict)  # A prediction's version and number of texts.
_METRICS_TYPE = prometheus_client.CONTENT_TYPE_PLAIN_0_0_4
_PAGE = {"/": "page.html", "/page.js": "page.js", "/page.css": "page.css"}
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Serving(Settings):
    """The server."""

    export_dir: Path = required(
        "The export to serve, or a folder of numbered versions, of which the newest is served."
    )
    model_name: str = setting("tfsum", "The model's name in the routes, as in /v1/models/NAME.")
    host: str = setting("127.0.0.1", "The address to listen on. The server has no authentication.")
    port: int = setting(
        8501, "The port to listen on. 0 takes any free port.", at_least=0, at_most=65_535
    )
    batch_size: int = setting(32, "Puts at most this many texts into one batch.", at_least=1)
    max_texts: int = setting(256, "Refuses a request with more than this many texts.", at_least=1)
    max_request_bytes: int = setting(
        2**22, "Refuses a request whose body has more than this many bytes.", at_least=1
    )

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


class Service:
    """The server's request handlers, with the model versions, queue and metrics that they use."""

    def __init__(self, settings: Serving) -> None:
        self._settings, self._metrics = settings, Metrics()
        self._uploads = Uploads(settings.max_request_bytes)
        self.open_requests = OpenRequests()
        self.versions = Versions(settings.export_dir, self._metrics)
        self.batcher = Batcher(settings.batch_size, _MOST_WAITING * settings.max_texts)
        self._metrics.waiting.set_function(lambda: self.batcher.waiting)
        files = resources.files(__package__)
        self._page_texts = {name: (files / name).read_text("utf-8") for name in _PAGE.values()}

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._record, self._guard, self.open_requests.track])
        model = f"/v1/models/{self._settings.model_name}"
        for path in (model, model + "/versions/{version:[0-9]{1,18}}"):
            app.router.add_get(path, self._status)
            app.router.add_get(f"{path}/metadata", self._metadata)
            app.router.add_post(f"{path}:predict", self._predict)
        app.router.add_get("/healthz", self._healthz)
        app.router.add_get("/metrics", self._prometheus)
        for path in _PAGE:
            app.router.add_get(path, self._page)
        return app

    @web.middleware
    async def _record(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Counts and logs a request under its route's pattern, as its path may hold any text."""
        resource = request.match_info.route.resource
        route, began = resource.canonical if resource else "unknown", time.monotonic()
        status = _CLIENT_LEFT
        try:
            response = await handler(request)
            status = response.status
            response.headers.update(_HEADERS)
            if self.open_requests.is_draining:
                response.force_close()
            return response
        finally:
            seconds, predicted = time.monotonic() - began, request.get(_PREDICTED, {})
            self._metrics.requests.labels(route, status).inc()
            if predicted and status == 200:
                self._metrics.seconds.observe(seconds)
                self._metrics.texts.inc(predicted["texts"])
            if route not in ("/healthz", "/metrics"):
                outcome = {"status": status, "seconds": round(seconds, 3), **predicted}
                log(event="request", client=request.remote, route=route, **outcome)

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Keeps other sites' pages away from a local server, and puts every error into JSON."""
        settings = self._settings
        host = re.sub(r":\d*$", "", request.host).strip("[]").lower()
        if is_loopback(settings.host) and not is_loopback(host):
            return _error(403, "this server answers at localhost alone: see --host")
        if request.headers.get("Origin", f"://{request.host}").partition("://")[2] != request.host:
            return _error(403, "pages of other sites may not call this server")
        try:
            return await handler(request)
        except InputError as error:
            return _error(400, str(error))
        except Unavailable as error:
            return _error(503, str(error))
        except web.HTTPRequestEntityTooLarge:
            return _error(413, f"over --max_request_bytes={settings.max_request_bytes}")
        except web.HTTPRequestTimeout:
            response = _error(408, "the body arrived too slowly")
            response.force_close()
            return response
        except web.HTTPException as error:
            served = f"/v1/models/{settings.model_name}, version {self.versions.current.version}"
            return _error(error.status, f"{error.reason}. This server has {served}")
        except web.RequestPayloadError:
            return _error(400, "the body is cut short, or wrongly compressed")
        except Exception as error:
            # An error's message may quote a text, so only its kind and its place are logged.
            place = traceback.extract_tb(error.__traceback__)[-1]
            log(event="failure", error=type(error).__name__, at=f"{place.filename}:{place.lineno}")
            return _error(500, f"the server failed with {type(error).__name__}")

    def _predictor(self, request: web.Request) -> Predictor:
        current = self.versions.current
        if int(request.match_info.get("version", current.version)) != current.version:
            raise web.HTTPNotFound
        return current

    async def _status(self, request: web.Request) -> web.Response:
        state = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
        version = str(self._predictor(request).version)
        return web.json_response({"model_version_status": [{"version": version, **state}]})

    async def _metadata(self, request: web.Request) -> web.Response:
        predictor, name = self._predictor(request), self._settings.model_name
        spec = {"name": name, "signature_name": "", "version": str(predictor.version)}
        metadata = {"signature_def": {"signature_def": predictor.signature_defs}}
        return web.json_response({"model_spec": spec, "metadata": metadata})

    async def _predict(self, request: web.Request) -> web.Response:
        asked, most = Request.parse(await self._uploads.read(request)), self._settings.max_texts
        if len(asked.texts) > most:
            return _error(413, f"{len(asked.texts):,} texts are over --max_texts={most}")
        predictor = self._predictor(request)
        request[_PREDICTED] = {"version": predictor.version, "texts": len(asked.texts)}
        outputs = predictor.outputs(asked.limits)
        found = await self.batcher.predict(predictor, asked.texts, asked.limits, asked.demands)
        return web.json_response(asked.answer(found, outputs))

    async def _healthz(self, _: web.Request) -> web.Response:
        return web.json_response({"status": "ok", "version": self.versions.current.version})

    async def _prometheus(self, _: web.Request) -> web.Response:
        body = prometheus_client.generate_latest(self._metrics.registry)
        return web.Response(body=body, headers={"Content-Type": _METRICS_TYPE})

    async def _page(self, request: web.Request) -> web.Response:
        name = _PAGE[request.path]
        signature = CHECKS_SIGNATURE if self.versions.current.has_checks else DEFAULT_SIGNATURE
        text = self._page_texts[name].replace("SIGNATURE_NAME", signature)
        text = text.replace("N_BEST", str(self.versions.current.n_best))
        text = text.replace("MODEL_NAME", self._settings.model_name)
        return web.Response(text=text, content_type=_TYPES[Path(name).suffix])
