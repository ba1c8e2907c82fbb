"""The commands around a pretrained model."""

import json
import re
import shutil

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf
from safetensors.numpy import load_file

import tfsum
from tests.helpers import assert_same_weights, lines, run, run_process, stored, two_devices, write
from tfrecords_tools import show
from tfsum import convert, export, study, summarize, train
from tfsum.hardware import choose_precision
from tfsum.serving.predictor import Predictor
from tfsum.training import devices

QUICK = {"lvt_size": 50, "lvt_negatives": 8, "batch_tokens": 256, "max_length": 2}
QUICK["faithful"] = False  # Its second search takes longer to build than these runs take.
WITHOUT_PEERS = """
import sys, tfsum

print(*tfsum.load(pretrained=sys.argv[1], max_length=4).summarize(["Acme rose."]))
assert not {"torch", "transformers"} & sys.modules.keys()
"""


def test_it_learns_the_demo_corpus(loaded, demo):
    found = loaded("pretrained").summarize(lines(demo / "test.src"))
    assert np.mean(np.array(found) == lines(demo / "test.tgt")) > 0.8


def test_budgets_and_n_best_hold(trained, demo):
    texts = lines(demo / "test.src")[:20]
    model = tfsum.load(trained("pretrained"), budget_bytes=20, n_best=3, faithful=False)
    for ranked in model.n_best(texts):
        summaries, scores = zip(*ranked, strict=True)
        assert len(scores) == 3
        assert list(scores) == sorted(scores, reverse=True)
        assert all(8 < len(summary.encode()) <= 20 for summary in summaries)


@pytest.mark.slow
@pytest.mark.parametrize("rank", [0, 2])
def test_a_run_resumes_exactly_without_its_pretrained_model(tiny_t5, pieces_dir, tmp_path, rank):
    start = shutil.copytree(tiny_t5("t5"), tmp_path / "t5")
    flags = {"pretrained": start, "data_dir": pieces_dir, "schedule": "inverse_sqrt", **QUICK}
    flags.update(dropout=0.1, fre=True, length_control=True, prefix="title:")
    flags.update(checkpoint_steps=3, average_checkpoints=2, lora_rank=rank)
    run(train, model_dir=tmp_path / "whole", train_steps=6, **flags)
    run(train, model_dir=tmp_path / "parts", train_steps=3, **flags)
    shutil.rmtree(start)
    run(train, model_dir=tmp_path / "parts", train_steps=6, **flags)
    assert_same_weights(tmp_path / "parts", tmp_path / "whole", atol=0)
    assert list((tmp_path / "parts/events").rglob("events.out.*"))
    assert "".join(tfsum.load(tmp_path / "parts").tokenize(["Acme"])[0]) == "▁title:▁Acme"
    for change, message in (("prefix", "--prefix=title:, not x"), ("pretrained", "started from")):
        with pytest.raises(tfsum.InputError, match=message):
            run(train, model_dir=tmp_path / "parts", **{**flags, change: "x"})


@pytest.mark.slow
@pytest.mark.parametrize("rank", [0, 2])
def test_two_replicas_equal_two_summed_batches(tiny_t5, pieces_dir, tmp_path, monkeypatch, rank):
    flags = {"pretrained": tiny_t5("flan"), "data_dir": pieces_dir, "train_steps": 3, **QUICK}
    flags["lora_rank"] = rank
    run(train, model_dir=tmp_path / "one", accumulate_steps=2, **flags)
    monkeypatch.setattr(devices, "choose_strategy", lambda device: two_devices())
    run(train, model_dir=tmp_path / "two", **flags)
    assert_same_weights(tmp_path / "two", tmp_path / "one", atol=1e-5)


