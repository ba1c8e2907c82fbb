"""BART against `transformers` and CTranslate2, and through tfsum's commands."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
import tokenizers

import tfsum
from tests.helpers import find, lines, random_batch, run
from tests.tiny_bart import POSITIONS, ROWS
from tfsum import convert, export, train
from tfsum.models.own_search import own_search
from tfsum.models.pretrained import load_pretrained
from tfsum.models.weights import named_weights
from tfsum.training.loss import plain_loss
from tfsum.training.validation import Validated

THEIR_IDS = np.array([1, 2, 3, 0, *range(4, 60_000)])


def changed(tiny_bart, tmp_path, file="config.json", **keys):
    path = shutil.copytree(tiny_bart, tmp_path / "bart") / file
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))
    return path.parent


def theirs_of(ids, *first):
    import torch

    return torch.tensor(np.concatenate([[first] * len(ids), THEIR_IDS[ids]], axis=1)).long()


def their_logits(theirs, target, start, **source):
    logits = theirs(decoder_input_ids=theirs_of(target, *start)[:, :-1], **source).logits
    return logits[:, len(start) - 1 :, THEIR_IDS[: logits.shape[2]]]


@pytest.mark.peers
@pytest.mark.parametrize("start", [(2, 0), (2,)])
def test_it_has_transformers_logits_gradients_and_outputs(transformers, tiny_bart, tmp_path, start):
    import torch

    folder = changed(tiny_bart, tmp_path, scale_embedding=len(start) == 1)
    if len(start) == 1:
        (folder / "generation_config.json").unlink()
    ours = load_pretrained(str(folder))[0]
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
    batch = random_batch(ours, seed=0, source=30, target=12)
    source, target = theirs_of(batch["source"].numpy(), 0), batch["target"].numpy()
    read = {"input_ids": source, "attention_mask": source != 1}
    expected = their_logits(theirs, target, start, **read)[target != 0]
    np.testing.assert_allclose(ours(batch)[target != 0], expected.detach(), atol=1e-4)

    labels = torch.tensor(target[target != 0]).long()
    torch.nn.functional.cross_entropy(expected, labels, reduction="sum").backward()
    pairs = {
        "encoder_stack/layers/0/0/layer/query_bias": "encoder.layers.0.self_attn.q_proj.bias",
        "decoder_stack/position_table": "decoder.embed_positions.weight",
    }
    with tf.GradientTape() as tape:
        loss = plain_loss(*ours.predictions(batch))
    weights = named_weights(ours)
    for name, gradient in tape.gradient(loss, {n: weights[n].value for n in pairs}).items():
        np.testing.assert_allclose(
            gradient, theirs.model.get_parameter(pairs[name]).grad, atol=1e-3
        )

    found = find(ours, batch, beam_size=1, min_length=10, max_length=10).ids.numpy()[:, :10]
    steps = dict.fromkeys(["min_new_tokens", "max_new_tokens"], 9 + len(start))
    written = theirs.generate(**read, **steps, forced_eos_token_id=None, decoder_start_token_id=2)
    assert len(set(found.flat)) > 2
    assert theirs_of(found, *start).tolist() == written.tolist()


@pytest.mark.peers
def test_a_source_past_its_positions_is_encoded_in_windows(transformers, tiny_bart):
    import torch

    ours = load_pretrained(str(tiny_bart))[0]
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny_bart).eval()
    words = np.random.default_rng(0).integers(4, ROWS, 2 * POSITIONS + 1)
    sources = [words.reshape(3, -1), words[: POSITIONS - 2][None], words[:0][None]]
    rows = tf.ragged.constant([[*windows.flat, 1] for windows in sources], tf.int32)
    target = np.array([[7, 8, 9, 1]])
    found = ours({"source": rows.to_tensor(), "target": tf.constant(target.repeat(3, 0), tf.int32)})
    for logits, windows in zip(found, sources, strict=True):
        ended = theirs_of(np.pad(windows, [(0, 0), (0, 1)], constant_values=1), 0)
        with torch.no_grad():
            states = theirs.model.encoder(ended).last_hidden_state.flatten(0, 1)[None]
            expected = their_logits(theirs, target, (2, 0), encoder_outputs=(states,))
        np.testing.assert_allclose(logits, expected[0], atol=1e-4)


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        ({"activation_function": "swish"}, {}, "has swish as its activation_function"),
        ({"decoder_attention_heads": 2}, {}, "has 2 as its decoder_attention_heads"),
        ({"d_model": None}, {}, "config.json is damaged"),
        ({}, {"prefix": "summarize:"}, "BART is told no task"),
    ],
)
def test_what_it_cannot_be_is_refused(tiny_bart, tmp_path, keys, flags, message):
    with pytest.raises(tfsum.InputError, match=message):
        tfsum.load(pretrained=changed(tiny_bart, tmp_path, **keys), **flags)


def test_as_it_is_it_searches_by_its_own_keys_unless_a_flag_says_otherwise(tiny_bart, tmp_path):
    keys = {"num_beams": 2, "min_length": 56, "max_length": 142, "forced_eos_token_id": 2}
    keys |= {"length_penalty": 2.0, "no_repeat_ngram_size": None, "top_k": 5}
    folder = changed(tiny_bart, tmp_path, "generation_config.json", **keys)
    names = ("beam_size", "min_length", "max_length", "length_offset", "block_ngrams")
    for flags, expected in [
        ({}, (2, 54, 139, 0, 3)),
        ({"max_length": 20, "n_best": 3}, (3, 1, 20, 0, 3)),
        ({"min_length": 150, "beam_size": 1}, (1, 150, 0, 0, 3)),
    ]:
        decoding = tfsum.load(pretrained=folder, **flags).decoding
        assert tuple(getattr(decoding, name) for name in names) == expected
    (folder / "generation_config.json").write_text('{"num_beams": "four"}')
    with pytest.raises(tfsum.InputError, match="generation_config.json can't be used"):
        tfsum.load(pretrained=folder)


def test_an_older_model_has_its_search_in_its_config(tiny_bart, tmp_path):
    folder = changed(tiny_bart, tmp_path, num_beams=3, max_length=20, no_repeat_ngram_size=2)
    (folder / "generation_config.json").unlink()
    decoding = own_search(str(folder), None, {})
    assert (decoding.beam_size, decoding.block_ngrams, decoding.max_length) == (3, 2, 200)


@pytest.fixture(scope="module")
def tuned(tiny_bart, demo, tmp_path_factory):
    flags = {"train_source": demo / "test.src", "train_target": demo / "test.tgt", "valid_size": 4}
    flags |= {"lvt_size": 50, "lvt_negatives": 8, "train_steps": 30, "peak_learning_rate": 0.01}
    folder = tmp_path_factory.mktemp("tuned")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Validated, "beats_start", lambda *_: True)
        run(train, "--nofaithful", pretrained=tiny_bart, lora_rank=2, model_dir=folder, **flags)
    return folder


@pytest.mark.slow
def test_it_is_fine_tuned_meets_demands_and_is_exported(tuned, demo, tmp_path):
    model, texts = tfsum.load(tuned), [*lines(demo / "test.src")[:3], "橋を承認 ६ " * 30, ""]
    summaries = model.summarize(texts)
    assert all(summaries[:4])
    assert "in Zürich" in model.summarize(texts[:1], must_include="in Zürich")[0]
    run(export, model_dir=tuned, export_dir=tmp_path)
    served = tf.saved_model.load(str(tmp_path / "1")).signatures["serving_default"]
    assert [x.decode() for x in served(text=tf.constant(texts))["summary"].numpy()] == summaries


@pytest.mark.slow
@pytest.mark.peers
def test_it_is_converted_for_transformers_and_ctranslate2(transformers, tuned, demo, tmp_path):
    ctranslate2 = pytest.importorskip("ctranslate2", reason="make peers installs CTranslate2")
    model, texts = tfsum.load(tuned), [text[:60] for text in lines(demo / "test.src")[:4]]
    batch = {"source": model.source_ids(texts).to_tensor()}
    found = find(model.model, batch, beam_size=1, min_length=6, max_length=6).ids.numpy()[:, :6]
    run(convert, model_dir=tuned, to_huggingface=tmp_path / "hf")
    read = transformers.AutoTokenizer.from_pretrained(tmp_path / "hf")
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "hf").eval()
    search = {"num_beams": 1, "no_repeat_ngram_size": 0, "forced_eos_token_id": None}
    search |= {"min_new_tokens": 7, "max_new_tokens": 7}
    written = theirs.generate(**read(texts, padding=True, return_tensors="pt"), **search)
    assert written.tolist() == theirs_of(found, 2, 0).tolist()

    run(convert, model_dir=tuned, to_ctranslate2=tmp_path / "ct2")
    read = tokenizers.Tokenizer.from_file(str(tmp_path / "ct2/tokenizer.json"))
    results = ctranslate2.Translator(str(tmp_path / "ct2")).translate_batch(
        [read.encode(text, add_special_tokens=False).tokens for text in texts],
        target_prefix=[["<s>"]] * len(texts),
        beam_size=1,
        min_decoding_length=7,
        max_decoding_length=7,
    )
    ids = [list(map(read.token_to_id, each.hypotheses[0])) for each in results]
    assert ids == theirs_of(found, 0).tolist()
