"""Tokenizers in the forms that Hugging Face's folders have, against Hugging Face's libraries."""

import gzip
import json
import random
import shutil

import pytest
import tensorflow as tf
import tokenizers

from tests.helpers import lines, odd_texts
from tests.tfrecords_tools.tokenizers.test_pieces import SPELLED
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.hub import Snapshot
from tfrecords_tools.base.piece_files import PieceFile
from tfrecords_tools.features.piece_kinds import vocabulary_of
from tfrecords_tools.text.cleaning import legible

SCRIPTS = [
    "Городской совет одобрил новый мост в 2026 году.",
    "市議会は月曜日、新しい橋の建設を承認した。",
    "नगर परिषद ने ६ पुलों को मंज़ूरी दी।",
    "وافق المجلس على بناء ٣ جسور",
    "Το συμβούλιο ενέκρινε τη γέφυρα; 시의회는 다리를 승인했다",
]


def cleaned(texts):
    return [" ".join(text.decode().split()) for text in legible(tf.constant(texts)).numpy()]


def assert_same_ids(vocabulary, theirs, texts):
    encode = tf.function(vocabulary.encode, [tf.TensorSpec([None], tf.string)], autograph=False)
    found = encode(texts).ids.to_list()
    assert [text for text, ids in zip(texts, found, strict=True) if ids != theirs(text)] == []


@pytest.mark.parametrize("added", [[], ["well", "[NAME]", "[NAME]s"]])
def test_byte_pairs_have_the_ids_of_the_tokenizers_library(tiny_bart, demo, tmp_path, added):
    theirs = tokenizers.Tokenizer.from_str(PieceFile.of_model(tiny_bart).content.decode())
    theirs.add_tokens(added)
    theirs.save(str(tmp_path / "tokenizer.json"))
    texts = [*lines(demo / "test.src"), *SPELLED, *SCRIPTS, *odd_texts(0, 100)]
    texts += ["a" * count + " they'll see [NAME]s, ([NAME]) Gridwell" for count in range(12)]
    texts = [text for text in cleaned(texts) if "<" not in text and len(text) < 1000]
    vocabulary = vocabulary_of(PieceFile.of_model(tmp_path))
    assert_same_ids(vocabulary, lambda text: theirs.encode(text).ids, texts)
    ids = vocabulary.encode(tf.constant([*texts, "<s> <pad> </s>", "x" * 5000])).ids
    spelled = tf.strings.reduce_join(ids.with_values(vocabulary.spell(ids.values)), axis=1)
    assert [text.decode() for text in spelled.numpy()] == [*texts, "<s> <pad> </s>", "x" * 5000]
    assert vocabulary.encode(tf.constant([""])).ids.to_list() == [[]]


@pytest.mark.slow
@pytest.mark.peers
def test_barts_own_pieces_are_those_of_transformers(transformers, real_data):
    try:
        snapshot = Snapshot.find("facebook/bart-large-cnn")
    except InputError as error:
        pytest.skip(str(error))
    with gzip.open(real_data / "orangesum/test.jsonl.gz") as file:
        texts = [json.loads(line)["text"] for line in file]
    texts += lines(real_data / "inshorts/test.src")[:500]
    rng, words = random.Random(0), " ".join([*SCRIPTS, *SPELLED]).split()
    texts += [" ".join(rng.choices(words, k=12)) for _ in range(1000 - len(texts))]
    theirs = transformers.AutoTokenizer.from_pretrained(snapshot.folder)
    vocabulary = vocabulary_of(snapshot.piece_file())
    assert_same_ids(vocabulary, lambda text: theirs(text).input_ids[1:-1], cleaned(texts))


@pytest.mark.peers
@pytest.mark.parametrize("added", [[], ["[NAME]", "ñ", "to buy", "Acme"]])
@pytest.mark.parametrize("has_model", [False, True])
def test_a_t5_that_transformers_saved_is_read(
    transformers, tiny_t5, demo, tmp_path, added, has_model
):
    theirs = transformers.T5Tokenizer.from_pretrained(tiny_t5("t5"), extra_ids=3)
    theirs.add_tokens(added)
    theirs.save_pretrained(tmp_path)
    (tmp_path / "spiece.model").unlink(missing_ok=True)
    if has_model:
        shutil.copy(tiny_t5("t5") / "spiece.model", tmp_path)
    texts = [*lines(demo / "test.src"), *lines(demo / "test.tgt"), "[NAME] met Peña ([NAME]) on m²"]
    file = PieceFile.of_model(tmp_path)
    assert_same_ids(vocabulary_of(file), lambda text: theirs(text).input_ids[:-1], texts)
    if has_model and not added:
        assert file.content == (tmp_path / "spiece.model").read_bytes()


@pytest.mark.parametrize("content", ["{", '{"model": 1}', '{"model": {"merges": []}}'])
def test_a_damaged_tokenizer_is_named(tmp_path, content):
    (tmp_path / "tokenizer.json").write_text(content)
    with pytest.raises(InputError, match="tokenizer.json"):
        vocabulary_of(PieceFile.of_model(tmp_path))
