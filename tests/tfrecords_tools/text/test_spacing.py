"""Joining is the inverse of splitting, after the cleaning that docs/data.md describes."""

import html
import html.entities
import random
import re
import unicodedata

import pytest
import tensorflow as tf

from tests.helpers import odd_texts
from tfrecords_tools.features.vocabulary import RESERVED, Vocabulary, familiar_quotes
from tfrecords_tools.tables.lines import read_lines
from tfrecords_tools.text.cleaning import HtmlReader
from tfrecords_tools.text.conventions import Conventions, detect_conventions
from tfrecords_tools.text.joining import as_corpus, as_written, token_sizes
from tfrecords_tools.text.markup import without_markup
from tfrecords_tools.text.splitting import Splitter

TYPED = Conventions(reads_html=True, keeps_spacing=True)
HEADLINES = [
    "CPI(M) at -19.6°C: COVID +ve, C++ up 5%-10%",
    "新款Zorba手机售价499元",
    "新款 Zorba 手机 售价，499 元。",
    "मंज़ूरी दी।",
    "Er sagt „nein“ zu 3,5 % und « non » !",
    "It won’t be ‘fine’, the '90s' \"$5\" ``deal'' ( so ) says",
]


def words_of(texts, conventions=TYPED):
    return Splitter(conventions).target(tf.constant(texts), 10**6).surface


def decoded(tensor):
    values = tensor.to_list() if isinstance(tensor, tf.RaggedTensor) else tensor.numpy().tolist()
    return tf.nest.map_structure(bytes.decode, values)


def cleaned(text):
    """The documented cleaning, written again without TensorFlow."""
    text = unicodedata.normalize("NFC", without_markup(text))
    text = re.sub("[\xad\u200b\u200e\u200f\u2060\ufeff]", "", text)
    is_space = [c in "▁‿␣" or unicodedata.category(c) in ("Cc", "Zs", "Zl", "Zp") for c in text]
    text = "".join(" " if space else c for c, space in zip(text, is_space, strict=True))
    return " ".join(text.replace("\\/", "/").replace("\\*", "*").split())


def test_headlines_come_back_as_typed():
    assert decoded(as_written(words_of(HEADLINES), TYPED)) == HEADLINES


def test_any_text_comes_back_but_for_the_cleaning():
    rng = random.Random(0)
    pool = [
        *"a B7 #.,;:-+/\\&@%$€°()[]\"'`’‘“”„«»¿…—款の。，Ａ।ี́‿␣\xa0\t",
        "n't",
        "'s",
        "U.S.",
        "<s>",
    ]
    pool += ["&amp;", "&#39;", "<b>", "</p>", "<unk>", "https://a.b/c", "👩‍👧", "\u200d", " <s> "]
    texts = odd_texts(0, 1000) + ["".join(rng.choices(pool, k=12)) for _ in range(10_000)]
    # A character that is newer than one side's Unicode may be normalized by the other alone.
    texts = [text for text in texts if "Cn" not in map(unicodedata.category, set(text))]
    again = decoded(as_corpus(words_of(texts), TYPED))
    assert [(a, b) for a, b in zip(texts, again, strict=True) if cleaned(a) != b] == []


def test_every_real_headline_comes_back(real_data):
    texts = list(read_lines(real_data / "inshorts/train.tgt.gz"))
    for split in ("valid", "test"):
        texts += read_lines(real_data / f"inshorts/{split}.tgt")
    conventions = detect_conventions(texts)
    again = decoded(as_written(words_of(texts, conventions), conventions))
    assert again == list(map(cleaned, texts))


def test_punctuation_carries_the_spacing_and_the_annotator_sees_none():
    words = words_of(['CPI(M) won’t say "no".', "款Zorba 手"])
    assert decoded(words) == [
        ["CPI", "‿(‿", "M", "‿)", "wo", "‿n’t", "say", '"‿', "no", '‿"', "‿."],
        ["款", "Zorba", "␣手"],
    ]
    assert decoded(Splitter(TYPED).plain(words)) == [
        ["CPI", "(", "M", ")", "wo", "n't", "say", "``", "no", "''", "."],
        ["款", "Zorba", "手"],
    ]


def test_readers_get_a_stop_for_each_separator():
    words = words_of(['Rain fell <s> "Why?" <s> It ends', "下雨。 <s> 停了。"])
    assert decoded(as_written(words, TYPED)) == ['Rain fell. "Why?" It ends.', "下雨。停了。"]


