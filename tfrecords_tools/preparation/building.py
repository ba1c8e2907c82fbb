"""Learns the featurizer and writes the records: the part of preparation that needs TensorFlow."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.annotation.annotator import Annotator
from tfrecords_tools.annotation.teachers import load_teacher
from tfrecords_tools.annotation.teaching import teach
from tfrecords_tools.base.piece_files import PieceFile
from tfrecords_tools.corpus.parses import Parsed, label_names
from tfrecords_tools.corpus.sources import SPLITS
from tfrecords_tools.features.featurizer import PIECES, Featurizer
from tfrecords_tools.features.functions import described
from tfrecords_tools.features.piece_kinds import vocabulary_of
from tfrecords_tools.features.registry import FEATURES
from tfrecords_tools.features.tfidf import TfIdf
from tfrecords_tools.features.vocabulary import learn_subwords, learn_words
from tfrecords_tools.preparation import learning
from tfrecords_tools.preparation.holding_out import hold_out
from tfrecords_tools.preparation.settings import Preparation
from tfrecords_tools.preparation.spool import Spool, Texts
from tfrecords_tools.preparation.threads import in_threads
from tfrecords_tools.records.manifest import NO_TEACHER, Split
from tfrecords_tools.records.stories import Stories
from tfrecords_tools.records.writer import ShardWriter
from tfrecords_tools.text.conventions import Conventions, common_words, detect_conventions
from tfrecords_tools.text.marks import without_marks
from tfrecords_tools.text.markup import without_tags
from tfrecords_tools.text.splitting import Splitter
from tfrecords_tools.tokenizers.readability import check_readable

TEACHING = "Teaching the annotator"
_SAMPLE_BATCHES = 50  # The conventions are detected from this many batches, about 13 MB of text.
_LARGE_BYTES = 2**22


def build(
    folder: Path,
    spool: Spool,
    settings: Preparation,
    treebank: Sequence[Parsed] | None,
    piece_file: PieceFile | None,
    announce: Callable[[str], None],
    annotates: bool,
) -> tuple[dict[str, tuple[str, ...]], dict[str, Any]]:
    """Settles the splits, and writes their stories, the featurizer and the records into `folder`.

    Returns the tokens of each vocabulary and label set, and the fields for the manifest.
    """
    agreement: dict[str, float] = {}
    pieces = vocabulary_of(piece_file) if piece_file else None
    if pieces:
        check_readable(pieces, spool.pairs("train"), settings.pretrained or "the model")
    earlier = Featurizer.read(settings.featurizer_from) if settings.featurizer_from else None
    teacher = None  # The teacher is loaded first, so that a missing one is reported at once.
    if earlier and earlier.annotator.is_taught:
        taught_by, annotates = "an earlier teacher", False
    elif treebank or spool.has_parses("train"):
        taught_by, annotates = "treebank" if treebank else "annotations", True
    elif annotates:
        taught_by, teacher = load_teacher(settings.teacher, settings.spacy_model)
    else:
        taught_by = NO_TEACHER
    splitter = earlier.splitter if earlier else Splitter(_conventions(spool, settings))
    parent = Stories.read(settings.featurizer_from) if settings.featurizer_from else Stories.of()
    hold_out(spool, learning.survey(spool, splitter, settings), settings, parent).write(folder)
    featurizer = earlier or _learn(spool, splitter, settings, announce)
    if annotates:
        announce(f"{TEACHING} from {taught_by}")
        if treebank:
            lessons = learning.respell_treebank(treebank, splitter)
        else:
            lessons = learning.annotate_sample(spool, splitter, teacher, settings.max_source_length)
        featurizer.annotator, agreement = teach(lessons, settings.seed)
    featurizer.pieces = pieces or featurizer.pieces
    featurizer.check_functions(featurizer.functions)
    for name in (name for name in label_names(settings.token_features) if name in FEATURES):
        featurizer.functions[name] = described(name, featurizer.vocabularies["words"].tokens)
    announce("Writing records")
    featurizer.write(folder)
    writer = ShardWriter(folder, featurizer, settings.max_target_length, spool.size > _LARGE_BYTES)
    splits = {}
    for split in (split for split in SPLITS if split in spool.rows):
        count = len(spool.rows[split])
        records = in_threads(functools.partial(_encoded, writer, split), spool.batches(split))
        splits[split] = Split(
            examples=count,
            read=spool.read[split],
            dropped=dict(spool.dropped[split].items()),
            stripped=_stripped(spool, split) if featurizer.conventions.reads_html else 0,
            **writer.write(split, records, count),
        )
    annotator = featurizer.annotator
    tokens = {unit: vocabulary.tokens for unit, vocabulary in featurizer.vocabularies.items()}
    if featurizer.pieces:
        tokens[PIECES] = featurizer.pieces.tokens
    tokens.update(annotator.classes)
    for name, function in featurizer.functions.items():
        tokens[name] = (function["digest"],) * function["values"]
    return tokens, {
        "conventions": featurizer.conventions.describe(),
        "teacher": taught_by,
        "parses": annotator.parses,
        "agreement": agreement,
        "sizes": {kind: len(listed) for kind, listed in tokens.items()},
        "splits": splits,
    }


def _encoded(writer: ShardWriter, split: str, batch: Texts) -> dict[str, Any]:
    return writer.encode(split, *batch)


def _stripped(spool: Spool, split: str) -> int:
    return sum(without_tags(text) != text for pair in spool.pairs(split) for text in pair)


def _conventions(spool: Spool, settings: Preparation) -> Conventions:
    sample = itertools.islice(spool.batches("train"), _SAMPLE_BATCHES)
    texts = [without_marks(t.decode()) for batch in sample for t in batch.sources + batch.targets]
    return detect_conventions(texts, settings.strip_html)


def _learn(
    spool: Spool, splitter: Splitter, settings: Preparation, announce: Callable[[str], None]
) -> Featurizer:
    """Learns a featurizer's vocabularies and TF/IDF bins, but not its annotator."""
    conventions = splitter.conventions
    announce(f"Counting the words of {len(spool.rows['train']):,} training pairs")
    counts = learning.count_words(spool, splitter, settings)
    announce(f"Learning vocabularies from {len(counts.words):,} distinct words")
    words = learn_words(counts.words, settings.word_vocab_size)
    tokens = {"words": words, "subwords": learn_subwords(counts.words, settings.subword_vocab_size)}
    if conventions.lowercase:
        conventions = dataclasses.replace(conventions, common_words=common_words(words))
    tfidf = TfIdf.learn(
        words, len(spool.rows["train"]), counts.source_words, counts.documents, counts.frequencies
    )
    annotator, whole = Annotator.untaught(), settings.reading == "whole"
    return Featurizer(
        conventions, settings.max_source_length, tokens, tfidf, annotator, None, whole
    )
