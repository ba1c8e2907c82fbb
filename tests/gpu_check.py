"""The test on a card: `python -m tests.gpu_check gpu`. With `cpu`, it tries itself without one.

Every family is trained compiled and uncompiled, and compared with the CPU. Each run is a process of
its own, as a user would start it, and must print none of TensorFlow's log.
"""

import functools
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tfrecords_tools.base.command import quiet_tensorflow, set_up_tensorflow
from tfrecords_tools.corpus.generated import write_demo_corpus

TINY = "--flagfile=configs/tiny.flags"
PRETRAINED = ["--peak_learning_rate=0.01", "--schedule=inverse_sqrt", "--max_length=16"]
FAMILIES = {
    "bpe": [TINY],
    "fre_f2h": [TINY, "--model=fre_f2h"],
    "headline": ["--flagfile=configs/headline.flags", TINY, "--accumulate_steps=2"],
    "umst_rpr": [TINY, "--model=umst_rpr", "--clip_norm=1"],
    "t5": [*PRETRAINED, "--prefix=summarize:"],
    "bart": [*PRETRAINED, "--lora_rank=4"],
}
# A GPU and the CPU would draw different masks.
NO_CHANCE = [f"--{name}dropout=0" for name in ("", "attention_", "relu_", "word_")]
PATHS = {"compiled": "--jit_compile", "uncompiled": "--nojit_compile"}
TEXTS, LEAST_SAME = 16, 14  # Another order of sums may change a close choice of words.


def command(name, *flags):
    """Runs a command, and returns the lines of its output."""
    arguments = [sys.executable, "-m", name, *map(str, flags)]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 0, f"{' '.join(arguments)} failed:\n{done.stderr}"
    noise = re.findall(r"(?m)^(?:[IWE]\d{4} |WARNING).*", done.stderr)
    assert not noise, f"{name} printed TensorFlow's log: {noise}"
    return done.stdout.splitlines()


def curve(model_dir, tag):
    """The values of a training curve, over all the times that the run was started."""
    import tensorflow as tf

    files = sorted(map(str, (model_dir / "events/train").glob("events.*")))
    events = map(tf.compat.v1.Event.FromString, tf.data.TFRecordDataset(files).as_numpy_iterator())
    points = [(e.step, v.tensor) for e in events for v in e.summary.value if v.tag == tag]
    return [float(tf.make_ndarray(value)) for _, value in sorted(points, key=lambda p: p[0])]


@functools.cache
def prepared(folder, name):
    """Prepares the generated corpus for a family. Returns the flags that name its data."""
    from tests.tiny_bart import write_bart
    from tests.tiny_t5 import train_pieces, write_t5

    corpus, data_dir = write_demo_corpus(folder / "corpus"), folder / f"data-{name}"
    texts = [
        *corpus.train_source.read_text().splitlines(),
        *corpus.train_target.read_text().splitlines(),
    ]
    own = []
    if name in ("t5", "bart"):
        (hub := folder / f"hub-{name}").mkdir()
        write_t5(hub, "flan", train_pieces(texts)) if name == "t5" else write_bart(hub, texts)
        own = [f"--pretrained={hub}"]
    else:
        data_dir = folder / "data"
    files = [f"--{key}={path}" for key, path in vars(corpus).items() if path and "train_" in key]
    if not data_dir.exists():
        command(
            "tfrecords_tools.prepare", f"--data_dir={data_dir}", "--valid_size=20", *files, *own
        )
        (folder / "texts").write_text("\n".join(texts[:TEXTS]) + "\n")
    return [f"--data_dir={data_dir}", *own]


def train(model_dir, steps, *flags):
    command("tfsum.train", *flags, f"--model_dir={model_dir}", f"--train_steps={steps}")


def check_path(device, folder, name, path, steps):
    """Trains on one path, and compares with the CPU. Returns the tokens a second."""
    model_dir, twin = folder / f"{name}-{path}", folder / f"{name}-{path}-cpu"
    flags = [*FAMILIES[name], *prepared(folder, name), PATHS[path]]
    train(model_dir, steps, *flags, f"--device={device}", f"--log_steps={steps // 2}")
    (first, last), speed = curve(model_dir, "loss"), curve(model_dir, "tokens_per_second")[-1]
    assert last < first, f"{name} did not learn: its loss went from {first} to {last}"

    # Both resume from one checkpoint, on the same batches. The CPU computes in float32.
    shutil.copytree(model_dir, twin)
    for each, where in ((model_dir, device), (twin, "cpu")):
        train(each, steps + 3, *flags, *NO_CHANCE, f"--device={where}", "--log_steps=1")
    ours, theirs = (curve(each, "loss")[2:] for each in (model_dir, twin))
    assert len(ours) == 3, f"{name} did not resume"
    np.testing.assert_allclose(ours, theirs, rtol=0.03, atol=0.02, err_msg=f"{name}, {path}")

    given = f"--model_dir={model_dir}", f"--input={folder / 'texts'}"
    ours = command("tfsum.summarize", *given, f"--device={device}", PATHS[path])
    theirs = command("tfsum.summarize", *given, "--device=cpu")
    assert_mostly_same(ours, theirs, f"the CPU's summaries from {name}")
    return speed


def check_export(device, folder, model_dir):
    import tensorflow as tf

    given, texts = (
        (f"--model_dir={model_dir}", f"--device={device}", "--jit_compile"),
        folder / "texts",
    )
    command("tfsum.export", *given, f"--export_dir={model_dir / 'export'}")
    signature = tf.saved_model.load(str(model_dir / "export/1")).signatures["serving_default"]
    served = signature(text=tf.constant(texts.read_text().splitlines()))["summary"].numpy()
    ours = command("tfsum.summarize", *given, f"--input={texts}")
    assert_mostly_same(ours, [summary.decode() for summary in served], f"{model_dir}'s export")


def assert_mostly_same(ours, theirs, what):
    same = sum(one == other for one, other in zip(ours, theirs, strict=True))
    assert same >= LEAST_SAME, f"only {same} of {TEXTS} summaries equal {what}"


def check(device, folder, steps=100):
    """Yields a line on each thing that has passed."""
    for name in FAMILIES:
        for path in PATHS:
            speed = check_path(device, folder, name, path, steps)
            yield f"{name}, {path}: {speed:,.0f} tokens/s, with the CPU's loss and summaries"
        check_export(device, folder, folder / f"{name}-compiled")
        yield f"{name}: exported"
    base, steps = folder / "base", 10 * steps if device == "gpu" else 4
    flags = "--flagfile=configs/base.flags", *prepared(folder, "bpe"), PATHS["compiled"]
    train(base, steps, *flags, f"--device={device}", f"--log_steps={steps // 2}")
    yield f"base.flags: {curve(base, 'tokens_per_second')[-1]:,.0f} tokens/s"


if __name__ == "__main__":
    set_up_tensorflow()
    quiet_tensorflow()
    with tempfile.TemporaryDirectory() as scratch:
        for line in check(sys.argv[1], Path(scratch)):
            print(line, flush=True)
