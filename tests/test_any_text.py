"""Seeded property tests: any Unicode gets an answer or a clear refusal."""

import contextlib
import csv
import json
import random

import pyarrow.parquet
import pytest
import tensorflow as tf

from tests.helpers import conllu, odd_texts, read_table, run, write
from tfrecords_tools import prepare
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.treebank import read_treebank
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.records.reader import DataDir
from tfrecords_tools.tables.lines import read_lines
from tfrecords_tools.tables.reading import Reading
from tfrecords_tools.tables.separated import joined_cells
from tfrecords_tools.tables.table import Table
from tfrecords_tools.tables.writing import Copy
from tfsum.training.embeddings.text_files import read_vectors

TEXTS = odd_texts(seed=0, count=300)


def write_table(path, rows):
    records = [{"source": source, "target": target} for source, target in rows]
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    elif path.suffix == ".jsonl":
        write(path, [json.dumps(record, ensure_ascii=False) for record in records])
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows([("source", "target"), *rows])
    return path


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_a_table_gives_back_any_text(tmp_path, suffix):
    rows = [(text.replace("\r", "").replace("\n\ufeff", ""), "x") for text in TEXTS]
    path = write_table(tmp_path / f"a{suffix}", rows)
    assert list(read_table(path, ["source", "target"])) == rows


def test_no_cell_of_a_written_csv_is_a_formula(tmp_path):
    texts = [sign + "A1" + text for text in TEXTS[:50] for sign in ("=", " +", "\t-", "@")]
    table = Table.find(write_table(tmp_path / "a.jsonl", [(t, t) for t in texts]), Reading())
    output = tmp_path / "a.csv"
    Copy(table, ["source"], output, {"summary": str}).write(lambda rows: (["=1"] for _ in rows))
    with output.open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert len(cells) == 3 * (len(texts) + 1)
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert joined_cells(["-1.5", -1.5, "-1+2"], ",") == "-1.5,-1.5,'-1+2"


READERS = {
    "a.txt": (["a", "b"], lambda path: list(read_lines(path))),
    "a.csv": (["a,b", '"c",d'], lambda path: list(read_table(path, ["a", "b"]))),
    "a.tsv": (["a\tb", "c\td"], lambda path: list(read_table(path, ["1", "2"]))),
    "a.jsonl": (['{"a": {"b": ["c"]}}'], lambda path: list(read_table(path, ["a.b.0"]))),
    "a.json": (["[", '{"a": "b"},', '{"a": "c"}]'], lambda path: list(read_table(path, ["a"]))),
    "a.conllu": (conllu("a/X/2 b/X/0"), read_treebank),
    "a.vec": (["a 1.0 2", "b 3 4", "c 5 6"], lambda path: read_vectors(path, "ab", False)),
}


@pytest.mark.parametrize("name", READERS)
def test_a_reader_reads_or_refuses_a_file_with_any_text_in_it(tmp_path, name):
    rng, (clean, read), outcomes = random.Random(0), READERS[name], set()
    whole = "\n".join(clean)
    for text in TEXTS:
        place = rng.randrange(len(whole) + 1)
        with contextlib.suppress(InputError):
            outcomes.add(repr(read(write(tmp_path / name, [whole[:place] + text + whole[place:]]))))
    assert outcomes


def test_the_featurizer_gives_every_word_its_features_whatever_else_is_in_the_batch(data_dir):
    featurizer = Featurizer.read(data_dir)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def featurize(text):
        words = featurizer.split_source(text)
        ids = {unit: featurizer.ids(words.words, unit) for unit in ("words", "subwords")}
        return ids | featurizer.features(words, featurizer.feature_names, None)

    found = {name: rows.to_list() for name, rows in featurize(TEXTS).items()}
    for row in range(len(TEXTS)):
        each = {name: rows[row] for name, rows in found.items()}
        for unit in ("words", "subwords"):
            assert each[unit][-1] == 1
            assert min(each[unit][:-1], default=2) > 1  # No text spells padding or EOS.
        assert len(each["words"]) == len(each["tags"]) == len(each["heads"]) <= 41
        assert len(each["word_ids"]) == len(each["subwords"])
        assert max(each["heads"]) < each["word_ids"][-1] == len(each["words"])
        if row < 30:
            assert featurize(TEXTS[row : row + 1])["subwords"].to_list() == [each["subwords"]]


@pytest.mark.slow
def test_a_corpus_of_any_text_is_prepared(tmp_path):
    path = write_table(tmp_path / "a.jsonl", list(zip(TEXTS, TEXTS[::-1], strict=True)))
    run(prepare, train_file=path, data_dir=tmp_path / "data", teacher="textblob")
    data = DataDir(tmp_path / "data")
    assert len(list(data.pairs("train"))) == data.manifest.splits["train"].examples > 250
