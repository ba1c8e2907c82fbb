import csv
import re

import pytest
import tensorflow as tf

from tests.helpers import run, write
from tfrecords_tools.base.errors import InputError
from tfsum import report
from tfsum.store.study_note import StudyNote
from tfsum.studies.reports.figures import cross_entropy_figure
from tfsum.studies.reports.systems import Run, System

MARKUP = "=<script>$x_$</script>"


def fake_run(folder, name, depth, seed, summary):
    """Two epochs of a minute each, resumed from the first after a lost step."""
    flags = {"seed": str(seed)}
    StudyNote(name=name, sweep=["encoder_layers", depth], flags=flags, reached={}).write(folder)
    (folder / "tests").mkdir()
    for test_set in ("mine", "shown"):
        write(folder / f"tests/{test_set}.txt", [summary] * 4)
    for part, steps in enumerate([[10, 15], [15, 20]]):
        for kind in ("train", "validation"):
            events = str(folder / "events" / kind)
            with tf.summary.create_file_writer(events, filename_suffix=str(part)).as_default():
                for step in steps:
                    values = {"epoch": step / 10, "seconds": 60 if step == 10 else 30}
                    values = values if kind == "train" else {"rouge2": step, "rougeL": step + seed}
                    for tag, value in {**values, "cross_entropy": 100 / step}.items():
                        tf.summary.scalar(tag, value, step)
    return folder


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_report_pools_seeds_and_keeps_text_as_text(tmp_path):
    runs = [
        fake_run(tmp_path / "a1", "plain", "12", 1, "a x y z"),
        fake_run(tmp_path / "a2", "plain", "12", 2, "a b y z"),
        fake_run(tmp_path / "b", "plain", "6", 1, "a b c z"),
        fake_run(tmp_path / "c", MARKUP, "6", 1, MARKUP),
    ]
    sources = f"--input={write(tmp_path / 'src', ['a b c d ' + 'e' * 99] * 4)}"
    references = f"--references={write(tmp_path / 'tgt', ['a b c d'] * 4)}"
    sets = [
        write(tmp_path / "mine.flags", [sources, references, "--protocol=duc"]),
        write(tmp_path / "shown.flags", [sources]),
    ]
    out = tmp_path / "out"
    flags = {"runs": ",".join(map(str, runs)), "test_sets": ",".join(map(str, sets))}
    run(report, output_dir=out, **flags)

    scores = table(out / "scores-mine.csv")
    assert [float(row["ROUGE-1"]) for row in scores] == [37.5, 75, 0, 100]
    assert float(scores[0]["ROUGE-1 low"]) <= 25 and float(scores[0]["ROUGE-1 high"]) >= 50
    assert float(scores[3]["Full-length F1 1"]) == pytest.approx(800 / 9, abs=1e-3)
    assert float(table(out / "differences-mine.csv")[0]["ROUGE-1"]) == 37.5
    training = table(out / "training.csv")[0]
    assert (training["Seeds"], training["Minutes per epoch"]) == ("2", "1.0")
    assert training["Validation ROUGE-L"] == "21.5"
    assert table(out / "examples-shown.csv")[3]["Text"] == f"'{MARKUP}"
    assert {row["Test set"][:8] for row in table(out / "published.csv")} == {"DUC 2003", "DUC 2004"}
    page = (out / "report.html").read_text()
    assert "On mine, plain encoder_layers=6 (1 seed) is best, with a ROUGE-L of 75.00." in page
    assert "That is 37.50 above plain encoder_layers=12 (2 seeds)" in page
    assert "No model beats the baseline (first 75 characters), which has 100.00." in page
    assert '<td class="number">&lt; 0.001<' in page and ">0.001<" not in page
    assert "<script" not in page and "=&lt;script&gt;" in page
    assert re.findall('src="(.{10})', page) == ["data:image"] * 3
    assert {path.stem for path in out.glob("*.png")} == {
        "validation",
        "cross-entropy",
        "sweep-mine",
    }

    write(out / "notes.txt", ["mine"])
    run(report, output_dir=out, runs=runs[0])
    assert (out / "notes.txt").exists() and not (out / "scores-mine.csv").exists()
    write(runs[0] / "tests/mine.txt", ["a"])
    with pytest.raises(InputError, match="mine.txt has 1 lines, but its texts 4"):
        run(report, output_dir=out, **flags)


def test_a_single_training_point_is_drawn(tmp_path):
    def figure(cross_entropy):
        train = {"epoch": {0: 0.0, 100: 1.0, 200: 2.0}, "cross_entropy": {100: cross_entropy}}
        run = Run(tmp_path, train, {"cross_entropy": {0: 9.0, 200: 1.0}}, None)
        return cross_entropy_figure([System("short", {}, [run])]).png

    assert figure(3.0) == figure(3.0) != figure(7.0)


def test_the_baseline_copies_the_text_and_not_its_html(tmp_path):
    sources = write(tmp_path / "src", [f'<img src="{"x" * 99}"><p>a b</p>'] * 4)
    references = write(tmp_path / "tgt", ["a b"] * 4)
    test_set = write(tmp_path / "mine.flags", [f"--input={sources}", f"--references={references}"])
    folder = fake_run(tmp_path / "run", "plain", "2", 1, "a")
    run(report, output_dir=tmp_path / "out", runs=folder, test_sets=test_set)
    assert float(table(tmp_path / "out/scores-mine.csv")[-1]["ROUGE-1"]) == 100


@pytest.mark.parametrize("width", [390, 1920])
def test_the_page_can_be_read_on_a_phone_and_on_a_desk(tmp_path, browser, width):
    name = "a_long_name+--with_a_flag=1"
    runs = [fake_run(tmp_path / depth, name, depth, 1, "a b") for depth in ("2", "4")]
    text = write(tmp_path / "text", ["a b c d"] * 4)
    test_set = write(tmp_path / "mine.flags", [f"--input={text}", f"--references={text}"])
    run(report, output_dir=tmp_path / "out", runs=",".join(map(str, runs)), test_sets=test_set)
    screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get((tmp_path / "out/report.html").as_uri())

    def of_each(selector, expression):
        found = f"[...document.querySelectorAll('{selector}')]"
        return browser.execute_script(f"return {found}.map((it) => {expression})")

    assert of_each("html", "it.scrollWidth <= it.clientWidth") == [True]
    assert min(of_each("img", "it.width / it.naturalWidth")) > 0.8  # Its text is 14 px high.
    assert any(of_each(".table", "(it.scrollLeft = 9999, it.scrollLeft)")) == (width == 390)
    names = of_each("td:first-child", "it.getBoundingClientRect()")
    assert min(box["left"] for box in names) >= 0
    assert max(box["width"] for box in names) < width / 2


@pytest.mark.slow
def test_a_report_gives_the_share_that_a_judge_finds_supported(hub, tmp_path):
    true, false = "Firm to refund $40", "Customers must pay the firm $40"
    runs = [("a", 1, true), ("a", 2, false), ("b", 1, true)]
    runs = [fake_run(tmp_path / f"{name}{seed}", name, "1", seed, x) for name, seed, x in runs]
    sources = write(tmp_path / "src", ["The firm will refund $40 to each customer."] * 4)
    test_set = write(tmp_path / "mine.flags", [f"--input={sources}", f"--references={sources}"])
    flags = {"runs": ",".join(map(str, runs)), "test_sets": test_set}
    run(report, output_dir=tmp_path / "out", judge=hub("google/flan-t5-base"), **flags)
    scores = table(tmp_path / "out/scores-mine.csv")
    assert [row["Supported"] for row in scores] == ["50.0", "100.0", ""]
