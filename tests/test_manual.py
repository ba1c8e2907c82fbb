"""The manual and the examples do what they say, and what a release showed still exists."""

import contextlib
import json
import os
import re
import runpy
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import gpu_check, reference
from tests.helpers import ROOT, run, run_process
from tfsum import train

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_flag_and_name_that_a_released_guide_shows_is_still_there():
    """Take one out of released.json only with an upgrade step in the changelog."""
    surface = reference.surface()
    for name, shown in json.loads((ROOT / "tests/released.json").read_text()).items():
        is_command = name.startswith("python")
        assert [each for each in surface[name] if each in shown] == shown, name
        assert is_command or surface[name][:1] == shown[:1], name


def test_the_reference_is_that_of_the_code():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run make reference"


def test_trains_help_is_one_screen_of_real_flags_and_helpfull_has_them_all(capsys):
    flags, shown = set(reference.surface()["python -m tfsum.train"]), []
    for flag in ("--help", "--helpfull"):
        with pytest.raises(SystemExit):
            run(train, flag)
        shown.append(capsys.readouterr().out)
    short, full = (set(re.findall(r"--(\w+)", text)) for text in shown)
    assert shown[0].count("\n") <= 24
    assert short - flags == {"flagfile", "helpfull"}
    assert flags <= full


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_of_the_manual_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert anchor in anchors, f"{file}#{anchor}"


@pytest.mark.slow
def test_the_tutorial_runs_from_top_to_bottom(hub, tmp_path):
    hub("google-t5/t5-small")
    blocks = re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text())
    script = "".join(
        code if kind == "sh" else f"python <<'END'\n{code}END\n" for kind, code in blocks
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        script = script.replace("8501", str(free.getsockname()[1]))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = subprocess.Popen(
        ["bash", "-e", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        assert shell.wait(900) == 0
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    printed = shell.stdout.read()
    ours, copied = re.search(
        r"(?s)ROUGE-L +([\d.]+).*words scores .*? / ([\d.]+)\n", printed
    ).groups()
    assert float(ours) > float(copied) + 10
    assert re.search(r'"summary": "\w', printed)


@pytest.mark.slow
def test_the_example_of_the_whole_job_learns_and_exports(tmp_path):
    done = run_process("examples/whole_job.py", tmp_path, text=True)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"ROUGE-L is ([\d.]+)", done.stdout)[1]) > 90
    assert (tmp_path / "export/1/saved_model.pb").exists()


@pytest.mark.slow
def test_the_example_of_the_layers_learns_and_gives_the_same_outputs_in_a_fresh_process(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "argv", ["own_model.py", str(tmp_path)])
    made = runpy.run_path(str(ROOT / "examples/own_model.py"))
    assert made["accuracy"] > 0.9
    inputs = [values[:20] for values in made["test_inputs"]]
    np.save(tmp_path / "inputs.npy", inputs)
    script = (
        "import os, sys, keras, numpy, tfsum.layers; os.chdir(sys.argv[1]); "
        "model = keras.models.load_model('model.keras'); "
        "numpy.save('outputs.npy', model(list(numpy.load('inputs.npy'))))"
    )
    assert run_process("-c", script, tmp_path).returncode == 0
    expected = made["predictor"](inputs)
    np.testing.assert_allclose(np.load(tmp_path / "outputs.npy"), expected, atol=1e-5)


@pytest.mark.slow
def test_the_gpu_check_passes_on_the_cpu(tmp_path):
    assert gpu_check.check_path("cpu", tmp_path, "bpe", "uncompiled", steps=20) > 0