def test_the_sizes_of_words_add_up_to_their_texts():
    texts = [HEADLINES[0], *HEADLINES[3:]]
    sizes = token_sizes(words_of(texts).to_tensor(), TYPED)
    in_bytes, in_words = (size.numpy().sum(axis=1).tolist() for size in sizes)
    assert in_bytes == [len(f" {text}".encode()) for text in texts]
    assert in_words == [len(text.split()) for text in texts]


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("<p>Lee &amp; Sons won&#39;t</p><P class='a'>close", "Lee & Sons won't close"),
        ('un<b>real</B> <a href="/a?b=1&c">link</a>,<br/>next', "unreal link, next"),
        ("a<!-- b --><script>if (x<1) y</script><img alt src=x>c", "a c"),
        ("&lt;p&gt; &amp;amp; &notes; AT&T &#x1F600;&#146;", "<p> &amp; &notes; AT&T 😀’"),
        ("<unk> <Esc> a<b and c>d 1 < 2 > 0", "<unk> <Esc> a<b and c>d 1 < 2 > 0"),
        ("""a<IMG\nalt = "b > c" ng-cloak src='d' />e<font size = 2>f<td nowrap>g""", "a ef g"),
        ('a<my-ad id="1" hidden>b<div class="c"d e>f<a href=\\"g h\\">i', "a b fi"),
        ("a<video controls src=/b?c=1>d<img <s> src=e>f", "a d f"),
    ],
)
def test_tags_are_dropped_and_references_are_read(text, read):
    assert decoded(as_written(words_of([text]), TYPED)) == [read]
    assert " ".join(without_markup(text).split()) == read


@pytest.mark.parametrize(
    "text",
    [
        "Yield rose where rain<normal and depth = 4 cm, but fell at pH > 8.",
        "If a<b and c=5 then d>e, so x<i j = 0 else y > 1.",
        'Rows with cost<budget and kind="A" or size > 3 stay, as do n<p and q="B" or r>2.',
        "When time<limit n=20 > 5, type <input> or mail <lee@example.org>.",
        "<select> loses its <option> inside a <table>",
        "Put the <style> first, and no </style> or <br> in nested <div>s of a List<Table>.",
        'A click on <input type="file"> closes the <p>.',
    ],
)
def test_a_comparison_or_a_tag_that_prose_talks_about_stays(text):
    assert decoded(as_written(words_of([text]), TYPED)) == [text] == [without_markup(text)]


def test_python_and_the_graph_find_the_same_tags():
    rng = random.Random(0)
    pool = ["<a", "<img", "<age", "<p", ">", "/>", "=", '"', "'", "é", "\xa0", "\n", " <s> "]
    pool += ["</p>", "<br>", "x"]
    pool += [" ", " x", " alt", " y=1", ' z="2"', ">"] * 2
    texts = ["".join(rng.choices(pool, k=8)) for _ in range(5000)]
    read = list(map(without_markup, texts))
    assert decoded(HtmlReader()(tf.constant(texts))) == read
    assert sum(a != b for a, b in zip(texts, read, strict=True)) > 200


def test_references_are_read_as_pythons_html_module_reads_them():
    names = [f"&{name}" for name in html.entities.html5 if name.endswith(";")]
    codes = [*range(32, 127), *range(128, 300), 0xD800, 0x1F600, 0x110000]
    names += [form.format(code) for code in codes for form in ("&#{};", "&#x{:x};", "&#X{:04X};")]
    assert decoded(HtmlReader()(tf.constant(names))) == list(map(html.unescape, names))


def test_format_1_keeps_html_as_it_is():
    assert decoded(words_of(["<p>won&#39;t"], Conventions())) == [
        ["<", "p", ">", "won&#39", ";", "t"]
    ]


@pytest.mark.parametrize(("corpus", "new"), [(0, 1), (1, 0)])
def test_quotes_that_a_corpus_lacks_are_looked_up_as_its_own(corpus, new):
    texts = ['He won\'t say "no"', "He won’t say “no”"]
    conventions = detect_conventions([texts[corpus]])
    (known,) = decoded(words_of([texts[corpus]]))
    vocabulary = Vocabulary([*RESERVED, *known], familiar_quotes(known, conventions))
    ids = vocabulary.encode(words_of([texts[new]])).flat_values
    assert [vocabulary.tokens[i] for i in ids.numpy()] == known
