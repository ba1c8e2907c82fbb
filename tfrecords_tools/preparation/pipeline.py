"""Makes a data_dir from a corpus."""

import dataclasses
import itertools
import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.command import quiet_tensorflow
from tfrecords_tools.base.errors import InputError, say, warn
from tfrecords_tools.base.files import (
    FEATURIZER,
    check_replaceable,
    json_digest,
    naming_full_disk,
    staged,
)
from tfrecords_tools.base.hub import Snapshot
from tfrecords_tools.base.piece_files import PieceFile
from tfrecords_tools.base.remote import RemotePath
from tfrecords_tools.corpus.parses import Parsed, label_names
from tfrecords_tools.corpus.sources import SPLITS, Corpus
from tfrecords_tools.corpus.treebank import read_sentences, read_treebank
from tfrecords_tools.features.alignment import aligned_parses
from tfrecords_tools.features.description import is_taught, read_featurizer, without_annotator
from tfrecords_tools.features.registry import FEATURES
from tfrecords_tools.preparation.settings import Preparation
from tfrecords_tools.preparation.spool import Spool
from tfrecords_tools.records.manifest import MANIFEST, STORIES, TEST_TABLE, Manifest
from tfrecords_tools.records.migrations import old_recipe
from tfrecords_tools.text.marks import LINE_BREAK
from tfrecords_tools.text.markup import without_markup

_WARNING_SHARE = 0.05


class OtherDataError(InputError):
    """The data_dir exists, but was prepared from another corpus or with other flags."""


def prepare(
    corpus: Corpus,
    settings: Preparation,
    data_dir: Path,
    announce: Callable[[str], None] = say,
    piece_file: PieceFile | None = None,
    annotates: bool | None = None,
) -> Manifest:
    """Prepares a corpus into `data_dir`, which appears complete or not at all.

    A data_dir made from the same corpus and settings is reused, unless `settings.overwrite` is set.

    `announce` is called with a message as each stage begins. `piece_file` is the tokenizer of
    `settings.pretrained`, if the caller has it already. If `annotates` is false, the annotator is
    trained only if the settings name a teacher or the corpus comes with parses. That is the
    default for a pretrained model.
    """
    check_replaceable(data_dir, MANIFEST)
    if corpus.train_annotations and settings.names_teacher:
        raise InputError("--train_annotations is the teacher: leave out --teacher and --treebank")
    labels = tuple(name for name in label_names(settings.token_features) if name not in FEATURES)
    earlier = None
    is_auto = settings.reading == "auto"
    reads_whole = bool(settings.pretrained) if is_auto else settings.reading == "whole"
    # A parse that comes with a source fits only if the sentences stay in their order.
    reads_whole &= not corpus.train_annotations
    if settings.featurizer_from:
        earlier = read_featurizer(settings.featurizer_from)
        settings = dataclasses.replace(settings, max_source_length=earlier["max_source_length"])
        reads_whole = earlier["reads_whole"]
        if earlier["conventions"]["keeps_lines"]:  # An older featurizer had no choice.
            settings = dataclasses.replace(
                settings, strip_html=earlier["conventions"]["reads_html"]
            )
        labels = tuple(name for name in earlier["classes"] if name != "tags")
    elif labels and not (settings.treebank or corpus.train_annotations):
        raise InputError(
            "--token_features come from CoNLL-U or from functions: give --train_annotations, "
            "--treebank or --plugin"
        )
    settings = dataclasses.replace(settings, reading="whole" if reads_whole else "top")
    if settings.pretrained and not piece_file:
        piece_file = Snapshot.find(settings.pretrained).piece_file()
    treebank = None
    if settings.treebank:
        treebank = read_treebank(settings.treebank, corpus.encoding, labels)
    # The spool is as large as the corpus: it belongs on the data_dir's disk, not in /tmp.
    above = () if isinstance(data_dir, RemotePath) else data_dir.resolve().parents
    disk = next((folder for folder in above if folder.exists()), None)
    with naming_full_disk(data_dir), tempfile.TemporaryFile(dir=disk) as file:
        spool = Spool(file)
        for split, pairs in _with_parses(corpus, labels):
            spool.add(split, pairs, corpus.name(split))
        if settings.test_size and "test" in spool.rows:
            raise InputError("this corpus has a test set already: leave out --test_size")
        spool.shuffle(settings.seed)
        named = set(spool.rows)
        recorded = dataclasses.asdict(settings)
        del recorded["treebank"], recorded["featurizer_from"], recorded["overwrite"]
        # Only the model's tokenizer affects the data, and several models share one.
        del recorded["pretrained"]
        if piece_file:
            recorded["pieces"] = piece_file.digest
        pairs_digest = spool.digest.hexdigest()
        untaught = json_digest(pairs_digest, treebank, earlier and without_annotator(earlier))
        recipe = json_digest(untaught, earlier) if earlier and is_taught(earlier) else untaught
        if (data_dir / MANIFEST).exists():
            if not settings.overwrite:
                # A resumed model is its own parent, and this data may have taught its annotator.
                old = old_recipe(data_dir, pairs_digest, treebank, settings.featurizer_from)
                return _reuse(data_dir, recorded, (recipe, untaught, old), is_auto)
            _check_only_ours(data_dir)

        quiet_tensorflow()
        from tfrecords_tools.preparation.building import build  # Imports TensorFlow.

        with staged(data_dir) as folder:
            folder.mkdir()
            annotates = not piece_file if annotates is None else annotates
            annotates |= settings.names_teacher
            tokens, built = build(
                folder, spool, settings, treebank, piece_file, announce, annotates
            )
            if settings.test_size:
                _write_test_table(spool, folder / TEST_TABLE, settings.strip_html)
            split_off = [rows.tolist() for split, rows in spool.rows.items() if split not in named]
            fingerprint = json_digest(recipe, recorded, tokens, *split_off)
            manifest = Manifest(recipe=recipe, fingerprint=fingerprint, settings=recorded, **built)
            manifest.write(folder)
    say(f"Prepared {data_dir}\n{manifest.describe()}")
    _warn_of_losses(manifest)
    return manifest


