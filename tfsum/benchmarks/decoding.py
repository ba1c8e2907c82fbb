"""The suites `decode` and `decode_t5`, which time source ids to summary ids with equal weights."""

import dataclasses
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tqdm import trange

from tfrecords_tools.base.hub import Snapshot
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.vocabulary import RESERVED
from tfsum.benchmarks import peers, tf_models, workload
from tfsum.benchmarks.commands import first_texts
from tfsum.benchmarks.finetuning import T5_SMALL
from tfsum.benchmarks.timing import Comparison, Rival, Turn, decoding_turn, time_in_turns
from tfsum.benchmarks.training import model_updates
from tfsum.converters import ct2, hugging_face, official
from tfsum.inference.summarizer import Summarizer, sorted_batches, two_at_once
from tfsum.models.catalogue import build_model
from tfsum.models.pretrained import load_pretrained
from tfsum.models.transformer import Transformer
from tfsum.search.beam import search
from tfsum.settings.configs import Size
from tfsum.settings.decoding import BATCH_SIZE, OFFICIAL_SEARCH, Decoding, SavedWeights
from tfsum.settings.processor import halve_threads
from tfsum.store.checkpoints import load_model
from tfsum.store.shortlist import Shortlist

TEACHING_STEPS = 400
# Sentences in a turn, against each rival.
OFFICIAL_SENTENCES, CT2_SENTENCES = 64, 1024
_OFFICIAL_BATCH = 32  # tf-models' own default.
_VMAP_BATCH = 8  # CTranslate2's best size with a vmap, as it joins all of a batch's shortlists.
T5_TEXTS = 64  # The number of texts in a turn of `decode_t5`.
_HEADLINE_PIECES = 18
# Each peer's fastest batch size for T5 without a vmap.
_TRANSFORMERS_BATCH, _T5_CT2_BATCH, _INT8_BATCH = 64, 32, 16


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
) -> Turn:
    halve_threads()
    model = kind.from_config(config)
    model.set_weights(weights)
    decode = tf.function(
        lambda source: search(model, {"source": source}, settings, None, shortlist).ids[:, 0],
        input_signature=[tf.TensorSpec([None, None], tf.int32)],
        autograph=False,
    )
    return decoding_turn(partial(two_at_once, decode), rounds)


def mean_length(rounds: list[list[list[Any]]]) -> float:
    return float(np.mean([len(ids) for found in rounds for ids in found]))


def our_search(subject: Subject, settings: Decoding, rounds: list[list[np.ndarray]]) -> Rival:
    config, weights = subject.model.get_config(), subject.model.get_weights()
    kind = type(subject.model)
    return partial(_decoding, kind, config, weights, subject.shortlist, settings, rounds)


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
                ("ctranslate2 with vmap", True, _VMAP_BATCH),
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


def _synthetic_t5_subject() -> Subject:
    model, _ = load_pretrained(T5_SMALL)
    batches = workload.briefs(model.vocab_size, 1, 4000)
    sources, targets = (
        tf.ragged.constant([batch[side][0] for batch in batches], tf.int32)
        for side in ("source", "target")
    )
    return Subject(model, Shortlist.from_ids([(sources, targets)], model.vocab_size), sources)


def decode_t5_suite(
    model_dir: Path | None, texts: Path | None, rounds: int
) -> Iterator[tuple[str, Comparison]]:
    """Yields tfsum's decoding speed against that of `transformers`, and of CTranslate2.

    Without `model_dir`, `t5-small` reads random pieces with the lengths of news briefs, and every
    side writes the same number of pieces.
    """
    with tempfile.TemporaryDirectory() as scratch:
        for_transformers, for_ct2 = Path(scratch, "transformers"), Path(scratch, "ctranslate2")
        if model_dir and texts:
            hugging_face.convert(SavedWeights(model_dir=model_dir), for_transformers)
            subject, settings = trained_subject(model_dir, texts), Decoding()
        else:
            subject, for_transformers = _synthetic_t5_subject(), Snapshot.find(T5_SMALL).folder
            settings = Decoding(min_length=_HEADLINE_PIECES, max_length=_HEADLINE_PIECES)
        write_for_ct2(subject, settings, for_ct2)
        before, after = map(list, subject.model.wording_ids)  # Our model adds them by itself.
        rows = [before + ids[:-1] + after + ids[-1:] for ids in subject.sources.to_list()]
        ours = batches_by_round(subject.sources, T5_TEXTS, rounds, BATCH_SIZE)
        theirs = partial(batches_by_round, tf.ragged.constant(rows), T5_TEXTS, rounds)
        ct2 = partial(peers.ct2_decoding, for_ct2, settings)
        rivals: dict[str, Rival] = {
            "tfsum": our_search(subject, settings, ours),
            "transformers": partial(
                peers.t5_decoding, str(for_transformers), settings, theirs(_TRANSFORMERS_BATCH)
            ),
            "ctranslate2": partial(ct2, False, theirs(_T5_CT2_BATCH)),
            "tfsum without a shortlist": our_search(
                subject, dataclasses.replace(settings, shortlist=0), ours
            ),
            "ctranslate2 in int8": partial(ct2, False, theirs(_INT8_BATCH), "int8"),
            "ctranslate2 in int8 with vmap": partial(ct2, True, theirs(_VMAP_BATCH), "int8"),
        }
        speeds, outputs = time_in_turns(rivals, rounds)
    for peer, others in (("transformers", []), ("ctranslate2", list(rivals)[3:])):
        sides = {name: speeds[name] for name in ("tfsum", peer, *others)}
        lengths = {"mean_ids": "tfsum", "peer_mean_ids": peer}
        facts = {fact: mean_length(outputs[side]) for fact, side in lengths.items()}
        yield f"decode_t5_vs_{peer}", Comparison.of(sides, "texts", **facts)
