"""The suites `decode_t5`, `decode_bart` and `int8`, which time pretrained models, ids to ids."""

import dataclasses
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.hub import Snapshot
from tfrecords_tools.features.vocabulary import RESERVED
from tfsum.benchmarks import peers, workload
from tfsum.benchmarks.commands import first_texts
from tfsum.benchmarks.decoding import (
    VMAP_BATCH,
    Subject,
    batches_by_round,
    mean_length,
    our_search,
    trained_subject,
    write_for_ct2,
)
from tfsum.benchmarks.finetuning import T5_SMALL
from tfsum.benchmarks.timing import (
    Comparison,
    Rival,
    time_in_turns,
)
from tfsum.converters import hugging_face
from tfsum.inference.summarizer import Summarizer
from tfsum.models.pretrained import load_pretrained
from tfsum.models.transformer import Transformer
from tfsum.settings.decoding import BATCH_SIZE, Decoding, SavedWeights
from tfsum.settings.pretrained import Prompt
from tfsum.store.shortlist import Shortlist

T5_TEXTS = 64  # The number of texts in a turn of `decode_t5`.
_HEADLINE_PIECES = 18
# Each peer's fastest batch size for T5 without a vmap.
_TRANSFORMERS_BATCH, _T5_CT2_BATCH, _INT8_BATCH = 64, 32, 16
_FLAN_BATCHES = (8, 16, 32)  # CTranslate2's fastest depends on the processor.
FLAN, BART = "google/flan-t5-base", "facebook/bart-large-cnn"
# The articles in a turn of `decode_bart`, the pieces of each, and those of each summary.
_ARTICLES, _ARTICLE_PIECES, _SUMMARY_PIECES = 8, 500, 60


def _subject(model: Transformer, sources: tf.RaggedTensor) -> Subject:
    """Returns the subject of a search that uses no shortlist."""
    return Subject(model, Shortlist.from_ids([(sources, sources)], model.vocab_size), sources)


def _synthetic_t5_subject(name: str = T5_SMALL) -> Subject:
    model, _ = load_pretrained(name)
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
        ours = batches_by_round(subject.sources, T5_TEXTS, rounds, BATCH_SIZE)
        theirs = partial(batches_by_round, _prompted(subject), T5_TEXTS, rounds)
        ct2 = partial(peers.ct2_decoding, for_ct2, settings)
        rivals: dict[str, Rival] = {
            "tfsum": our_search(subject, settings, ours),
            "transformers": partial(
                peers.transformers_decoding,
                str(for_transformers),
                settings,
                theirs(_TRANSFORMERS_BATCH),
            ),
            "ctranslate2": partial(ct2, False, theirs(_T5_CT2_BATCH)),
            "tfsum without a shortlist": our_search(
                subject, dataclasses.replace(settings, shortlist=0), ours
            ),
            "ctranslate2 in int8": partial(ct2, False, theirs(_INT8_BATCH), "int8"),
            "ctranslate2 in int8 with vmap": partial(ct2, True, theirs(VMAP_BATCH), "int8"),
        }
        speeds, outputs = time_in_turns(rivals, rounds)
    for peer, others in (("transformers", []), ("ctranslate2", list(rivals)[3:])):
        sides = {name: speeds[name] for name in ("tfsum", peer, *others)}
        lengths = {"mean_ids": "tfsum", "peer_mean_ids": peer}
        facts = {fact: mean_length(outputs[side]) for fact, side in lengths.items()}
        yield f"decode_t5_vs_{peer}", Comparison.of(sides, "texts", **facts)


def bart_against_transformers(rounds: int) -> Comparison:
    """Compares the decoding of random articles, with `transformers` at its faster batch size."""
    model, _ = load_pretrained(BART)
    shape = [(rounds + 1) * _ARTICLES, _ARTICLE_PIECES]
    ids = np.random.default_rng(0).integers(len(RESERVED) + 1, 20_000, shape, np.int32)
    sources = tf.RaggedTensor.from_tensor(ids)
    lengths = {"min_length": _SUMMARY_PIECES, "max_length": _SUMMARY_PIECES}
    settings = Decoding(shortlist=0, block_ngrams=3).replaced(lengths)
    subject = _subject(model, sources)
    decode = partial(peers.transformers_decoding, str(Snapshot.find(BART).folder), settings)
    theirs: dict[str, Rival] = {
        f"transformers in batches of {size}": partial(
            decode, ids.reshape(rounds + 1, -1, size, _ARTICLE_PIECES)
        )
        for size in (_ARTICLES // 2, _ARTICLES)
    }
    ours = our_search(subject, settings, batches_by_round(sources, _ARTICLES, rounds, BATCH_SIZE))
    speeds, outputs = time_in_turns({"tfsum": ours, **theirs}, rounds)
    best, other = sorted(theirs, key=lambda name: -speeds[name].median)
    facts = {"mean_ids": mean_length(outputs["tfsum"]), "peer_mean_ids": mean_length(outputs[best])}
    return Comparison.of({name: speeds[name] for name in ("tfsum", best, other)}, "texts", **facts)


def int8_suite(texts: Path | None, rounds: int) -> Iterator[tuple[str, Comparison]]:
    """Yields the speed of `flan-t5-base` in int8, against our float32 and CTranslate2's int8.

    No side has a shortlist. Without `texts`, each writes the same number of pieces for random ones.
    """
    settings = Decoding(shortlist=0, max_length=40)
    if texts:
        model, featurizer = load_pretrained(FLAN, Prompt(suffix="Write a title for this article:"))
        read = Summarizer(model, featurizer, None, settings).source_ids(first_texts(texts, 10_000))
        subject = _subject(model, read)
    else:
        subject = _synthetic_t5_subject(FLAN)
        settings = settings.replaced(dict.fromkeys(("min_length", "max_length"), _HEADLINE_PIECES))
    ours = batches_by_round(subject.sources, T5_TEXTS, rounds, BATCH_SIZE)
    batches = partial(batches_by_round, _prompted(subject), T5_TEXTS, rounds)
    with tempfile.TemporaryDirectory() as scratch:
        write_for_ct2(subject, settings, folder := Path(scratch, "model"))
        ct2 = partial(peers.ct2_decoding, folder, settings, False)
        theirs: dict[str, Rival] = {
            f"ctranslate2 in batches of {size}": partial(ct2, batches(size), "int8")
            for size in _FLAN_BATCHES
        }
        rivals: dict[str, Rival] = {
            "tfsum in int8": our_search(subject, settings, ours, in_int8=True),
            "float32": our_search(subject, settings, ours),
        }
        speeds, outputs = time_in_turns(rivals | theirs, rounds)
    fastest_first = sorted(theirs, key=lambda name: -speeds[name].median)
    for peer, names in (("float32", ["float32"]), ("ctranslate2", fastest_first)):
        sides = {name: speeds[name] for name in ("tfsum in int8", *names)}
        mean, peer_mean, *_ = (mean_length(outputs[name]) for name in sides)
        yield (
            f"int8_vs_{peer}",
            Comparison.of(sides, "texts", mean_ids=mean, peer_mean_ids=peer_mean),
        )


def _prompted(subject: Subject) -> tf.RaggedTensor:
    """Returns the sources in the task's prompt, which our model adds by itself."""
    before, after = map(list, subject.model.prompt_ids)
    return tf.ragged.constant([before + x[:-1] + after + x[-1:] for x in subject.sources.to_list()])
