"""The suite `decode_t5`, which times T5's headlines against `transformers` and CTranslate2."""

import dataclasses
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tensorflow as tf

from tfrecords_tools.base.hub import Snapshot
from tfsum.benchmarks import peers, workload
from tfsum.benchmarks.decoding import (
    Subject,
    batches_by_round,
    mean_length,
    our_search,
    trained_subject,
    write_for_ct2,
)
from tfsum.benchmarks.finetuning import T5_SMALL
from tfsum.benchmarks.timing import Comparison, Rival, time_in_turns
from tfsum.converters import hugging_face
from tfsum.models.pretrained import load_pretrained
from tfsum.settings.decoding import BATCH_SIZE, Decoding, SavedWeights
from tfsum.store.shortlist import Shortlist

TEXTS = 64  # The number of texts in a turn.
_HEADLINE_PIECES = 18
# Each peer's fastest batch size. With a vocabulary map, all of a batch's shortlists are joined.
_TRANSFORMERS_BATCH, _CT2_BATCH, _INT8_BATCH, _VMAP_BATCH = 64, 32, 16, 8


def _synthetic_subject() -> Subject:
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
            subject, search = trained_subject(model_dir, texts), Decoding()
        else:
            subject, for_transformers = _synthetic_subject(), Snapshot.find(T5_SMALL).folder
            search = Decoding(min_length=_HEADLINE_PIECES, max_length=_HEADLINE_PIECES)
        write_for_ct2(subject, search, for_ct2)
        prefixes = tf.constant([subject.model.prefix], tf.int32)
        prefixes = tf.repeat(prefixes, subject.sources.nrows(), axis=0)
        prefixed = tf.concat([prefixes, subject.sources], axis=1)  # Our model adds it by itself.
        ours = batches_by_round(subject.sources, TEXTS, rounds, BATCH_SIZE)
        theirs = partial(batches_by_round, prefixed, TEXTS, rounds)
        ct2 = partial(peers.ct2_decoding, for_ct2, search)
        rivals: dict[str, Rival] = {
            "tfsum": our_search(subject, search, ours),
            "transformers": partial(
                peers.t5_decoding, str(for_transformers), search, theirs(_TRANSFORMERS_BATCH)
            ),
            "ctranslate2": partial(ct2, False, theirs(_CT2_BATCH)),
            "tfsum without a shortlist": our_search(
                subject, dataclasses.replace(search, shortlist=0), ours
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
