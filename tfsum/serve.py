"""Serves an export as TensorFlow Serving's REST API does, with a page to try it on."""

import asyncio
import os
import signal
import socket
from collections.abc import Sequence

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import InputError, say, warn
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.processor import halve_threads
from tfsum.serving.lifecycle import serve
from tfsum.serving.web import Service, Serving, is_loopback
from tfsum.settings.device import Device


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfsum.serve", __doc__, [Serving, Device])
    settings, device = flags.settings(Serving), flags.settings(Device).device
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
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

        from tfsum.hardware import use_device

        use_device(device)
        service = Service(settings)
        url = f"http://{f'[{host}]' if is_six else host}:{listener.getsockname()[1]}"
        version = service.versions.current.version
        say(f"Serving version {version} of {settings.model_name} at {url}")
        asyncio.new_event_loop().run_until_complete(serve(service, listener))
    os._exit(0)  # An ordinary exit would wait for any batch or load that is still running.


if __name__ == "__main__":
    command.run(main)
