"""The server, as a process of its own on loopback."""

import asyncio
import base64
import http.client
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from selenium.webdriver.support.wait import WebDriverWait

from tests.helpers import lines, odd_texts, start_process, wait_for
from tfsum.serving.predictor import Batcher

PREDICT = "/v1/models/tfsum:predict"


@pytest.fixture(scope="module")
def port(exported, tmp_path_factory):
    log = tmp_path_factory.mktemp("serve") / "log"
    flags = f"--export_dir={exported('headline').parent}", "--port=0", "--max_request_bytes=500000"
    process = start_process("-m", "tfsum.serve", *flags, log=log)
    try:
        found = wait_for(lambda: re.search(r"http://127.0.0.1:(\d+)\n", log.read_text()), process)
        yield int(found[1])
    finally:
        process.terminate()
        process.wait(60)
    assert "Traceback" not in log.read_text()


def call(port, body=None, path=PREDICT, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    connection.request("GET" if body is None else "POST", path, data, headers)
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def test_16_clients_each_get_what_summarize_gives(port, loaded, demo):
    texts = [*lines(demo / "test.src"), *odd_texts(seed=2, count=20)]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda text: call(port, {"instances": [text]}), texts))
    assert {status for status, _ in answers} == {200}
    found = [answer["predictions"][0]["summary"] for _, answer in answers]
    assert found == loaded("headline").summarize(texts)


def test_status_and_both_forms_of_predict(port, demo):
    status, answer = call(port, path="/v1/models/tfsum/versions/1")
    assert (status, answer["model_version_status"][0]["state"]) == (200, "AVAILABLE")
    text = lines(demo / "test.src")[0]
    forms = [text, {"text": text}, {"b64": base64.b64encode(text.encode()).decode()}]
    (summary,) = {each["summary"] for each in call(port, {"instances": forms})[1]["predictions"]}
    assert call(port, {"inputs": [text]})[1]["outputs"]["summary"] == [summary]
    assert call(port, {"inputs": []})[1]["outputs"]["score"] == []
    body = {"signature_name": "with_limits", "inputs": {"text": [text], "max_length": 1}}
    (short,) = call(port, body)[1]["outputs"]["summary"]
    assert len(short.split()) == 1 < len(summary.split())


def limited(**limits):
    return {"signature_name": "with_limits", "inputs": {"text": ["a", "b"], **limits}}


@pytest.mark.parametrize(
    ("body", "options", "status", "message"),
    [
        (b"{", {}, 400, "not JSON"),
        (b"\xff", {}, 400, "UTF-8"),
        (b"[" * 5000, {}, 400, "nested over the limit"),
        (b'{"instances": ["\\ud83d"]}', {}, 400, "text 0 is not valid Unicode"),
        ({"instances": ["a", 1]}, {}, 400, "text 1 must be a string"),
        ({"texts": []}, {}, 400, '"instances"'),
        ({"inputs": {"text": ["a"], "beam_size": 1}}, {}, 400, "serving_default has no input"),
        (limited(beam_size=99), {}, 400, "beam_size must be from 2 to 16"),
        (limited(max_length="3"), {}, 400, "whole number"),
        ({"instances": ["a"] * 257}, {}, 413, "--max_texts=256"),
        ({"instances": ["a" * 500_000]}, {}, 413, "--max_request_bytes"),
        (None, {"path": "/v1/models/other"}, 404, "has /v1/models/tfsum, version 1"),
        ({"instances": []}, {"Host": "site.example"}, 403, "localhost"),
        ({"instances": []}, {"Origin": "https://site.example"}, 403, "other sites"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_its_cause(port, body, options, status, message):
    found, answer = call(port, body, **options)
    assert found == status
    assert message in answer["error"]


def test_waiting_texts_with_the_same_limits_share_a_batch():
    batches = []

    def predictor(texts, limits):
        batches.append(b"".join(texts))
        return [{"summary": text} for text in texts]

    async def ask():
        batcher = Batcher(predictor, batch_size=3)
        worker = asyncio.create_task(batcher.work())
        asked = [([b"a"], {}), ([b"b"], {"beam_size": 1}), ([b"c", b"d", b"e"], {})]
        answers = await asyncio.gather(*(batcher.predict(*each) for each in asked))
        worker.cancel()
        return [b"".join(each["summary"] for each in answer) for answer in answers]

    predictor.kept_bytes = 100
    assert asyncio.run(ask()) == [b"a", b"b", b"cde"]
    assert batches == [b"acd", b"b", b"e"]


def test_the_page_summarizes_and_shows_markup_as_text(port, browser, loaded, demo):
    browser.get(f"http://127.0.0.1:{port}/")

    def shown(text, where="summary"):
        box = browser.find_element("id", "text")
        browser.execute_script("arguments[0].value = arguments[1]", box, text)
        browser.find_element("tag name", "button").click()
        return WebDriverWait(browser, 60).until(lambda _: browser.find_element("id", where).text)

    text = lines(demo / "test.src")[0]
    assert [shown(text)] == loaded("headline").summarize([text])
    assert "--max_request_bytes" in shown("a " * 250_000, "problem")

    # No model writes markup on demand, so the answer is replaced on its way to the page.
    markup = "<b>bold</b> <img src=x onerror=alert(1)> &amp;"
    answer = {"predictions": [{"summary": markup}], "error": markup}
    browser.execute_script("window.fetch = async () => Response.json(arguments[0])", answer)
    assert shown(markup) == browser.find_element("id", "problem").text == markup
    assert not browser.find_elements("css selector", "b, img")
