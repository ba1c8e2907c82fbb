"""A pretrained model's tokenizer: its ids, and the way back to the source's spelling."""

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf

from tests.helpers import lines, odd_texts
from tests.tiny_t5 import pieces_of, train_pieces
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.features.featurizer import PIECE_WORDS, Featurizer
from tfrecords_tools.tokenizers.pieces import PieceTokenizer

SPELLED = [
    "Peña met Muñoz, Müller and Świątek in São Paulo",
    "It paid ₹5 crore and €7 for 2½ m² of land",
    "小鹏 sold Acme™ cars to 蔚来 😀",
]


def make(featurizer, features=()):
    featurizer.split_source = tf.function(
        featurizer.split_source, [tf.TensorSpec([None], tf.string)], autograph=False
    )
    return PieceTokenizer(featurizer, features)


@pytest.fixture(scope="module")
def model(tiny_t5):
    return (tiny_t5("flan") / "spiece.model").read_bytes()


@pytest.fixture(scope="module")
def tokenizer(model):
    return make(Featurizer.without_corpus(pieces_of(model), 40), [PIECE_WORDS])


def spell(tokenizer, source, summary):
    """What becomes of a summary that a model writes in the pieces that SentencePiece gives it."""
    ids = sentencepiece.SentencePieceProcessor(
        model_proto=tokenizer.vocabulary.file.content
    ).encode(summary)
    read = tokenizer.sources(tf.constant(["Ökö is another text", source]))
    return [text.numpy()[0].decode() for text in read.texts(tf.constant([[*ids, 1, 0]]), [1])]


def test_the_ids_are_sentencepieces_own(tokenizer, model, demo):
    texts = lines(demo / "test.src")[:50] + SPELLED
    expected = sentencepiece.SentencePieceProcessor(model_proto=model).encode(texts, add_eos=True)
    assert tokenizer.sources(tf.constant(texts)).rows["source"].to_list() == expected


@pytest.mark.parametrize("source", SPELLED)
def test_any_run_of_words_comes_back_as_the_source_spells_it(tokenizer, source):
    words = source.split()
    for start in range(len(words) - 1):
        summary = " ".join(words[start : start + 2])
        assert spell(tokenizer, source, summary)[0] == summary


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        (SPELLED[0], "Müller, Peña in São Paulo", None),
        (SPELLED[1], "€7 and ₹5 crore", None),
        ("It has 5 m² in the second quarter", "Q2 has 5 m2", "Q2 has 5 m²"),
        ("Erdoğan spoke", "Erdogan's speech", "Erdoğan's speech"),
        ("Leon met León", "Leon met", None),
    ],
)
def test_a_piece_takes_its_letters_from_the_right_place(tokenizer, source, written, expected):
    assert spell(tokenizer, source, written)[0] == (expected or written)


def test_bytes_make_up_a_character(demo):
    """As in mT5, whose tokenizer has no unknown piece."""
    model = train_pieces(lines(demo / "test.src"), 600, byte_fallback=True)
    tokenizer = make(Featurizer.without_corpus(pieces_of(model), 40))
    assert spell(tokenizer, SPELLED[2], "蔚来 and 小鹏 ₹")[0] == "蔚来 and 小鹏 ₹"


def test_the_unknown_piece_needs_a_source_that_has_one(tokenizer):
    ids = tf.constant([[0, 1, 2, 5, len(tokenizer.tokens) + 3]] * 2)
    banned = tokenizer.sources(tf.constant(["Pena", "Peña"])).banned(ids).numpy().tolist()
    assert banned == [[True, False, True, False, True], [True, False, False, False, True]]


def test_each_piece_knows_its_word(tokenizer):
    read = tokenizer.sources(tf.constant(['Peña didn\'t say "no" to Zorbatek.', ""]))
    words = [word.decode() for word in read.words.words.to_list()[0]]
    ids, numbers = (read.rows[name].to_list() for name in ("source", PIECE_WORDS))
    assert (numbers[0][-1], numbers[1]) == (len(words) + 1, [1])
    for word, expected in (("Peña", "Pe<unk>a"), ("say", "say"), ("Zorbatek", "Zorbatek")):
        own = np.array(ids[0])[np.array(numbers[0]) == words.index(word) + 1]
        assert "".join(tokenizer.tokens[i] for i in own).strip("▁") == expected


def test_a_long_text_is_cut_by_its_words_and_by_its_pieces(tokenizer):
    read = tokenizer.sources(tf.constant(["a " * 41, "q" * 1000, "a " * 40]))
    assert read.words.cut.numpy().tolist() == [True, True, False]
    long, shattered, whole = read.rows["source"].to_list()
    assert long == whole
    assert len(shattered) == tokenizer.featurizer.max_subwords + 1


def test_any_text_is_read_and_spelled(tokenizer):
    texts = [text.encode() for text in odd_texts(0, 100)] + [b"\xff a"]
    read = tokenizer.sources(tf.constant(texts))
    written, _ = read.texts(read.batch()["source"], tf.range(len(texts)))
    written = [text.decode() for text in written.numpy()]
    assert written[:3] == ["", "", "👩‍👩‍👧🇳🇴"]
    assert all(text == text.strip(" ") and "\n" not in text for text in written)


def test_a_masked_corpus_is_read_as_prose_and_gets_its_numbers_back(data_dir, model):
    featurizer = Featurizer.read(data_dir)
    featurizer.pieces = pieces_of(model)
    tokenizer = make(featurizer)
    source = "Acme , it said , fired 120 workers ."
    read = tokenizer.sources(tf.constant([source]))
    prose = "".join(tokenizer.tokens[i] for i in read.rows["source"].values)
    assert prose == "▁acme,▁it▁said,▁fired▁###▁workers.</s>"
    assert spell(tokenizer, source, "acme fired ###, it said") == [
        "Acme fired 120, it said",
        "acme fired ### , it said",
    ]
    assert spell(tokenizer, source, "acme fired workers. it said so.") == [
        "Acme fired workers. It said so.",
        "acme fired workers . <s> it said so .",
    ]
    text = tf.constant(["<unk> rose <s> it fell !"])
    ids = tokenizer.target_ids(text, featurizer.splitter.target(text, 99)).values
    assert "".join(tokenizer.tokens[i] for i in ids) == "▁rose.▁it▁fell!</s>"


def test_a_new_random_seed_leaves_the_tokenizer_working(model):
    vocabulary = pieces_of(model)
    tf.random.set_seed(0)
    assert b"".join(vocabulary.encode(tf.constant(["a b"])).surface.values.numpy()) == b"ab"


def test_another_file_is_refused():
    with pytest.raises(InputError, match="spiece.model is damaged"):
        pieces_of(b"not a model")
