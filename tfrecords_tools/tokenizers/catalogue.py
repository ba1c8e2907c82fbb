"""Chooses the tokenizer for a unit of text: words, subwords or pieces."""

from collections.abc import Sequence

from tfrecords_tools.features.featurizer import PIECES, Featurizer
from tfrecords_tools.tokenizers.interface import Tokenizer
from tfrecords_tools.tokenizers.pieces import PieceTokenizer
from tfrecords_tools.tokenizers.words import WordTokenizer


def make_tokenizer(
    featurizer: Featurizer, unit: str, features: Sequence[str] = (), copies: bool = False
) -> Tokenizer:
    """Returns the tokenizer for `unit`, which must be one of `featurizer.units`.

    `Tokenizer` describes `features`, and `WordTokenizer` describes `copies`.
    """
    if unit == PIECES:
        return PieceTokenizer(featurizer, features)
    return WordTokenizer(featurizer, unit, features, copies)
