"""Trains, resumes, decodes and exports every model family: `python -m tests.gpu_check gpu`."""

import sys
import tempfile
from pathlib import Path

import tfsum
from tests.tiny_t5 import train_pieces, write_t5
from tfrecords_tools.base.command import set_up_tensorflow
from tfrecords_tools.corpus.generated import write_demo_corpus
from tfsum import api

TINY = "configs/tiny.flags"
FAMILIES = {
    "bpe": {"flagfile": TINY},
    "fre_f2h": {"flagfile": TINY, "model": "fre_f2h"},
    "headline": {"flagfile": ["configs/headline.flags", TINY], "accumulate_steps": 2},
    "umst_rpr": {"flagfile": TINY, "model": "umst_rpr", "clip_norm": 1.0},
    "t5": {"peak_learning_rate": 0.01},
}


def curve(model_dir, tag):
    """The values of a training curve, over all the times that the run was started."""
    import tensorflow as tf

    files = sorted(map(str, (model_dir / "events/train").iterdir()))
    events = (event for file in files for event in tf.compat.v1.train.summary_iterator(file))
    points = [(e.step, v.tensor) for e in events for v in e.summary.value if v.tag == tag]
    return [float(tf.make_ndarray(value)) for _, value in sorted(points, key=lambda p: p[0])]


def check(device, folder, families=FAMILIES, steps=100):
    """Returns each family's training tokens a second. The corpus is the generated one."""
    import tensorflow as tf

    corpus, speeds = write_demo_corpus(folder), {}
    texts = corpus.train_source.read_text().splitlines()
    (folder / "pretrained").mkdir()
    pieces = train_pieces(texts + corpus.train_target.read_text().splitlines())
    t5 = write_t5(folder / "pretrained", "flan", pieces)
    files = {name: value for name, value in vars(corpus).items() if name.startswith("train_")}
    data_dir = api.prepare(folder / "data", pretrained=t5, valid_size=20, **files)
    for name in families:
        model_dir = folder / name
        flags = {**FAMILIES[name], "pretrained": t5 if name == "t5" else None, "device": device}
        flags.update(data_dir=data_dir, precision="auto", log_steps=steps // 4)
        for limit in (steps // 2, steps):
            api.train(model_dir, train_steps=limit, **flags)
        losses = curve(model_dir, "loss")
        assert len(losses) == 4, f"{name} did not resume"
        assert losses[-1] < losses[0], f"{name} did not learn: its losses are {losses}"
        summaries = tfsum.load(model_dir).summarize(texts[:16])
        version = api.export(model_dir / "export", model_dir=model_dir, device=device)
        signature = tf.saved_model.load(str(version)).signatures["serving_default"]
        served = signature(text=tf.constant(texts[:16]))["summary"].numpy()
        same = sum(ours == theirs.decode() for ours, theirs in zip(summaries, served, strict=True))
        assert same >= 14, f"the export of {name} repeats only {same} of 16 summaries"
        speeds[name] = curve(model_dir, "tokens_per_second")[-1]
    return speeds


if __name__ == "__main__":
    set_up_tensorflow()
    with tempfile.TemporaryDirectory() as scratch:
        for family, speed in check(sys.argv[1], Path(scratch)).items():
            print(f"{family}: trained at {speed:,.0f} tokens/s, resumed, decoded and exported")
