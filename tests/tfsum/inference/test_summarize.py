import shutil
import subprocess

import pytest
import tensorflow as tf

import tfsum
from tests.helpers import conllu, lines, odd_texts, run, run_process, write
from tfrecords_tools.corpus.treebank import read_treebank
from tfsum import summarize
from tfsum.inference.batching import sorted_batches
from tfsum.inference.pipeline import Pipeline
from tfsum.settings.model import MODELS


@pytest.mark.parametrize("name", [name for name in MODELS if name != "umst"])
def test_a_model_trained_on_gigawords_spelling_writes_headlines_to_publish(loaded, demo, name):
    summarizer = loaded(name)
    texts = lines(demo / "test.src")
    summaries = summarizer.summarize(texts)
    assert sum(a == b for a, b in zip(summaries, lines(demo / "test.tgt"), strict=True)) >= 80

    # Unfamiliar texts leave the model unsure, where a leak between neighbours would show.
    mixed = [*texts[:8], "", "Rain in 1999, said Bob (62).", " ".join(texts[8:12]), "?", "Zürich"]
    alone = [summarizer.summarize([text])[0] for text in mixed]
    assert summarizer.summarize(mixed, batch_size=5) == alone
    assert summarizer.summarize(mixed[::-1], batch_size=64) == alone[::-1]
    assert not any(mark in text for text in alone for mark in ("#", "<unk>", " ,"))


def test_a_larger_pool_gives_the_same_results(loaded, demo):
    model, text = loaded("fre_lvt"), tf.constant(lines(demo / "test.src")[:4])
    parts = model.model, model.tokenizer, model.shortlist, model.decoding
    pooled, alone = (Pipeline(*parts, pool_size=size)(text) for size in (3, 1))
    assert pooled["summaries"].shape == (4, 1)
    assert pooled["summaries"].numpy().tolist() == alone["summaries"].numpy().tolist()


def test_batches_are_sorted_and_bounded_in_texts_and_in_words():
    lengths = [3000, 5, 0, 3000, 7, 3000, 6, 3000]
    assert sorted_batches(lengths, 3) == [[2, 1, 6], [4, 0, 3], [5, 7]]
    assert sorted_batches(lengths, 99) == [[2, 1, 6, 4], [0, 3, 5], [7]]


def test_one_line_out_for_each_line_in_from_a_moved_model(trained, tmp_path):
    shutil.copytree(trained("fre_lvt"), tmp_path / "moved")
    text = "Shares of Altrix rose 37% on Monday{}after strong sales of kettles in Garrow."
    given = [text.format(" "), "", " \t", *map(text.format, "\r\u2028\x85"), "word " * 100_000]
    done = run_process(
        "-m",
        "tfsum.summarize",
        f"--model_dir={tmp_path / 'moved'}",
        input=("\ufeff" + "\r\n".join(given)).encode(),
    )
    *summaries, last, end = done.stdout.decode().split("\n")
    assert summaries == ["Altrix shares up 37%", "", "", *["Altrix shares up 37%"] * 3]
    assert last and not end
    assert done.stderr == b"warning: 1 of 7 lines were cut at this model's limit of 40 words\n"


def test_raw_output_and_length_limits(trained, tmp_path):
    text = "Shares of Altrix rose 37% on Monday after strong sales of kettles in Garrow."
    flags = {"input": write(tmp_path / "in", [text]), "output": tmp_path / "out"}
    run(summarize, "--raw_output", model_dir=trained("fre_lvt"), **flags)
    assert lines(tmp_path / "out") == ["altrix shares up ## %"]
    summarizer = tfsum.load(trained("fre_lvt"), checkpoint="latest", min_length=8, max_length=8)
    assert len(summarizer.summarize([text], raw_output=True)[0].split()) == 8
    assert summarizer.summarize([]) == []
    with pytest.raises(TypeError, match="list of strings"):
        summarizer.summarize(text)


def test_bad_input_leaves_the_old_output(trained, tmp_path):
    (tmp_path / "in").write_bytes(b"fine\n\xff\n")
    write(tmp_path / "out", ["old"])
    with pytest.raises(tfsum.InputError, match="in, line 2"):
        run(summarize, model_dir=trained("bpe"), input=tmp_path / "in", output=tmp_path / "out")
    assert lines(tmp_path / "out") == ["old"]


@pytest.mark.parametrize(
    "pattern",
    [
        "model.json",
        "shortlist.npz",
        "featurizer/*.json",
        "featurizer/*.npz",
        "best/*.data*",
        "best/*.index",
    ],
)
def test_a_damaged_model_dir_is_named(trained, tmp_path, pattern):
    shutil.copytree(trained("bpe"), tmp_path / "model")
    (path,) = (tmp_path / "model").glob(pattern)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(tfsum.InputError, match="damaged"):
        tfsum.load(tmp_path / "model")


def test_given_annotations_take_the_annotators_place(trained, loaded, demo, tmp_path):
    flags = {"input": demo / "test.src", "output": tmp_path / "out"}
    with subprocess.Popen(["cat", demo / "test.conllu"], stdout=subprocess.PIPE) as writer:
        pipe = f"/dev/fd/{writer.stdout.fileno()}"
        run(summarize, model_dir=trained("umst_rpr"), annotations=pipe, **flags)
    summarizer, texts = loaded("umst_rpr"), lines(demo / "test.src")
    right = zip(lines(tmp_path / "out"), lines(demo / "test.tgt"), strict=True)
    assert sum(a == b for a, b in right) >= 80

    tree = read_treebank(demo / "test.conllu")[0]
    chain = tree._replace(heads=list(range(len(tree.words))))
    (own,) = summarizer.results(summarizer.items(texts[:1]), 1)
    (item,) = summarizer.items(texts[:1])
    same, other = summarizer.results([item._replace(parse=x) for x in (tree, chain)], 2)
    assert same.scores == pytest.approx(own.scores, abs=1e-5)
    assert other.scores != pytest.approx(own.scores, abs=1e-5)

    flags["annotations"] = write(tmp_path / "tags", conllu("The/DET/_"))
    for name, message in [
        ("umst_rpr", "HEAD column is empty"),
        ("fre_lvt", "such as DET, are not among this model's"),
        ("bpe", "uses no tags or heads"),
    ]:
        with pytest.raises(tfsum.InputError, match=message):
            run(summarize, model_dir=trained(name), **flags)


@pytest.mark.parametrize("name", ["headline", "umst_rpr", "pretrained"])
def test_the_first_call_equals_later_ones_and_traces_only_what_it_needs(trained, demo, name):
    summarizer = tfsum.load(trained(name), max_chars=1000)
    searches, texts = summarizer.pipeline.searches, lines(demo / "test.src")[:2]
    first = summarizer.checked(texts)
    assert summarizer.checked(texts) == first
    assert not searches.guided.function.experimental_get_tracing_count()
    texts += [{"text": "Zürich rose 9%.", "must_include": "Zürich"}, *odd_texts(0, 0)[1:6]]
    assert summarizer.checked(texts) == summarizer.checked(texts)
    for stage in (searches.first, searches.unmet, searches.guided):
        assert stage.function.experimental_get_tracing_count() == 1
