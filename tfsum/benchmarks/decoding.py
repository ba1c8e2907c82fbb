"""The suite `decode`, which times source ids to summary ids with equal weights on all sides."""

import dataclasses
import itertools
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tqdm import trange

from tfrecords_tools.base.processor import halve_threads
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.vocabulary import RESERVED
from tfsum.benchmarks import peers, tf_models, workload
from tfsum.benchmarks.commands import first_texts
from tfsum.benchmarks.timing import (
    Comparison,
    Rival,
    Turn,
    decoding_turn,
    time_in_turns,
    two_at_once,
)
from tfsum.benchmarks.training import model_updates
from tfsum.converters import ct2, official
from tfsum.inference.batching import sorted_batches
from tfsum.inference.summarizer import Summarizer
from tfsum.models.catalogue import build_model
from tfsum.models.quantizing import quantize
from tfsum.models.transformer import Transformer
from tfsum.search.beam import search
from tfsum.settings.configs import Size
from tfsum.settings.decoding import BATCH_SIZE, OFFICIAL_SEARCH, Decoding, SavedWeights
from tfsum.store.checkpoints import load_model
from tfsum.store.shortlist import Shortlist

TEACHING_STEPS = 400
# Sentences in a turn, against each rival.
OFFICIAL_SENTENCES, CT2_SENTENCES = 64, 1024
_OFFICIAL_BATCH = 32  # tf-models' own default.
VMAP_BATCH = 8  # CTranslate2's best size with a vmap, as it joins all of a batch's shortlists.


class Subject(NamedTuple):
    """A model, and the ids of sources to summarize."""

    model: Transformer
    shortlist: Shortlist
    sources: tf.RaggedTensor


def synthetic_subject(size: Size) -> Subject:
    """Returns a model that is trained on synthetic pairs just until it ends its summaries.

    With random weights, every summary would run to the length limit.
    """
    keras.utils.set_random_seed(0)
    model = build_model(size.model, {"subwords": workload.SUBWORDS})
    training = dataclasses.replace(size.training, peak_learning_rate=0.006, warmup_steps=50)
    batches = workload.training_batches(workload.SUBWORDS, 512, TEACHING_STEPS)
    teach = model_updates(model, training, [[batch] for batch in batches])
    for number in trange(len(batches), desc="teaching a model", disable=None, leave=False):
        teach(number)
    rows = workload.pairs(workload.SUBWORDS, 40_000)
    shortlist = Shortlist.from_ids([(rows["source"], rows["target"])], workload.SUBWORDS)
    return Subject(model, shortlist, rows["source"])


def trained_subject(model_dir: Path, texts: Path) -> Subject:
    model, shortlist = load_model(SavedWeights(model_dir=model_dir))[1], Shortlist.read(model_dir)
    lines = first_texts(texts, 100 * CT2_SENTENCES)
    summarizer = Summarizer(model, Featurizer.read(model_dir), shortlist, Decoding())
    return Subject(model, shortlist, summarizer.source_ids(lines))


def batches_by_round(
    sources: tf.RaggedTensor, each: int, rounds: int, batch_size: int
) -> list[list[np.ndarray]]:
    """Returns the batches of the warm-up and of each round: `each` sources, sorted by length."""
    result = []
    for rows in np.resize(np.arange(sources.nrows()), [rounds + 1, each]):
        parts = sorted_batches(sources.row_lengths().numpy()[rows].tolist(), batch_size)
        result.append([tf.gather(sources, rows[part]).to_tensor().numpy() for part in parts])
    return result


def _decoding(
    kind: type[Transformer],
    config: dict[str, Any],
    weights: list[np.ndarray],
    shortlist: Shortlist,
    settings: Decoding,
    rounds: Sequence[Sequence[np.ndarray]],
    in_int8: bool,
) -> Turn:
    halve_threads()
    model = kind.from_config(config)
    model.set_weights(weights)
    if in_int8:
        quantize(model)
    return search_turn(model, settings, shortlist, rounds)


def search_turn(
    model: Transformer,
    settings: Decoding,
    shortlist: Shortlist | None,
    rounds: Sequence[Sequence[np.ndarray]],
) -> Turn:
    decode = tf.function(
        lambda source: search(model, {"source": source}, settings, None, shortlist).ids[:, 0],
        input_signature=[tf.TensorSpec([None, None], tf.int32)],
        autograph=False,
    )
    return decoding_turn(partial(two_at_once, decode), rounds)


def mean_length(rounds: list[list[list[Any]]]) -> float:
    return float(np.mean([len(ids) for found in rounds for ids in found]))


def our_search(
    subject: Subject, settings: Decoding, rounds: list[list[np.ndarray]], in_int8: bool = False
) -> Rival:
    config, weights = subject.model.get_config(), subject.model.get_weights()
    kind = type(subject.model)
    return partial(_decoding, kind, config, weights, subject.shortlist, settings, rounds, in_int8)


def write_for_ct2(subject: Subject, settings: Decoding, folder: Path) -> None:
    """Writes the model for CTranslate2, with each ordinary token spelled as its id."""
    tokens = [*RESERVED, *map(str, range(len(RESERVED), subject.model.vocab_size))]
    ct2.write_model(subject.model, tokens, subject.shortlist, settings.shortlist, folder)


def against_official(subject: Subject, rounds: int) -> Comparison:
    """Compares tfsum with tf-models, both using the settings of tf-models' own search."""
    model, exact = subject.model, dataclasses.replace(OFFICIAL_SEARCH, min_length=0)
    official.official_params(model.settings, 0)  # Refuses what the rivals can't run.
    batches = batches_by_round(subject.sources, OFFICIAL_SENTENCES, rounds, _OFFICIAL_BATCH)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        official.export_checkpoint(model, folder)
        theirs = partial(
            tf_models.decoding, model.settings, model.vocab_size, folder, exact, batches
        )
        rivals: dict[str, Rival] = {
            "tfsum": our_search(subject, exact, batches),
            "tf-models": theirs,
        }
        speeds, outputs = time_in_turns(rivals, rounds)
    each = (itertools.chain(*found) for found in outputs.values())
    same = float(np.mean([a == b for a, b in zip(*each, strict=True)]))
    length = mean_length(outputs["tfsum"])
    return Comparison.of(speeds, "sentences", same_outputs=same, mean_ids=length)


def against_ct2(subject: Subject, rounds: int) -> Comparison:
    """Compares tfsum's default search with CTranslate2's faster run, with or without shortlist."""
    fast = Decoding()
    batches = partial(batches_by_round, subject.sources, CT2_SENTENCES, rounds)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        write_for_ct2(subject, fast, folder)
        theirs = {
            name: partial(peers.ct2_decoding, folder, fast, use_vmap, batches(size))
            for name, use_vmap, size in (
                ("ctranslate2 with vmap", True, VMAP_BATCH),
                ("ctranslate2", False, BATCH_SIZE),
            )
        }
        speeds, outputs = time_in_turns(
            {"tfsum": our_search(subject, fast, batches(BATCH_SIZE)), **theirs}, rounds
        )
    best, other = sorted(theirs, key=lambda name: -speeds[name].median)
    return Comparison.of(
        {name: speeds[name] for name in ("tfsum", best, other)},
        "sentences",
        mean_ids=mean_length(outputs["tfsum"]),
        peer_mean_ids=mean_length(outputs[best]),
    )
