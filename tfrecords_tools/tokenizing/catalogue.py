"""Every tokenizer by its unit."""

from collections.abc import Sequence

from tfrecords_tools.features.featurizer import PIECES, Featurizer
from tfrecords_tools.tokenizing.interface import Tokenizer
from tfrecords_tools.tokenizing.pieces import PieceTokenizer
from tfrecords_tools.tokenizing.words import WordTokenizer


def make_tokenizer(
    featurizer: Featurizer, unit: str, features: Sequence[str] = (), copies: bool = False
) -> Tokenizer:
    """`unit` is one of `featurizer.units`. The other arguments are `WordTokenizer`'s."""
    if unit == PIECES:
        return PieceTokenizer(featurizer, features)
    return WordTokenizer(featurizer, unit, features, copies)
