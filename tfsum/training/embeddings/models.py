"""The token embeddings of a pretrained model: a Hugging Face folder, or a keras-nlp preset."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.text.conventions import JOINER
from tfsum.training.embeddings.vectors import Vectors

# The names that BERT, T5 and BART, GPT-2, Llama and static embeddings give their embedding table.
_TABLE = re.compile(
    r"(.*\.)?((word_embeddings|shared|wte|embed_tokens|embedding)\.weight)|embeddings"
)


class Pretrained(NamedTuple):
    """Another model's embedding table, the row of each of its tokens, and its tokenizer.

    The tokenizer adds no special tokens.
    """

    table: np.ndarray
    rows: dict[str, int]
    tokenize: Callable[[list[str]], Sequence[Sequence[int]]]

    def vectors(self, tokens: Sequence[str], masks_digits: bool) -> Vectors:
        """Returns a vector for each token: the mean embedding of its pieces in the other model.

        A subword that continues a word is first looked up whole in the other model's vocabulary.
        """
        texts = [token.replace("#", "1") if masks_digits else token for token in tokens]
        # GPT-2's pieces tell the start of a word by the space before it.
        space = " " if any(token.startswith("Ġ") for token in self.rows) else ""
        pieces = self.tokenize([space + text.removeprefix(JOINER) for text in texts])
        unknown = {self.rows.get(name) for name in ("[UNK]", "<unk>")}
        values = np.zeros((len(tokens), self.table.shape[1]), np.float32)
        parts = np.zeros(len(tokens), int)
        for row, (text, ids) in enumerate(zip(texts, pieces, strict=True)):
            if text.startswith(JOINER):
                own = self.rows.get(f"##{text[1:]}", self.rows.get(text[1:]))
                ids = ids if own is None else [own]
            if len(ids) and unknown.isdisjoint(ids):
                values[row], parts[row] = self.table[list(ids)].mean(axis=0), len(ids)
        return Vectors(values, parts)


def read_hugging_face(folder: Path) -> Pretrained:
    """Reads a Hugging Face folder. Only safetensors are read, as PyTorch's `.bin` are pickles."""
    import ml_dtypes  # noqa: F401  Lets NumPy read bfloat16.
    import safetensors
    import tokenizers

    files = sorted(folder.glob("*.safetensors"))
    if not files or not (folder / "tokenizer.json").is_file():
        raise InputError(
            f"{folder} needs tokenizer.json and .safetensors weights, as a Hugging Face model has, "
            "or the metadata.json of a keras-nlp preset. No pickle is read"
        )
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # The library raises no narrower kind.
        raise InputError(f"{folder / 'tokenizer.json'} can't be read: {error}") from error
    tokenizer.no_padding()

    def tokenize(texts: list[str]) -> list[list[int]]:
        return [found.ids for found in tokenizer.encode_batch(texts, add_special_tokens=False)]

    for path in files:
        try:
            with safetensors.safe_open(path, "numpy") as file:
                for name in filter(_TABLE.fullmatch, file.keys()):
                    table = file.get_tensor(name).astype(np.float32)
                    if len(table) >= tokenizer.get_vocab_size():
                        return Pretrained(table, tokenizer.get_vocab(), tokenize)
        except safetensors.SafetensorError as error:
            raise InputError(f"{path} is damaged: {error}") from error
    raise InputError(f"{folder} has no table of token embeddings that fits its tokenizer")


def read_preset(preset: str) -> Pretrained:
    import keras_nlp

    try:
        tokenizer = keras_nlp.tokenizers.Tokenizer.from_preset(preset)
        table = keras_nlp.models.Backbone.from_preset(preset).token_embedding.embeddings.numpy()
    except (ValueError, OSError, ImportError, AttributeError) as error:
        cause = first_line(error)
        raise InputError(
            f"--embeddings={preset} is no file, and no keras-nlp preset that can be loaded: {cause}"
        ) from error
    rows = {token: tokenizer.token_to_id(token) for token in tokenizer.get_vocabulary()}
    return Pretrained(table.astype(np.float32), rows, tokenizer)