@pytest.mark.slow
def test_adapters_are_stored_apart_and_merged_on_conversion(tiny_t5, pieces_dir, tmp_path):
    flags = {"pretrained": tiny_t5("flan"), "data_dir": pieces_dir, "model_dir": tmp_path, **QUICK}
    run(train, lora_rank=2, suffix="Title:", train_steps=3, peak_learning_rate=0.1, **flags)
    trained = {name.split("/")[1].split(".S")[0] for name in stored(tmp_path)}
    assert trained == {"adapters", "embedding_softmax_layer"}  # The second is LVT's statistics.
    assert not any("table" in name for name in stored(tmp_path))
    run(convert, model_dir=tmp_path, checkpoint="latest", to_huggingface=tmp_path / "hf")
    old, new = (
        load_file(path / "model.safetensors") for path in (tiny_t5("flan"), tmp_path / "hf")
    )
    assert old.keys() == new.keys()
    for name in old:
        change = np.linalg.matrix_rank(np.atleast_2d(new[name] - old[name]), tol=1e-4)
        is_adapted = re.match(r"(encoder.block.2|decoder).*\.([qkvo]|w[io]\w*)\.weight", name)
        assert change == (2 if is_adapted else 0), name
    config = json.loads((tmp_path / "hf/config.json").read_text())
    assert config["task_specific_params"]["summarization"] == {"prefix": "", "suffix": " Title:"}
    shutil.rmtree(tmp_path / "frozen")
    with pytest.raises(tfsum.InputError, match="frozen is damaged"):
        tfsum.load(tmp_path)


def test_a_fine_tuned_model_is_fine_tuned_again(trained, demo, tmp_path):
    corpus = {"train_source": demo / "test.src", "train_target": demo / "test.tgt"}
    flags = {"init_from": trained("pretrained"), "model_dir": tmp_path, "train_steps": 1}
    recipe = "--flagfile=configs/pretrained.flags", "--nolvt", "--nofaithful", "--judge=none"
    run(train, *recipe, **flags, **corpus)
    texts = lines(demo / "test.src")[:10]
    assert tfsum.load(tmp_path, shortlist=64).summarize(texts) == tfsum.load(
        trained("pretrained"), faithful=False
    ).summarize(texts)


@pytest.mark.slow
def test_a_study_compares_it_with_and_without_lvt(tiny_t5, demo, tmp_path):
    corpus = {f"{s}_source": demo / f"{n}.src" for s, n in (("train", "valid"), ("test", "test"))}
    corpus |= {
        name.replace("source", "target"): p.with_suffix(".tgt") for name, p in corpus.items()
    }
    models = "configs/pretrained.flags,configs/pretrained.flags+--nolvt"
    flags = {"pretrained": tiny_t5("t5"), "teacher": "textblob", "train_steps": 2, **QUICK}
    flags.update(judge=tiny_t5("flan"))
    run(study, models=models, output_dir=tmp_path, jobs=2, **flags, **corpus)
    stored = [json.loads(path.read_text())["model"] for path in tmp_path.glob("runs/*/model.json")]
    assert sorted((model["model"], model["lvt"]) for model in stored) == [("t5", 0), ("t5", 1)]
    assert len(list(tmp_path.glob("runs/*/judge/judge.json"))) == 2
    assert ",Supported," in lines(tmp_path / "report/scores-test.csv")[0]


def test_show_prints_the_pieces(pieces_dir, capsys):
    run(show, data_dir=pieces_dir, examples=1)
    assert capsys.readouterr().out.count("  pieces: ▁") == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"precision": "mixed_float16"}, "overflows in float16"),
        ({"hidden_size": 64}, "--hidden_size=64: leave it out"),
        ({"model": "umst"}, "--model=umst: leave it out"),
        ({"copy": True}, "--copy is for a model from scratch"),
        ({"embeddings": "glove.txt"}, "its own embeddings"),
        ({}, "wasn't prepared for the tokenizer of"),
    ],
)
def test_what_does_not_go_with_it_is_refused(tiny_t5, data_dir, tmp_path, flags, message):
    with pytest.raises(tfsum.InputError, match=message):
        run(train, pretrained=tiny_t5("t5"), data_dir=data_dir, model_dir=tmp_path, **flags)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "^model_dir is required"),
        ({"model_dir": "a", "pretrained": "b"}, "leave out model_dir"),
        ({"model_dir": "a", "prefix": "b"}, "keeps its own"),
        ({"pretrained": "b", "shortlist": 100}, "learned from a corpus"),
    ],
)
def test_one_model_must_be_chosen(keywords, message):
    with pytest.raises(tfsum.InputError, match=message):
        tfsum.load(**keywords)


