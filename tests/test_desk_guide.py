"""The commands of "A month at the desk", with a tiny T5 in place of the recipe's."""

import csv
import importlib
import json
import re
import shlex
import shutil
import tarfile

import numpy as np
import openpyxl
import pytest
import tensorflow as tf

import tfsum
from tests.helpers import ROOT, lines, run, run_process, wait_for, write
from tests.tfsum.serving.client import call
from tfsum import train
from tfsum.api import checking
from tfsum.benchmarks.serving import running_server

CLIENT = """
import json, sys
import tensorflow as tf, tensorflow_text

tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
model, texts = tf.saved_model.load(sys.argv[1]), sys.argv[2:]
unasked = {"max_chars": -1, "must_include": "", "never": "", "faithful": -1, "diversity": -1.0}
inputs = {name: tf.constant([value] * len(texts)) for name, value in unasked.items()}
found = model.signatures["with_checks"](text=tf.constant(texts), **inputs)
assert not any(name.startswith(("tfsum", "tfrecords_tools")) for name in sys.modules)
evidence = [text.decode() for text in found["evidence"].numpy()[:, 0]]
print(json.dumps([found["support"].numpy()[:, 0].tolist(), evidence]))
"""


def workbook(path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def follow(block):
    for line in block.replace("\\\n", "").splitlines():
        _, _, module, *arguments = shlex.split(line)
        run(importlib.import_module(module), *arguments)


@pytest.mark.slow
def test_a_month_at_the_desk(tiny_t5, demo, tmp_path, monkeypatch, capsys):
    guide, flan = (ROOT / "docs/desk.md").read_text(), tiny_t5("flan")
    review, correct, retrain, compare, swap = re.findall(r"(?ms)^```sh\n(.*?)^```", guide)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checking, "USUAL_JUDGE", str(flan))
    (tmp_path / "configs").mkdir()
    recipe = f"--pretrained={flan} --judge={flan} --lora_rank=2 --prefix=x --train_steps=10 "
    recipe += "--lvt_size=50 --lvt_negatives=8 --max_length=6 --min_length=6 --nofaithful"
    write(tmp_path / "configs/pretrained.flags", recipe.split())
    pairs = list(zip(lines(demo / "train.src"), lines(demo / "train.tgt"), strict=True))
    workbook("archive.xlsx", ["text", "headline"], *pairs[:200])
    workbook("stories.xlsx", ["text"], *(pair[:1] for pair in pairs[200:204]))
    flags = {"train_file": "archive.xlsx", "source_column": "text", "target_column": "headline"}
    run(train, "--flagfile=configs/pretrained.flags", model_dir="runs/june", test_size=3, **flags)
    with tarfile.open(ROOT / "tests/formats/3.tar.xz") as archive:  # Any export will do to start.
        archive.extractall("released", filter="data")
    shutil.copytree(next(tmp_path.glob("released/**/saved_model.pb")).parent, "export/1")

    with running_server(tmp_path / "export", tmp_path / "log") as server:
        follow(review)
        header, *rows = openpyxl.load_workbook("july.xlsx").active.values
        assert header[-3:] == ("warnings", "support", "evidence")
        assert any("unsupported" in row[-3] for row in rows)
        workbook("july.xlsx", header, *((*pair, *rows[0][2:]) for pair in pairs[200:260]))
        follow(correct)
        assert "checked_support" in next(openpyxl.load_workbook("checked.xlsx").active.values)
        follow(retrain)
        follow(compare)
        assert "against the baseline" in capsys.readouterr().out
        follow(swap)
        wait_for(lambda: call(server.port, None, "/healthz")[1]["version"] == 2)
        new = list(csv.DictReader(lines(tmp_path / "new.csv")))
        texts = [row["source"] for row in new]
        answer = call(server.port, {"instances": texts})[1]["predictions"]
        assert [each["summary"] for each in answer] == [row["summary"] for row in new]

    done = run_process("-c", CLIENT, tmp_path / "export/2", *texts, text=True)
    assert done.returncode == 0, done.stderr
    support, evidence = json.loads(done.stdout)
    assert max(support) > 0.002
    assert support == pytest.approx([float(row["support"] or -1) for row in new], abs=6e-4)
    assert evidence == [row["evidence"] for row in new]
    stored = tf.train.list_variables("export/2/variables/variables")
    weights = tfsum.load("runs/july").model.count_params()
    assert sum(np.prod(shape) for _, shape in stored if shape) < 1.1 * weights
