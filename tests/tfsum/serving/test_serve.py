"""The server's routes and its page, as a process of its own on loopback."""

import base64
import gzip
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.helpers import lines, odd_texts
from tests.tfsum.serving.client import call, metrics
from tfsum.benchmarks.serving import PREDICT, running_server
from tfsum.serving.requests import Request


@pytest.fixture(scope="module")
def server(exported, tmp_path_factory):
    log = tmp_path_factory.mktemp("serve") / "log"
    with running_server(exported("headline").parent, log, "--max_request_bytes=500000") as running:
        yield running
    assert "Traceback" not in log.read_text()


@pytest.fixture
def port(server):
    return server.port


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


def test_any_negative_number_keeps_the_exports_own_value(port, demo):
    text = lines(demo / "test.src")[0]
    negative = {"text": text, "max_chars": -2, "faithful": -7, "diversity": -0.5}
    status, answer = call(port, demanding(instances=[negative]))
    assert (status, answer) == call(port, demanding(instances=[text]))
    assert status == 200


def demanding(**body):
    return {"signature_name": "with_checks", **body}


def limited(**limits):
    return {"signature_name": "with_limits", "inputs": {"text": ["a", "b"], **limits}}


@pytest.mark.parametrize(
    ("body", "options", "status", "message"),
    [
        (b"{", {}, 400, "not JSON"),
        (b"\xff", {}, 400, "UTF-8"),
        (b"not gzip at all", {"Content-Encoding": "gzip"}, 400, "wrongly compressed"),
        (gzip.compress(b" " * 10**7, mtime=0), {"Content-Encoding": "gzip"}, 413, "--max_request"),
        ({"instances": [{"b64": "a"}]}, {}, 400, "text 0 is not valid Unicode or base64"),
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
        (demanding(instances=[{"text": "a", "never": -2}]), {}, 400, "one string"),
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


@pytest.mark.parametrize("spelled", ["Pz8/Pn4+YQ==", "Pz8/Pn4+YQ", "Pz8_Pn4-YQ", "Pz8/\\nPn4+YQ=="])
def test_base64_may_be_unpadded_url_safe_or_wrapped(spelled):
    body = f'{{"instances": [{{"b64": "{spelled}"}}]}}'
    assert Request.parse(body.encode()).texts == [b"???>~>a"]


def test_metadata_has_the_signatures_as_tensorflow_serving_spells_them(port):
    status, answer = call(port, path="/v1/models/tfsum/versions/1/metadata")
    assert (status, answer) == call(port, path="/v1/models/tfsum/metadata")
    assert answer["model_spec"] == {"name": "tfsum", "signature_name": "", "version": "1"}
    default = answer["metadata"]["signature_def"]["signature_def"]["serving_default"]
    assert default["method_name"] == "tensorflow/serving/predict"
    assert default["inputs"]["text"] == {
        "dtype": "DT_STRING",
        "tensor_shape": {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False},
        "name": "serving_default_text:0",
    }


def test_requests_are_counted_and_logged_without_their_text(server, port):
    before, body = metrics(port), gzip.compress(b'{"instances": ["secret one", "secret two"]}')
    assert call(port, body, **{"Content-Encoding": "gzip"})[0] == 200
    assert call(port, path="/secret?secret")[0] == 404
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"secret\r\n\r\n")
        assert b" 400 " in connection.recv(99)
    grown = {name: value - before.get(name, 0) for name, value in metrics(port).items()}
    assert grown["tfsum_texts_total",] == 2
    assert grown["tfsum_requests_total", PREDICT, "200"] == 1
    assert grown["tfsum_predict_seconds_count",] == 1
    assert '"version": 1, "texts": 2' in lines(server.log)[-2]
    assert "secret" not in server.log.read_text() + str(grown)


class Page:
    """The server's page in a browser."""

    def __init__(self, browser, port, width=1920, height=900):
        self.browser, self.run = browser, browser.execute_script
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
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

    def is_in_view(self, selector):
        box = self.run(
            "return document.querySelector(arguments[0]).getBoundingClientRect()", selector
        )
        return box["top"] >= 0 and box["bottom"] <= self.run("return innerHeight")


@pytest.mark.parametrize("width", [390, 1920])
def test_the_page_shows_alternatives_with_their_checks(port, browser, loaded, demo, width):
    page, text = Page(browser, port, width), lines(demo / "test.src")[0]
    (expected,) = loaded("headline").checked([text])
    assert page.submit(text) == [each.summary for each in expected]
    assert page.texts(".facts")[0].startswith(f"{len(expected[0].summary)} characters, confidence ")
    assert browser.switch_to.active_element.text == "Summarize"
    assert page.texts("#read") == [""]
    page.run("navigator.clipboard.writeText = async (text) => { window.copied = text }")
    browser.find_element("css selector", "li button").click()
    assert page.run("return window.copied") == expected[0].summary
    page.type("x")
    assert not page.texts(".summary")
    assert any("only its beginning" in each for each in page.submit(f"{text} " * 9, ".warnings"))

    shown = page.texts(".summary")
    browser.find_element("name", "max_chars").send_keys("20")
    assert page.texts(".summary") == shown
    assert "limits have changed" in page.texts("#outdated")[0]
    assert page.submit(text) == [x for x, _ in loaded("headline").n_best([text], max_chars=20)[0]]
    assert page.texts("#outdated") == [""]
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


def test_the_page_shows_the_judges_verdict_as_text(port, browser):
    page, evidence = Page(browser, port), "The <b>firm</b> will refund $40."
    answer = {
        "summaries": ["Customer to refund $40", "Le client rembourse"],
        "warnings": ["unsupported", "not checked: name, support"],
        "support": [0.897, -1],
        "evidence": [evidence, ""],
        "share_read": 0.138,
    }
    page.run("window.fetch = async () => Response.json({predictions: [arguments[0]]})", answer)
    page.submit("<i>Rain</i> fell.\nThe <b>firm</b>  will\nrefund $40. It said so.")
    assert page.texts(".facts") == ["22 characters, 89% support", "19 characters"]
    assert page.texts("#read")[0].startswith("The model read about 13% of this article.")
    checked, unchecked = page.texts(".meaning")
    assert "against one passage" in checked and "was not checked" in unchecked
    browser.find_element("css selector", ".evidence summary").click()
    assert page.texts("mark") == [evidence, "The <b>firm</b>  will\nrefund $40"]
    assert not browser.find_elements("css selector", "b, i")
    doubted, unread = page.texts(".warnings")
    assert doubted.startswith("The article may not say this")
    assert unread.endswith("could not be checked: names, meaning.")


def test_the_page_keeps_the_article_submits_by_keys_and_names_a_banned_word(port, browser):
    page = Page(browser, port)
    page.type("Mayor slams the plan")
    page.run(
        "document.querySelector('#text').value = ''"
    )  # Or the browser itself would restore it.
    browser.refresh()
    assert browser.find_element("id", "text").get_property("value") == "Mayor slams the plan"
    assert browser.find_element("name", "diversity").is_displayed()
    answer = {
        "predictions": [{"summaries": ["Mayor slams U.S. plan"], "warnings": ["unmet: never"]}]
    }
    page.run("window.fetch = async () => Response.json(arguments[0])", answer)
    browser.find_element("name", "never").send_keys("shock, SLAMS, us")
    page.type(Keys.CONTROL + Keys.ENTER)
    assert page.wait_for(".warnings")[0].endswith("Never. This one has “SLAMS”, “us”.")


def test_an_export_with_one_summary_has_no_menu_of_alternatives(exported, browser, tmp_path):
    with running_server(exported("pretrained"), tmp_path / "log") as server:
        Page(browser, server.port)
        assert browser.find_element("name", "max_chars").is_displayed()
        assert not browser.find_element("name", "diversity").is_displayed()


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


def test_a_phone_shows_the_answer_and_only_the_last_copy_says_copied(port, browser, demo):
    page = Page(browser, port, 390, 664)
    assert len(page.submit(lines(demo / "test.src")[0])) == 2
    assert page.is_in_view("#summaries")
    page.run("navigator.clipboard.writeText = async () => {}")
    for button in browser.find_elements("css selector", "li button"):
        button.click()
    assert page.texts("li button") == ["Copy", "Copied"]
    page.submit("a " * 250_000, "#problem")
    assert page.is_in_view("#problem")


@pytest.mark.parametrize(
    ("typed", "lacking"),
    [
        ("ZOE; mill pond | 1,200, <b>otter</b>", "“<b>otter</b>”"),
        ('"zoë" “Mill” "pond road"，mil、200', "“pond road”, “mil”, “200”"),
        ("['Orsted’s', 'pónd']", "“pónd”"),
        ("池, 川", "“川”"),
    ],
)
def test_the_page_passes_phrases_on_whole_and_names_those_lacking(port, browser, typed, lacking):
    page = Page(browser, port)
    summary = "Zoë frees 1,200 carp in Ørsted's Mill Pond (水車池)"
    answer = {"predictions": [{"summaries": [summary], "warnings": ["unmet: must_include"]}]}
    page.run(
        """window.fetch = async (_, {body}) => (window.sent = body, Response.json(arguments[0]));
        document.querySelector('[name=must_include]').value = arguments[1]""",
        answer,
        typed,
    )
    assert page.submit("text", ".warnings")[0].endswith(f"Must include. This one lacks {lacking}.")
    assert page.run("return JSON.parse(window.sent)")["instances"][0]["must_include"] == typed


def test_the_lines_of_a_pasted_list_stay_apart(port, browser):
    page, field = Page(browser, port), browser.find_element("name", "never")
    page.type("mill pond\notter\n")
    page.type(Keys.CONTROL + "ac")
    field.send_keys(Keys.CONTROL + "v")
    assert field.get_property("value") == "mill pond, otter"


def test_the_page_keeps_the_possible_phrases_and_names_the_impossible_one(port, browser, demo):
    page, too_long = Page(browser, port), "a phrase that is longer than the whole limit"
    text = next(line for line in lines(demo / "test.src") if "Monday" in line)
    browser.find_element("name", "max_chars").send_keys("40")
    assert "monday" not in page.submit(text)[0].lower()
    browser.find_element("name", "must_include").send_keys(f"{too_long}; MONDAY")
    assert "monday" in page.submit(text)[0].lower()
    assert page.texts(".warnings li")[0].endswith(f"This one lacks “{too_long}”.")
