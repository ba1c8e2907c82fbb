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


def test_each_text_of_a_request_has_its_own_demands(port, demo):
    text = lines(demo / "test.src")[0]
    rows = [{"text": text, "max_chars": 20}, text, {"text": text, "must_include": "Monday"}]
    short, plain, dated = call(port, demanding(instances=rows))[1]["predictions"]
    assert len(short["summary"]) <= 20 < len(plain["summary"])
    assert "monday" in dated["summary"].lower() and "monday" not in plain["summary"].lower()
    columns = {"text": [text] * 2, "max_chars": [20, -1], "never": ["", None]}
    outputs = call(port, demanding(inputs=columns))[1]["outputs"]
    assert outputs["summary"] == [short["summary"], plain["summary"]]


def demanding(**body):
    return {"signature_name": "with_checks", **body}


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
        (demanding(inputs={"text": ["a"], "max_chars": 9}), {}, 400, "one value for each text"),
        (demanding(instances=["a", {"text": "b", "max_chars": 2**40}]), {}, 400, "text 1: max_c"),
        (demanding(instances=[{"text": "a", "never": ["b"]}]), {}, 400, "one string, with commas"),
        (demanding(instances=[{"text": "a", "never": "\ud83d"}]), {}, 400, "not valid Unicode"),
        (demanding(instances=[{"text": "a", "faithful": "no"}]), {}, 400, "must be a number"),
        ({"instances": [{"text": "a", "never": "b"}]}, {}, 400, "with_checks has max_chars"),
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

    def predictor(texts, limits, demands):
        batches.append(b"".join(texts))
        return [{"summary": text} for text in texts]

    async def ask():
        batcher = Batcher(predictor, batch_size=3)
        worker = asyncio.create_task(batcher.work())
        asked = [([b"a"], {}), ([b"b"], {"beam_size": 1}), ([b"c", b"d", b"e"], {})]
        answers = await asyncio.gather(*(batcher.predict(*x, [{}] * len(x[0])) for x in asked))
        worker.cancel()
        return [b"".join(each["summary"] for each in answer) for answer in answers]

    predictor.kept_bytes = 100
    assert asyncio.run(ask()) == [b"a", b"b", b"cde"]
    assert batches == [b"acd", b"b", b"e"]


class Page:
    """The server's page in a browser."""

    def __init__(self, browser, port, width=1920):
        self.browser, self.run = browser, browser.execute_script
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get(f"http://127.0.0.1:{port}/")

    def texts(self, selector):
        return [each.text for each in self.browser.find_elements("css selector", selector)]

    def submit(self, text, awaited=".summary"):
        self.run("document.querySelector('#text').value = arguments[0]", text)
        self.browser.find_element("css selector", "form button").click()
        return self.wait_for(awaited)

    def wait_for(self, selector):
        WebDriverWait(self.browser, 60).until(lambda _: any(self.texts(selector)))
        return self.texts(selector)

    def type(self, keys):
        self.browser.find_element("id", "text").send_keys(keys)


@pytest.mark.parametrize("width", [390, 1920])
def test_the_page_shows_alternatives_with_their_checks(port, browser, loaded, demo, width):
    page, text = Page(browser, port, width), lines(demo / "test.src")[0]
    (expected,) = loaded("headline").checked([text])
    assert page.submit(text) == [each.summary for each in expected]
    assert page.texts(".facts")[0].startswith(f"{len(expected[0].summary)} characters, confidence ")
    assert browser.switch_to.active_element.text == "Summarize"
    page.run("navigator.clipboard.writeText = async (text) => { window.copied = text }")
    browser.find_element("css selector", "li button").click()
    assert page.run("return window.copied") == expected[0].summary
    page.type("x")
    assert not page.texts(".summary")
    assert any("only its beginning" in each for each in page.submit(f"{text} " * 9, ".warnings"))

    browser.find_element("name", "max_chars").send_keys("20")
    assert not page.texts(".summary")
    assert page.submit(text) == [x for x, _ in loaded("headline").n_best([text], max_chars=20)[0]]
    browser.find_element("name", "must_include").send_keys("more than twenty characters")
    assert "meets this limit: Must include." in page.submit(text, ".warnings")[0]

    # No model writes markup on demand, so the answer is replaced on its way to the page.
    markup = "<b>Tay</b> <img src=x onerror=alert(1)> &amp; Taylor pay $2.5m " + "w" * 99
    answer = {"predictions": [{"summaries": [markup], "warnings": ["name: Tay; number: $2.5m"]}]}
    page.run("window.fetch = async () => Response.json(arguments[0])", answer)
    assert page.submit("text") == [markup]
    assert page.texts("mark") == ["Tay", "$2.5m"]
    assert not browser.find_elements("css selector", "b, img")
    assert page.run("return document.documentElement.scrollWidth") <= width


def test_the_page_says_what_went_wrong_and_drops_an_outdated_answer(port, browser):
    page = Page(browser, port)
    assert page.submit("  ", "#problem") == ["Paste an article first."]
    assert "too long" in page.submit("a " * 250_000, "#problem")[0]
    page.run("window.fetch = async () => new Response('Oops', {status: 500})")
    assert "failed, with status 500" in page.submit("text", "#problem")[0]

    page.run(
        """window.fetch = (_, {signal}) => new Promise((resolve, reject) => {
            window.answer = () => resolve(Response.json({predictions: [{summary: "late"}]}));
            window.giveUp = () => signal.aborted && reject();
        });
        window.setTimeout = (action) => { window.timeOut = action }"""
    )
    assert page.submit("text", "#progress") == ["Summarizing…"]
    page.type("x")
    page.run("window.answer()")
    assert page.texts(".summary, #progress, #problem") == ["", ""]
    page.submit("text", "#progress")
    page.run("window.timeOut(); window.giveUp()")
    assert "no answer in 60 seconds" in page.wait_for("#problem")[0]
