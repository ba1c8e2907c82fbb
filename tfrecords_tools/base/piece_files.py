"""The one file that holds a pretrained model's tokenizer. This module imports no TensorFlow."""

import base64
import hashlib
import re
from pathlib import Path
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.files import read_object, reading

SENTENCEPIECE, TOKENIZER = "spiece.model", "tokenizer.json"
SPACE = "▁"  # SentencePiece's mark on the first piece of a word.
SENTINEL = re.compile(rf"{SPACE}?<extra_id_\d+>")
BYTE = re.compile(r"<0x([0-9A-F]{2})>")
BART_SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")

_ADDED, _BYTE_PAIRS = "added_tokens.json", ("vocab.json", "merges.txt")
HUB_FILES = (SENTENCEPIECE, TOKENIZER, _ADDED, *_BYTE_PAIRS)


class PieceFile(NamedTuple):
    """A `spiece.model`, or the `tokenizer.json` of a byte-level tokenizer such as BART's."""

    name: str
    content: bytes

    @property
    def digest(self) -> str:
        """The hash by which saved folders identify the tokenizer."""
        return hashlib.sha256(self.content).hexdigest()

    def write(self, folder: Path) -> None:
        (folder / self.name).write_bytes(self.content)

    @classmethod
    def read(cls, folder: Path) -> "PieceFile":
        """Reads what `write` wrote."""
        name = TOKENIZER if (folder / TOKENIZER).exists() else SENTENCEPIECE
        return cls(name, (folder / name).read_bytes())

    @classmethod
    def of_model(cls, folder: Path) -> "PieceFile | None":
        """Returns the tokenizer of a Hugging Face folder with its added tokens, if it has one."""
        fast = read_object(folder / TOKENIZER) if (folder / TOKENIZER).is_file() else {}
        listed = read_object(folder / _ADDED) if (folder / _ADDED).is_file() else {}
        with reading(folder / TOKENIZER):
            added = {number: token for token, number in listed.items()}
            added |= {each["id"]: each["content"] for each in fast.get("added_tokens", ())}
            if (folder / SENTENCEPIECE).is_file():
                return cls(SENTENCEPIECE, _with_added((folder / SENTENCEPIECE).read_bytes(), added))
            if fast and "merges" not in fast["model"]:
                return cls(SENTENCEPIECE, _with_added(_as_sentencepiece(fast), added))
        if fast:
            return cls(TOKENIZER, (folder / TOKENIZER).read_bytes())
        if all((folder / name).is_file() for name in _BYTE_PAIRS):
            return cls(TOKENIZER, _from_merges(folder, added))
        return None


def sentencepiece_model(content: bytes = b"") -> Any:
    """Parses a `spiece.model` into its protocol buffer."""
    from google.protobuf.message import DecodeError
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    try:
        return ModelProto.FromString(content)
    except DecodeError as error:
        raise InputError(f"{SENTENCEPIECE} is damaged: {first_line(error)}") from error


def _as_sentencepiece(fast: dict[str, Any]) -> bytes:
    """Rebuilds the `spiece.model` that `transformers` turned into a `tokenizer.json`."""
    model, unigram = sentencepiece_model(), fast["model"]
    kinds, has_bytes = model.SentencePiece, bool(unigram.get("byte_fallback"))
    special = {each["id"] for each in fast["added_tokens"] if each["special"]}
    for number, (piece, score) in enumerate(unigram["vocab"]):
        kind = kinds.BYTE if has_bytes and BYTE.fullmatch(piece) else kinds.NORMAL
        if number in special:
            kind = kinds.CONTROL
        model.pieces.add(piece=piece, score=score, type=kind)
    model.pieces[unigram["unk_id"]].type = kinds.UNKNOWN
    model.trainer_spec.byte_fallback = has_bytes
    normalizer = fast["normalizer"] or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if step.get("precompiled_charsmap"):
            table = base64.b64decode(step["precompiled_charsmap"])
            model.normalizer_spec.precompiled_charsmap = table
    return model.SerializeToString()


def _with_added(content: bytes, added: dict[int, str]) -> bytes:
    """Appends each added token as a word of its own, which is how `transformers` reads it."""
    model = sentencepiece_model(content)
    kinds, size = model.SentencePiece, len(model.pieces)
    own = {n: token for n, token in added.items() if n >= size and not SENTINEL.fullmatch(token)}
    if not own:
        return content
    words = {SPACE + token.replace(" ", SPACE) for token in own.values()}
    for number, piece in enumerate(model.pieces):
        if piece.piece in words:  # The added token takes its place, and no piece may occur twice.
            piece.piece, piece.type = f"<extra_id_{size + max(own) + number}>", kinds.CONTROL
    for number in range(size, max(own) + 1):
        if number in own:
            model.pieces.add(piece=SPACE + own[number].replace(" ", SPACE), type=kinds.USER_DEFINED)
        else:
            model.pieces.add(piece=added.get(number, f"<extra_id_{number}>"), type=kinds.CONTROL)
    return model.SerializeToString()


def _from_merges(folder: Path, added: dict[int, str]) -> bytes:
    """Builds a `tokenizer.json` from the two files that older models have."""
    import tokenizers

    try:
        tokenizer = tokenizers.ByteLevelBPETokenizer(*(str(folder / x) for x in _BYTE_PAIRS))
    except Exception as error:  # The library raises no narrower kind.
        raise InputError(f"the tokenizer in {folder} is damaged: {first_line(error)}") from error
    tokenizer.add_special_tokens(list(BART_SPECIALS))
    tokenizer.add_tokens([added[number] for number in sorted(added)])
    return tokenizer.to_str().encode()
