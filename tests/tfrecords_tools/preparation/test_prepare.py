import json
import shutil
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import conllu, lines, run, snapshot, write
from tfrecords_tools import prepare, show
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.treebank import read_treebank
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.records import schema, writer
from tfrecords_tools.records.manifest import Manifest
from tfrecords_tools.records.reader import DataDir


def table(path, pairs):
    return write(path, [json.dumps({"source": s, "target": t}) for s, t in pairs])


@pytest.mark.slow
def test_what_is_dropped_or_cut_is_counted(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(writer, "_SHARD_PAIRS", 25)
    good = [(f"Story number {n} is here.", f"Story {n}") for n in range(60)]
    long = ("one two three four five six seven eight nine ten", "Counting")
    extra = [*good[:3], ("", "x"), ("x", " "), ("SECRET  test", "other"), ("wordy", "w " * 9), long]
    tags = [f"{i}\t{w}\t_\t{tag}" + "\t_" * 6 for i, w, tag in ((1, "Story", "N"), (2, "is", "V"))]
    run(
        prepare,
        train_file=table(tmp_path / "train.jsonl", good + extra),
        test_file=table(tmp_path / "test.jsonl", [("Secret test", "Hidden")]),
        treebank=write(tmp_path / "tree.conllu", tags),
        max_source_length=8,
        max_target_length=8,
        valid_size=2,
        seed=2,
        data_dir=tmp_path / "data",
    )
    assert "of the train pairs were dropped, most as: duplicate" in capsys.readouterr().err
    manifest = Manifest.read(tmp_path / "data")
    train = manifest.splits["train"]
    assert train.dropped == {
        "duplicate": 3,
        "empty source or target": 2,
        "source is in the test set": 1,
        "target over --max_target_length=8": 1,
    }
    assert (train.read, train.examples, train.cut, len(train.shards)) == (66, 59, 1, 3)
    assert (manifest.teacher, manifest.sizes["tags"]) == ("treebank", 3)

    run(show, "--pairs", data_dir=tmp_path / "data")
    shown = [tuple(line.split("\t")) for line in capsys.readouterr().out.splitlines()]
    kept = [row[1:] for row in shown if row[0] != "test"]
    assert sorted(kept) == sorted([*good, ("one two three four five six seven eight", "Counting")])
    assert kept[:10] != sorted(kept[:10], key=lambda pair: (len(pair[0]), pair))
    held_out = {row[2].split()[-1] for row in shown if row[0] != "train"}
    assert len(held_out) == 3
    assert not held_out & set(Featurizer.read(tmp_path / "data").vocabularies["words"].tokens)


def test_records_hold_the_features_of_the_formulas(data_dir):
    data, featurizer = DataDir(data_dir), Featurizer.read(data_dir)
    sources = [source.split() for source, _ in data.pairs("train")]
    found_in = Counter(word for source in sources for word in set(source) - {"<unk>"})
    tf_values = [source.count(word) / len(source) for source in sources for word in source]
    idf_values = [np.log((1 + len(sources)) / (1 + found_in[w])) for s in sources for w in s]

    records = tf.data.TFRecordDataset(data.shards("train")).as_numpy_iterator()
    examples = [tf.train.Example.FromString(record).features.feature for record in records]
    for name, values in (("tf_bins", tf_values), ("idf_bins", idf_values)):
        edges = np.quantile(values, np.arange(1, 10) / 10, method="inverted_cdf")
        stored = [bin for example in examples for bin in example[name].int64_list.value[:-1]]
        assert stored == (np.digitize(values, edges) + 1).tolist()
    words = featurizer.vocabularies["words"].tokens
    for source, example in zip(sources, examples, strict=True):
        assert [words[i] for i in example["source_words"].int64_list.value] == [*source, "</s>"]
        assert set(example) == {
            *schema.TEXTS,
            *schema.LISTS,
            "entities",
            "label_number",
            "unknown_words",
            "unknown_subwords",
        }
        assert example["tags"].int64_list.value[len(source) :] == [0]


def test_show_decodes_examples(data_dir, capsys):
    run(show, data_dir=data_dir, examples=5)
    shown = capsys.readouterr().out
    assert "lower-cased, tokenized, digits masked" in shown
    assert shown.count("source: ") == 5
    rows = [line.split() for line in shown.splitlines()]
    assert any(row[:2] == ["on", "IN"] and row[-1].endswith("day") for row in rows)


def test_word_ids_group_the_subwords_and_the_annotator_learned_the_trees(data_dir, demo):
    data, featurizer = DataDir(data_dir), Featurizer.read(data_dir)
    subwords = np.array(featurizer.vocabularies["subwords"].tokens)
    examples = data.examples("valid", ["source_text", "source_subwords", "word_ids", "heads"])
    trees = read_treebank(demo / "valid.conllu")
    right = 0
    for example, tree in zip(examples.as_numpy_iterator(), trees, strict=True):
        pieces, numbers = subwords[example["source_subwords"]], example["word_ids"]
        words = ["".join(pieces[numbers == n]).replace("▁", "") for n in np.unique(numbers)]
        assert words == [*example["source_text"].decode().split(), "</s>"]
        right += example["heads"].tolist() == [*tree.heads, 0]
    assert right >= 98


@pytest.mark.slow
def test_own_parses_go_into_the_records_as_they_are(tmp_path):
    texts = [f"Dogs {n} bark. Well-fed cats sleep now." for n in range(4)]
    second = "Well/R/3 -/P/3 fed/V/4 cats/N/5 sleep/V/0 now/R/5 ./P/5"
    # Each text has another tree, which no annotator could learn.
    firsts = [f"Dogs/N/{n % 2 + 2} {n}/C/3 bark/V/0 ./P/{n // 2 + 1}" for n in range(4)]
    trees = conllu(*(sentence for first in firsts for sentence in (first, second)))
    flags = {
        "train_file": table(tmp_path / "a.jsonl", [(text, "x") for text in texts]),
        "train_annotations": write(tmp_path / "a.conllu", trees),
        "data_dir": tmp_path / "data",
        "max_source_length": 6,
    }
    run(prepare, **flags)
    data = DataDir(tmp_path / "data")
    for split in ("train", "valid"):
        for example in data.examples(split, ["source_text", "heads"]).as_numpy_iterator():
            n = int(example["source_text"].split()[1])
            assert example["heads"].tolist() == [n % 2 + 2, 3, 0, n // 2 + 1, 6, 0, 0]

    write(tmp_path / "a.conllu", [line.replace("\t2\t_\t_\tC", "\t7\t_\t_\tC") for line in trees])
    with pytest.raises(InputError, match="a.conllu, line 28: '7' .* text 3 of .*a.jsonl"):
        run(prepare, "--overwrite", **flags)


def test_the_same_corpus_is_not_prepared_twice_and_another_is_refused(data_dir, tmp_path, capsys):
    flags = {"data_dir": data_dir, "max_source_length": 40, "token_features": "Number"}
    flags["train_annotations"] = data_dir.parent / "train.conllu"
    for split in ("train", "valid"):
        for side, suffix in (("source", "src"), ("target", "tgt")):
            path = flags[f"{split}_{side}"] = tmp_path / f"{split}.{suffix}"
            path.write_bytes(("\ufeff" + "\r\n".join(lines(data_dir.parent / path.name))).encode())
    before = snapshot(data_dir)
    run(prepare, **flags)
    assert "already holds this corpus" in capsys.readouterr().err
    with pytest.raises(InputError, match="--overwrite"):
        run(prepare, **flags, seed=2)
    assert snapshot(data_dir) == before


@pytest.mark.parametrize(
    ("sources", "targets", "message"),
    [
        (b"a\nb\nc\n", b"a\nb\n", "src has 3, .*tgt has 2"),
        (b"a\n\xff\n", b"a\nb\n", "src, line 2"),
        (b"", b"", "the corpus is empty"),
        (b"a\n", b"b\n", "too few"),
        (b"a\na\n", b"b\nc\n", "no train pair is left"),
    ],
)
def test_a_bad_corpus_harms_nothing(data_dir, tmp_path, sources, targets, message):
    shutil.copytree(data_dir, tmp_path / "data")
    (tmp_path / "src").write_bytes(sources)
    (tmp_path / "tgt").write_bytes(targets)
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=message):
        run(
            prepare,
            "--overwrite",
            train_source=tmp_path / "src",
            train_target=tmp_path / "tgt",
            data_dir=tmp_path / "data",
        )
    assert snapshot(tmp_path) == before


def test_other_peoples_files_are_never_replaced(data_dir, tmp_path):
    corpus = table(tmp_path / "a.jsonl", [("a", "b"), ("c", "d")])
    with pytest.raises(InputError, match="holds other files"):
        run(prepare, "--overwrite", train_file=corpus, data_dir=tmp_path)
    shutil.copytree(data_dir, tmp_path / "data")
    (tmp_path / "data/notes.txt").touch()
    with pytest.raises(InputError, match="would delete .*notes.txt"):
        run(prepare, "--overwrite", train_file=corpus, data_dir=tmp_path / "data")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "is truncated"),
        (lambda data: data[:-9] + bytes(9), "record 100: the record is truncated or damaged"),
    ],
)
def test_a_damaged_shard_is_named(data_dir, tmp_path, damage, message):
    shutil.copytree(data_dir, tmp_path / "data")
    (shard,) = (tmp_path / "data").glob("valid-*")
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(InputError, match=f"{shard.name}.* {message}"):
        list(DataDir(tmp_path / "data").pairs("valid"))


def test_texts_that_lose_html_are_counted_unless_it_is_kept(tmp_path, capsys):
    pairs = [(f"Page {n} shows <b>bold</b>.", f"Fix <table> {n}") for n in range(3)]
    pairs += [("A <select> hangs", "Fix <select>"), ("It shows &amp;", "Escape it")]
    flags = {"train_file": table(tmp_path / "a.jsonl", pairs), "teacher": "textblob"}
    flags["valid_file"] = table(tmp_path / "b.jsonl", [("Another text", "A title")])
    for strips, read in ((True, "Page 0 shows bold."), (False, pairs[0][0])):
        folder = tmp_path / str(strips)
        run(prepare, strip_html=strips, data_dir=folder, **flags)
        assert ("removed HTML tags from 3 texts" in capsys.readouterr().err) == strips
        assert {t for _, t in DataDir(folder).pairs("train")} == {t for _, t in pairs}
        found = Featurizer.read(folder).splitter.source_text(tf.constant([pairs[0][0]]))
        assert " ".join(found.numpy()[0].decode().split()) == read
