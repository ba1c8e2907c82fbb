"""Hugging Face folders of small random T5s, written without tfsum and without PyTorch."""

import io
import json

import numpy as np
import safetensors.numpy
import sentencepiece

from tfrecords_tools.base.piece_files import SENTENCEPIECE, PieceFile
from tfrecords_tools.features.piece_kinds import vocabulary_of

WIDTH, HEADS, DEPTH, INNER, ROWS = 32, 3, 8, 48, 420


def train_pieces(texts, size=400, **options):
    """A `spiece.model` with T5's special ids. It knows printable ASCII, and no other character."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*texts, " ".join(map(chr, range(33, 127)))]),
        model_writer=model,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return model.getvalue()


def pieces_of(model):
    return vocabulary_of(PieceFile(SENTENCEPIECE, model))


def write_t5(folder, kind, pieces):
    """`t5` ties its table and has a ReLU. `flan` has two tables and a gated GELU."""
    rng, is_flan = np.random.default_rng(0), kind == "flan"

    def matrix(outputs, inputs, scale=1.0):
        return rng.normal(0, scale * inputs**-0.5, (outputs, inputs))

    tensors = {"shared.weight": rng.normal(0, 2, (ROWS, WIDTH))}
    if is_flan:
        tensors["lm_head.weight"] = matrix(ROWS, WIDTH)
    for side, depth in (("encoder", 3), ("decoder", 2)):
        tensors[f"{side}.final_layer_norm.weight"] = rng.normal(1, 0.2, WIDTH)
        bias = f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        tensors[bias] = rng.normal(0, 1, (16, HEADS))
        parts = ["SelfAttention", *["EncDecAttention"] * (side == "decoder"), "DenseReluDense"]
        for block, (number, part) in ((b, p) for b in range(depth) for p in enumerate(parts)):
            name = f"{side}.block.{block}.layer.{number}"
            tensors[f"{name}.layer_norm.weight"] = rng.normal(1, 0.2, WIDTH)
            if part == "DenseReluDense":
                inner = ["wi_0", "wi_1"] if is_flan else ["wi"]
                own = {**{n: matrix(INNER, WIDTH) for n in inner}, "wo": matrix(WIDTH, INNER)}
            else:
                own = {n: matrix(HEADS * DEPTH, WIDTH, 0.5 if n == "q" else 1) for n in "qkv"}
                own["o"] = matrix(WIDTH, HEADS * DEPTH)
            tensors.update({f"{name}.{part}.{n}.weight": value for n, value in own.items()})
    tensors = {name: value.astype(np.float32) for name, value in tensors.items()}
    folder.mkdir(exist_ok=True)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = {
        "model_type": "t5",
        "vocab_size": ROWS,
        "d_model": WIDTH,
        "d_kv": DEPTH,
        "d_ff": INNER,
        "num_heads": HEADS,
        "num_layers": 3,
        "num_decoder_layers": 2,
        "relative_attention_num_buckets": 16,
        "relative_attention_max_distance": 24,
        "decoder_start_token_id": 0,
    }
    if is_flan:
        config.update(feed_forward_proj="gated-gelu", tie_word_embeddings=False)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "spiece.model").write_bytes(pieces)
    return folder