@pytest.mark.parametrize(
    ("capability", "expected", "for_others"),
    [(7, "float32", "mixed_float16"), (8, "mixed_bfloat16", "mixed_bfloat16")],
)
def test_auto_never_gives_it_float16(monkeypatch, capability, expected, for_others):
    details = {"compute_capability": (capability, 0)}
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["a card"])
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda card: details)
    assert choose_precision("auto", fits_float16=False) == expected
    assert choose_precision("auto") == for_others


@pytest.mark.slow
def test_as_it_is_it_needs_neither_pytorch_nor_transformers(tiny_t5, tmp_path):
    done = run_process("-c", WITHOUT_PEERS, tiny_t5("flan"), text=True)
    files = {"input": write(tmp_path / "in", ["Acme rose."]), "output": tmp_path / "out"}
    run(summarize, pretrained=tiny_t5("flan"), max_length=4, **files)
    assert done.returncode == 0, done.stderr
    assert done.stdout == files["output"].read_text() != "\n"


@pytest.mark.slow
def test_t5_small_goes_from_its_name_to_an_export_and_loses_no_letter(hub, demo, tmp_path):
    name = "google-t5/t5-small"
    revision = hub(name).name
    text = "Mayor Peña of São Paulo has promised ₹5 crore for new roads.".encode()
    corpus = {"train_source": demo / "test.src", "train_target": demo / "test.tgt"}
    flags = {"teacher": "textblob", "train_steps": 2, "batch_tokens": 256, "valid_size": 2}
    flags["max_length"] = 40  # The demo's headlines would teach a lower limit.
    run(train, pretrained=name, model_dir=tmp_path / "model", **flags, **corpus)
    assert json.loads((tmp_path / "model/model.json").read_text())["model"]["revision"] == revision
    for source in ({"model_dir": tmp_path / "model"}, {"pretrained": f"{name}@{revision}"}):
        run(export, export_dir=tmp_path / "export", **source)
        (found,) = Predictor(tmp_path / "export")([text], {})
        for part in ("peña", "são paulo", "₹5 crore"):  # t5-small learned to write lower case.
            assert part in found["summary"].lower()


@pytest.mark.peers
def test_transformers_loads_a_converted_model(trained, demo, tmp_path):
    pytest.importorskip("torch", reason="make peers installs PyTorch")
    transformers = pytest.importorskip("transformers", reason="make peers installs transformers")
    run(convert, model_dir=trained("pretrained"), to_huggingface=tmp_path / "hf")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "hf")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "hf")
    texts, prefix = lines(demo / "test.src"), model.config.task_specific_params["summarization"]
    inputs = tokenizer([prefix["prefix"] + t for t in texts], padding=True, return_tensors="pt")
    found = tokenizer.batch_decode(model.generate(**inputs, num_beams=1), skip_special_tokens=True)
    ours = tfsum.load(trained("pretrained"), beam_size=1, shortlist=0, faithful=False)
    assert found == ours.summarize(texts)


@pytest.mark.peers
@pytest.mark.parametrize("quantization", [[], ["--quantization=int8", "--shortlist=200"]])
def test_ctranslate2_runs_a_converted_model(trained, demo, tmp_path, quantization):
    ctranslate2 = pytest.importorskip("ctranslate2", reason="make peers installs CTranslate2")
    run(convert, *quantization, model_dir=trained("pretrained"), to_ctranslate2=tmp_path / "ct2")
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "ct2/spiece.model"))
    translator, texts = ctranslate2.Translator(str(tmp_path / "ct2")), lines(demo / "test.src")
    sources = pieces.encode([f"summarize: {text}" for text in texts], out_type=str)
    results = translator.translate_batch(sources, beam_size=1, use_vmap=True, max_batch_size=1)
    found = np.array([pieces.decode(result.hypotheses[0]) for result in results])
    ours = tfsum.load(trained("pretrained"), beam_size=1, faithful=False)
    same = np.mean(found == ours.summarize(texts))
    assert translator.compute_type.startswith("int8" if quantization else "float32")
    frequent = lines(tmp_path / "ct2/vmap.txt")[0].split()
    assert len(frequent) == (200 if quantization else 64)
    assert same >= (0.9 if quantization else 1)


def test_only_a_plain_t5_goes_to_hugging_face(trained, tmp_path):
    with pytest.raises(tfsum.InputError, match="but this is bpe"):
        run(convert, model_dir=trained("bpe"), to_huggingface=tmp_path / "hf")
