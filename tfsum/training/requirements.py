"""Checks that the data has what a model needs. This module imports no TensorFlow."""

from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.piece_files import PieceFile
from tfrecords_tools.corpus.parses import ENTITIES, LABEL_PREFIX, label_names
from tfrecords_tools.features.description import is_taught, read_featurizer, without_annotator
from tfrecords_tools.records.manifest import Manifest
from tfsum.settings.model import ModelSettings

_SPACY = (
    "  --teacher=spacy            after pip install -e '.[spacy]' and "
    "python -m spacy download en_core_web_sm\n"
)


def check_teacher_named(model: ModelSettings) -> None:
    """Fails if the model needs heads or entities. Call it when the teacher will give only tags."""
    _check(model, False, False, "no teacher of them was named")


def check_annotated(model: ModelSettings, manifest: Manifest, data_dir: Path) -> None:
    cause = f"{data_dir} has none, as its teacher ({manifest.teacher}) gave none"
    _check(model, manifest.parses, ENTITIES in manifest.sizes, cause)
    for name in label_names(model.token_features):
        if name not in manifest.sizes:
            raise InputError(
                f"{data_dir} has no feature {name.removeprefix(LABEL_PREFIX)}: prepare the corpus "
                f"with --token_features={model.token_features}, and CoNLL-U or a --plugin for them"
            )


def _check(model: ModelSettings, has_heads: bool, has_entities: bool, cause: str) -> None:
    if model.needs_heads and not has_heads:
        raise InputError(
            f"{model.model} needs dependency heads, but {cause}. Prepare the corpus with one of\n"
            "  --treebank=FILE            a CoNLL-U treebank, as from universaldependencies.org\n"
            f"{_SPACY}"
            "  --train_annotations=FILE   your own CoNLL-U parses of the training texts\n"
            "or train without phrases, which needs no heads: --nointer_group"
        )
    if model.entities and not has_entities:
        raise InputError(
            f"--entities needs named entities, but {cause}. Prepare the corpus with\n{_SPACY}"
            "or with --treebank or --train_annotations that have NER= in their MISC column"
        )


def check_has_pieces(data_dir: Path, pretrained: str, piece_file: PieceFile) -> None:
    if read_featurizer(data_dir).get("pieces") != piece_file.digest:
        raise InputError(
            f"{data_dir} wasn't prepared for the tokenizer of {pretrained}. Name the corpus and a "
            f"new --data_dir, or prepare it with --pretrained={pretrained}"
        )


def check_same_featurizer(parent: Path, data_dir: Path) -> None:
    old, new = read_featurizer(parent), read_featurizer(data_dir)
    if not is_taught(old):  # Any annotator will do.
        old, new = without_annotator(old), without_annotator(new)
    if old | {"functions": None} != new | {"functions": None}:
        raise InputError(
            f"{data_dir} has other vocabularies than {parent}. Name the corpus and a new "
            f"--data_dir, or prepare it with --featurizer_from={parent}"
        )
