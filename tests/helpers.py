import collections
import contextlib
import functools
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfrecords_tools.base import plugins
from tfrecords_tools.features.registry import FEATURES
from tfrecords_tools.tables.reading import Reading
from tfrecords_tools.tables.table import Table
from tfsum.layers.room import FixedRoom
from tfsum.models.catalogue import build_model
from tfsum.search.beam import Hypotheses, search
from tfsum.settings import registry
from tfsum.settings.decoding import Decoding
from tfsum.settings.model import OWN_SETTINGS, ModelSettings
from tfsum.training.feeding import as_sent

ROOT = Path(__file__).parent.parent
SIZES = {"words": 200, "subwords": 50, "tags": 5, "entities": 5}


def lines(path):
    return path.read_bytes().decode().removesuffix("\n").split("\n")


def write(path, texts):
    path.write_bytes("".join(text + "\n" for text in texts).encode())
    return path


def read_table(path, columns=("source", "target"), **reading):
    return Table.find(path, Reading(**reading)).texts(columns)


def run(command, *arguments, **flags):
    """Runs a command's module in this process."""
    command.main([*arguments, *(f"--{name}={value}" for name, value in flags.items())])


def run_process(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, cwd=ROOT, timeout=300, **options)


def start_process(*arguments, log, **environment):
    with log.open("ab") as file:
        command, env = [sys.executable, *map(str, arguments)], os.environ | environment
        return subprocess.Popen(command, stdout=file, stderr=file, cwd=ROOT, env=env)


def wait_for(condition, *processes):
    """Returns the condition's first true value. The processes must live until then."""
    deadline = time.monotonic() + 240
    while not (found := condition()):
        assert time.monotonic() < deadline
        assert all(process.poll() is None for process in processes) or condition()
        time.sleep(0.01)
    return found


def stored(model_dir):
    """The newest checkpoint's weights and optimizer."""
    reader = tf.train.load_checkpoint(str(model_dir / "checkpoints"))
    names = [n for n in reader.get_variable_to_shape_map() if n.startswith(("weights", "optim"))]
    return {name: reader.get_tensor(name) for name in names}


def assert_same_weights(model_dir, other, atol):
    found = stored(model_dir)
    for name, value in stored(other).items():
        np.testing.assert_allclose(found[name], value, atol=atol, rtol=1e-5, err_msg=name)


def odd_texts(seed, count):
    """Awkward texts, and then random mixtures of any Unicode."""
    rng = random.Random(seed)
    fixed = [
        "",
        " \t\u3000",
        "👩‍👩‍👧🇳🇴",
        "\0",
        "a\0b",
        "\u202eשלום مرحبا",
        "<unk>",
        "</s>",
        "<s> <pad>",
    ]
    fixed += [
        "e" + "\u0301" * 300,
        "\ufeff",
        "\u2028\x85\x1c",
        "▁",
        "##",
        '"',
        "\\1",
        "x" * 100_000,
    ]
    codes = [*range(0xD800), *range(0xE000, 0x20000), 0x10FFFF]

    def piece():
        drawn = chr(rng.choice(codes)), chr(rng.randrange(128))
        return rng.choice([*drawn, " ", "the 12 ", rng.choice(fixed[:-1])])

    return fixed + ["".join(piece() for _ in range(rng.randint(1, 30))) for _ in range(count)]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@functools.cache
def two_devices():
    """One strategy for all tests: a second would reuse the first one's collective keys."""
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def small_model(name="bpe", seed=0, precision="float32", **changes):
    """An untrained model, without dropout unless asked."""
    keras.utils.set_random_seed(seed)
    settings = {
        "hidden_size": 32,
        "filter_size": 48,
        "num_heads": 4,
        "encoder_layers": 1,
        "decoder_layers": 1,
        "dropout": 0.0,
        "attention_dropout": 0.0,
        "relu_dropout": 0.0,
        "lvt_size": 40,
        "lvt_negatives": 8,
    }
    return build_model(ModelSettings(model=name, **settings | changes), SIZES, precision)


@contextlib.contextmanager
def optimizing_graphs():
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


def random_batch(model, seed, size=4, source=7, target=5):
    """Rows of different lengths, each ending in EOS; the first has no padding."""
    rng = np.random.default_rng(seed)

    def ids(width):
        lengths = np.array([width, *rng.integers(2, width + 1, size - 1)])[:, None]
        values = rng.integers(3, model.vocab_size, (size, width))
        return np.select([np.arange(width) < lengths - 1, np.arange(width) < lengths], [values, 1])

    batch = {"source": ids(source), "target": ids(target)}
    if "word_ids" in model.features:
        structure = random_structure(rng, batch["source"])
        batch.update({name: structure[name] for name in model.features if name in structure})
    for name in (name for name in model.features if name not in batch):
        batch[name] = rng.integers(1, SIZES["tags"] + 1, (size, source)) * (batch["source"] > 1)
    return {name: tf.constant(values, tf.int32) for name, values in batch.items()}


def in_fixed_room(model, batch, rows=6, width=16, **sizes):
    """The batch as a compiled step takes it: padded, with empty rows, and with room to spare."""
    padded = {n: tf.pad(x, [[0, rows - len(x)], [0, width - x.shape[1]]]) for n, x in batch.items()}
    usual = collections.defaultdict(lambda: 48, vocabulary=96, subwords=160, phrases=144)
    return as_sent(model.arrange(padded, FixedRoom(usual | sizes)))


def random_structure(rng, source):
    """Groups subwords into words at random, and gives the words a random forest."""
    starts = (rng.random(source.shape) < 0.6) | (source == 1) | (np.arange(source.shape[1]) == 0)
    word_ids = np.cumsum(starts, axis=1) * (source > 0)
    heads = np.zeros((len(source), word_ids.max()), int)
    for row, count in enumerate(word_ids.max(axis=1) - 1):
        order = rng.permutation(count) + 1
        for place, word in enumerate(order):
            heads[row, word - 1] = rng.choice([0, *order[:place]])
    return {"word_ids": word_ids, "heads": heads}


def find(model, batch, ban=None, shortlist=None, size=0, stop_early=False, **settings):
    """By default tf-models' own search. Without `n_best`, each source has its best alone."""
    measure = settings.pop("measure", None)
    decoding = Decoding(shortlist=size, stop_early=stop_early, **settings)
    found = tf.function(
        lambda: search(model, batch, decoding, ban, shortlist, measure), autograph=False
    )()
    return found if "n_best" in settings else Hypotheses(*(part[:, 0] for part in found))


def conllu(*sentences):
    """The lines of sentences written as `form/tag/head form/tag/head`."""
    rows = []
    for sentence in sentences:
        for number, word in enumerate(sentence.split(), 1):
            form, tag, head = word.rsplit("/", 2)
            rows.append(f"{number}\t{form}\t_\t_\t{tag}\t_\t{head}\t_\t_\t_")
        rows.append("")
    return rows


def all_but(allowed):
    """Bans every other id but EOS."""
    return lambda ids: tf.reduce_all(ids[:, :, None] != [1, *allowed], axis=2)


def log_softmax(logits):
    shifted = np.asarray(logits, np.float64) - np.max(logits, axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def forget_plugins():
    for known in (plugins.LOADED, registry._REGISTERED, OWN_SETTINGS, FEATURES):
        known.clear()
