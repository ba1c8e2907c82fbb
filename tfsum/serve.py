"""Serves an export as TensorFlow Serving's REST API does, with a page to try it on."""

import socket
from collections.abc import Sequence

from aiohttp import web

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import InputError, say, warn
from tfrecords_tools.base.flags import Flags
from tfsum.serving.predictor import Predictor
from tfsum.serving.web import Serving, application, is_loopback
from tfsum.settings.processor import halve_threads


def main(argv: Sequence[str]) -> None:
    settings = Flags(argv, "tfsum.serve", __doc__, [Serving]).settings(Serving)
    host, is_six = settings.host, ":" in settings.host
    try:
        family = socket.AF_INET6 if is_six else socket.AF_INET
        listener = socket.create_server((host, settings.port), family=family)
    except OSError as error:
        raise InputError(f"--host={host} --port={settings.port}: {error.strerror}") from error
    with listener:
        if not is_loopback(host):
            warn(f"whoever can reach {host} can use this server: it has no authentication or TLS")
        halve_threads()
        predictor = Predictor(settings.export_dir)
        url = f"http://{f'[{host}]' if is_six else host}:{listener.getsockname()[1]}"
        say(f"Serving version {predictor.version} of {settings.model_name} at {url}")
        app = application(predictor, settings)
        web.run_app(app, sock=listener, print=None, handler_cancellation=True)


if __name__ == "__main__":
    command.run(main)
