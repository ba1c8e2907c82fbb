"""Chooses the kind of vocabulary by a tokenizer's file."""

from collections.abc import Callable
from pathlib import Path

from tfrecords_tools.base.files import reading
from tfrecords_tools.base.piece_files import SENTENCEPIECE, TOKENIZER, PieceFile
from tfrecords_tools.features.byte_pairs import BytePairs
from tfrecords_tools.features.pieces import PieceVocabulary
from tfrecords_tools.features.sentence_pieces import SentencePieces

_KINDS: dict[str, Callable[[PieceFile], PieceVocabulary]] = {
    SENTENCEPIECE: SentencePieces,
    TOKENIZER: BytePairs,
}


def vocabulary_of(file: PieceFile) -> PieceVocabulary:
    with reading(Path(file.name)):
        return _KINDS[file.name](file)