def _with_parses(
    corpus: Corpus, labels: Sequence[str]
) -> Iterator[tuple[str, Iterator[tuple[tuple[str, ...], Parsed | None]]]]:
    """Yields each split's name with its (pair, parse) items. The parse is None if none is given.

    If the very first parse has dependency heads, all the others must have them too.
    """
    splits, needs_heads = corpus.read(), None
    for split in (split for split in SPLITS if split in splits):
        path = corpus.annotations(split)
        if not path:
            yield split, ((pair, None) for pair in splits[split])
            continue
        sentences = read_sentences(path, corpus.encoding, labels)
        first = next(sentences)
        if needs_heads is None:
            needs_heads = first.parsed.heads is not None
        pairs, ahead = itertools.tee(splits[split])
        sources, sentences = (pair[0] for pair in ahead), itertools.chain([first], sentences)
        parses = aligned_parses(sources, corpus.name(split), sentences, path, needs_heads)
        yield split, zip(pairs, parses, strict=True)


def _write_test_table(spool: Spool, path: Path, strip_html: bool) -> None:
    """Writes the split-off test pairs as JSON lines, for `summarize` and `evaluate` to read."""
    with path.open("w", encoding="utf-8") as file:
        for source, target in spool.pairs("test"):
            summary = without_markup(target) if strip_html else target
            pair = {"source": source.replace(LINE_BREAK, "\n"), "target": summary}
            print(json.dumps(pair, ensure_ascii=False), file=file)


def _reuse(
    data_dir: Path, settings: dict[str, Any], recipes: Sequence[str], any_reading: bool
) -> Manifest:
    manifest = Manifest.read(data_dir)
    if any_reading:
        settings = {**settings, "reading": manifest.settings.get("reading")}
    if manifest.settings != settings or manifest.recipe not in recipes:
        raise OtherDataError(
            f"{data_dir} was prepared from another corpus or with other flags: name another "
            "--data_dir, or replace it with --overwrite"
        )
    manifest.check_shards(data_dir)
    say(f"{data_dir} already holds this corpus, prepared with these flags.")
    return manifest


def _check_only_ours(data_dir: Path) -> None:
    ours = MANIFEST, FEATURIZER, STORIES, TEST_TABLE
    for path in data_dir.iterdir():
        if path.name not in ours and path.suffix != ".tfrecord":
            raise InputError(f"--overwrite would delete {path}: move it out of {data_dir} first")


def _warn_of_losses(manifest: Manifest) -> None:
    for name, split in manifest.splits.items():
        dropped = sum(split.dropped.values())
        if dropped > _WARNING_SHARE * split.read:
            reason = max(split.dropped, key=split.dropped.__getitem__)
            warn(f"{dropped / split.read:.1%} of the {name} pairs were dropped, most as: {reason}")
        if split.cut > _WARNING_SHARE * split.examples:
            warn(
                f"{split.cut / split.examples:.1%} of the {name} sources were cut: "
                "raise --max_source_length to keep more of them"
            )
