import gzip

import keras_nlp
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tokenizers

from tests.helpers import write
from tfrecords_tools.base.errors import InputError
from tfsum.training.embeddings.models import read_hugging_face, read_preset
from tfsum.training.embeddings.text_files import read_vectors
from tfsum.training.embeddings.vectors import Vectors

GLOVE = ["Paris 9 9 9", "paris 1.5 2 3", ". . . 0.1 0.2 0.3", "1998 4 5 -6e-1", "Oslo 7 8 9.0"]
TOKENS = ["paris", "oslo", "####", "lima"]
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "walk", "##ing", "ing", "11"]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(GLOVE),
        "5 3\n" + " \n".join(GLOVE),
        "\ufeffMy vectors\r\n\r\n" + "\r\n\r\n".join(GLOVE),
        *("\n".join(GLOVE).replace(" ", separator) for separator in ("\t", ",", "; ", "  ")),
    ],
)
def test_vectors_as_people_save_them(tmp_path, text):
    (tmp_path / "v.txt.gz").write_bytes(gzip.compress(text.encode()))
    found = read_vectors(tmp_path / "v.txt.gz", TOKENS, True)
    np.testing.assert_allclose(found.values, [[1.5, 2, 3], [7, 8, 9], [4, 5, -0.6], [0, 0, 0]])
    assert found.coverage(np.array([5, 2, 1, 2])) == (
        "3 found whole (80.0% of the text), 1 missing (20.0% of the text)"
    )


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([*GLOVE, "lima 1 2"], "line 6: 2 numbers where the others have 3"),
        ([*GLOVE, "lima 0.5 1 2 3"], "line 6: 4 numbers where the others have 3"),
        (["lima 1.0 2.0", *GLOVE], "line 1: 2 numbers"),
        ([*GLOVE, "lima 1 x 3"], "line 6: could not convert"),
        ([*GLOVE, "lima 1 nan 3"], "line 6: a value is not a finite"),
        (["just some words"], "no file of word vectors"),
        ([], "no file of word vectors"),
        (["x 1 2 3"], "has vectors for 0 of the 4 tokens"),
    ],
)
def test_bad_vectors_are_refused_by_line(tmp_path, texts, message):
    with pytest.raises(InputError, match=message):
        read_vectors(write(tmp_path / "v", texts), TOKENS, True)


def check_pieces(pretrained, table):
    found = pretrained.vectors(["walk", "walking", "▁ing", "##", "é北"], True)
    assert found.parts.tolist() == [1, 2, 1, 1, 0]
    expected = [table[5], table[[5, 6]].mean(axis=0), table[6], table[8], 0 * table[0]]
    np.testing.assert_allclose(found.values, expected, atol=1e-6)


def test_a_hugging_face_folder(tmp_path):
    with pytest.raises(InputError, match="No pickle is read"):
        read_hugging_face(tmp_path)
    rows = {piece: row for row, piece in enumerate(PIECES)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(rows, unk_token="[UNK]"))
    tokenizer.enable_padding(length=8)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    table = np.random.default_rng(0).normal(size=(9, 4)).astype(ml_dtypes.bfloat16)
    weights = {"a.position_embeddings.weight": -table, "bert.word_embeddings.weight": table}
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    check_pieces(read_hugging_face(tmp_path), table.astype(np.float32))
    (tmp_path / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="model.safetensors is damaged"):
        read_hugging_face(tmp_path)


def test_a_keras_nlp_preset(tmp_path):
    backbone = keras_nlp.models.BertBackbone(len(PIECES), 1, 1, 4, 4, max_sequence_length=4)
    backbone.save_to_preset(str(tmp_path))
    keras_nlp.models.BertTokenizer(PIECES).save_to_preset(str(tmp_path))
    check_pieces(read_preset(str(tmp_path)), backbone.token_embedding.embeddings.numpy())
    with pytest.raises(InputError, match="is no file, and no keras-nlp preset"):
        read_preset("glove.txt")


@pytest.mark.parametrize("width", [4, 10, 16])
def test_fitting_keeps_the_angles_between_vectors(width):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(30, 4)) @ rng.normal(size=(4, 10)) + 5).astype(np.float32)
    table = rng.normal(size=(30, width)).astype(np.float32)
    fitted = Vectors(values, np.arange(30) % 3).fitted(table, 0.5)
    np.testing.assert_array_equal(fitted[::3], table[::3])
    np.testing.assert_array_equal(fitted[:, 10:], table[:, 10:])
    ours, theirs = (np.delete(x, np.s_[::3], axis=0) for x in (fitted[:, :10], values))
    theirs -= theirs.mean(axis=0)
    theirs /= np.linalg.norm(theirs, axis=1, keepdims=True)
    np.testing.assert_allclose(ours @ ours.T / (0.25 * ours.shape[1]), theirs @ theirs.T, atol=1e-4)
