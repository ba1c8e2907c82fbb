"""Calls to a server on loopback."""

import http.client
import json

from prometheus_client.parser import text_string_to_metric_families

from tfsum.benchmarks.serving import PREDICT


def call(port, body=None, path=PREDICT, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    connection.request("GET" if body is None else "POST", path, data, headers)
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def metrics(port):
    """Each sample's value, by its name and the values of its labels."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    connection.request("GET", "/metrics")
    families = text_string_to_metric_families(connection.getresponse().read().decode())
    return {(x.name, *x.labels.values()): x.value for family in families for x in family.samples}
