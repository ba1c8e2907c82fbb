"""T5 against `transformers`, and what tfsum adds to it."""

import dataclasses
import json
import re
import shutil

import keras
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

import tfsum
from tests.helpers import find, lines, random_batch, random_structure
from tfrecords_tools.base.hub import Snapshot
from tfsum.models.pretrained import load_pretrained, take_weights
from tfsum.models.t5.family import T5Family
from tfsum.models.t5.model import T5
from tfsum.models.t5.settings import T5Settings
from tfsum.models.weights import named_weights
from tfsum.settings.pretrained import Prompt
from tfsum.settings.training import Training
from tfsum.training.loss import plain_loss, smoothed_loss
from tfsum.training.step import TrainStep

KINDS = ["t5", "flan"]
NAMES = ["google-t5/t5-small", "google/flan-t5-small"]


def build(folder, precision="float32", **changes):
    snapshot = Snapshot.find(str(folder))
    rates = dict.fromkeys(("dropout", "attention_dropout", "relu_dropout"), 0.0)
    settings = T5Settings(**T5Family().read_config(snapshot) | rates | changes)
    model = T5(settings, {"tags": 5}, dtype=precision)
    take_weights(model, snapshot)
    return model


def their_output(theirs, batch):
    import torch

    source, target = (torch.tensor(np.asarray(batch[s])).long() for s in ("source", "target"))
    return theirs(source, source != 0, labels=target.masked_fill(target == 0, -100))


def assert_same_logits(ours, theirs, batch):
    real = np.asarray(batch["target"]) != 0
    expected = their_output(theirs, batch).logits.detach().numpy()
    np.testing.assert_allclose(ours(batch).numpy()[real], expected[real], atol=1e-3, rtol=0)


def assert_same_greedy_ids(ours, theirs, source, steps):
    import torch

    ids = torch.tensor(np.asarray(source)).long()
    expected = theirs.generate(ids, attention_mask=ids != 0, max_new_tokens=steps)[:, 1:].numpy()
    found = find(ours, {"source": source}, beam_size=1, min_length=0, max_length=steps).ids
    for row, other in zip(found.numpy()[:, :steps], expected, strict=True):
        assert np.trim_zeros(row, "b").tolist() == np.trim_zeros(other, "b").tolist()


@pytest.mark.peers
@pytest.mark.parametrize("kind", KINDS)
def test_a_random_model_has_transformers_logits_gradients_and_outputs(transformers, tiny_t5, kind):
    ours = build(tiny_t5(kind), lvt=False)
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny_t5(kind))
    batch = random_batch(ours, seed=0, source=40, target=30)  # Past the last bucket's start.
    assert_same_logits(ours, theirs, batch)
    assert_same_greedy_ids(ours, theirs, batch["source"], 30)

    their_output(theirs, batch).loss.backward()
    weights = named_weights(ours)
    pairs = {
        "encoder_stack/layers/0/0/layer_norm/gamma": "encoder.block.0.layer.0.layer_norm.weight",
        "decoder_stack/relative_bias/table": (
            "decoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        ),
    }
    with tf.GradientTape() as tape:
        hidden, classes = ours.predictions(batch, training=True)
        loss = smoothed_loss(hidden, classes, 0.0)[0] / len(hidden)
    for name, gradient in tape.gradient(loss, {n: weights[n].value for n in pairs}).items():
        np.testing.assert_allclose(gradient, theirs.get_parameter(pairs[name]).grad, atol=1e-5)


@pytest.mark.peers
@pytest.mark.parametrize("kind", ["T5", "MT5"])
def test_a_folder_that_transformers_saved_in_shards_is_read(transformers, tiny_t5, tmp_path, kind):
    transformers.set_seed(0)
    sizes = {"vocab_size": 420, "d_model": 16, "d_ff": 24, "d_kv": 4, "num_heads": 2}
    config = getattr(transformers, f"{kind}Config")(**sizes, num_layers=2, decoder_start_token_id=0)
    theirs = getattr(transformers, f"{kind}ForConditionalGeneration")(config).eval()
    theirs.save_pretrained(tmp_path, max_shard_size="30KB")
    shutil.copy(tiny_t5("t5") / "spiece.model", tmp_path)
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    ours = build(tmp_path)
    assert_same_logits(ours, theirs, random_batch(ours, seed=0))


@pytest.mark.peers
@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_real_model_is_transformers_own(transformers, hub, real_data, name):
    folder = hub(name)
    summarizer = tfsum.load(pretrained=name, prefix="")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    texts = [t for n in ("test", "valid") for t in lines(real_data / f"inshorts/{n}.src")]
    texts += [
        t for n in ("valid", "test") for t in lines(real_data / f"google-compression/{n}.src")
    ]
    expected = dict(zip(texts, tokenizer(texts).input_ids, strict=True))
    texts = [text for text in expected if tokenizer.unk_token_id not in expected[text]][:2000]
    found = summarizer.source_ids(texts).to_list()
    assert len(texts) == 2000
    differing = [text for text, ids in zip(texts, found, strict=True) if ids != expected[text]]
    # We drop a zero-width space, which transformers reads as a space.
    assert differing == [text for text in texts if "colourism\u200b," in text]
    targets = lines(real_data / "inshorts/test.tgt")[:8]
    sources = [f"summarize: {text}" for text in lines(real_data / "inshorts/test.src")[:8]]
    batch = {"source": summarizer.source_ids(sources), "target": summarizer.source_ids(targets)}
    batch = {side: ids.to_tensor() for side, ids in batch.items()}
    assert_same_logits(summarizer.model, theirs, batch)
    assert_same_greedy_ids(summarizer.model, theirs, batch["source"], 40)


def test_the_prompt_is_read_before_the_source_and_before_its_end(tiny_t5):
    prompted, _ = load_pretrained(str(tiny_t5("t5")), Prompt("headline:", "A title?"))
    plain, (prefix, suffix) = build(tiny_t5("t5")), prompted.prompt_ids
    batch = random_batch(plain, seed=0)
    rows = [[*prefix, *row[row > 1], *suffix, 1] for row in batch["source"].numpy()]
    longer = tf.ragged.constant(rows, tf.int32).to_tensor()
    assert len(prefix) > 1 and len(suffix) > 1 and len(set(map(len, rows))) > 1
    np.testing.assert_allclose(prompted(batch), plain({**batch, "source": longer}), atol=1e-5)


def with_random_adapters(folder):
    model, rng = build(folder, lora_rank=3, lvt=False), np.random.default_rng(0)
    for _, up in model.adapters.factors.values():
        up.assign(rng.normal(0, 0.02, up.shape))
    return model


@pytest.mark.parametrize("kind", KINDS)
def test_adapters_start_as_nothing_and_then_add_their_product(tiny_t5, kind):
    plain, adapted = build(tiny_t5(kind), lvt=False), with_random_adapters(tiny_t5(kind))
    batch = random_batch(plain, seed=0)
    before = plain(batch)
    np.testing.assert_allclose(build(tiny_t5(kind), lora_rank=3)(batch), before, atol=1e-5)
    kernels = named_weights(plain)
    assert len(adapted.adapters.factors) == 1 * 4 + 2 * 8 + 3 * (3 if kind == "flan" else 2)
    for name, (down, up) in adapted.adapters.factors.items():
        kernels[name].assign_add((down.numpy() @ up.numpy()).reshape(kernels[name].shape))
    assert np.abs(plain(batch) - before).max() > 0.1
    np.testing.assert_allclose(adapted(batch), plain(batch), atol=1e-4)
    np.testing.assert_array_equal(*(find(m, batch, max_length=6).ids for m in (adapted, plain)))
    adapted.merge_adapters()
    assert named_weights(adapted).keys() == kernels.keys()
    np.testing.assert_allclose(adapted(batch), plain(batch), atol=1e-4)


@pytest.mark.peers
def test_adapters_have_the_logits_and_gradients_of_peft(transformers, tiny_t5):
    import torch

    peft = pytest.importorskip("peft", reason="make peers installs peft")
    ours = with_random_adapters(tiny_t5("flan"))
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny_t5("flan"))
    upper = r"(encoder\.block\.2|decoder\.block\.\d)\..*\.([qkvo]|w[io]\w*)"
    config = peft.LoraConfig(r=3, lora_alpha=3, target_modules=upper)
    theirs = peft.inject_adapter_in_model(config, theirs).eval()
    names, pairs = {id(weight): name for name, weight in named_weights(ours).items()}, []
    for twin in (x for x in T5Family().twins(ours) if re.fullmatch(upper + ".weight", x.name)):
        module = theirs.get_submodule(twin.name.removesuffix(".weight"))
        down, up = ours.adapters.factors[names[id(twin.weight)]]
        module.lora_A.default.weight.data = torch.tensor(down.numpy().T)
        module.lora_B.default.weight.data = torch.tensor(up.numpy().T / twin.factor)
        pairs.append((down.value, module.lora_A.default.weight))
    assert 2 * len(pairs) == sum(weight.requires_grad for weight in theirs.parameters())
    batch = random_batch(ours, seed=0)
    assert_same_logits(ours, theirs, batch)
    their_output(theirs, batch).loss.backward()
    with tf.GradientTape() as tape:
        hidden, classes = ours.predictions(batch, training=True)
        loss = smoothed_loss(hidden, classes, 0.0)[0] / len(hidden)
    for found, (_, other) in zip(tape.gradient(loss, [x for x, _ in pairs]), pairs, strict=True):
        np.testing.assert_allclose(found, other.grad.T, atol=1e-5)


def test_features_leave_a_new_model_unchanged_and_then_learn(tiny_t5):
    prompt = {"prefix_ids": (7, 8), "suffix_ids": (9, 10, 11)}
    plain, rich = (build(tiny_t5("flan"), fre=fre, **prompt) for fre in (False, True))
    batch, rng = random_batch(plain, seed=0), np.random.default_rng(0)
    words = random_structure(rng, batch["source"].numpy())["word_ids"]
    batch["piece_word_ids"] = tf.constant(words, tf.int32)
    batch.update({n: tf.constant(rng.integers(1, 6, (4, 7)), tf.int32) for n in rich.features[:3]})
    np.testing.assert_array_equal(rich(batch), plain(batch))
    with tf.GradientTape() as tape:
        loss = plain_loss(*rich.predictions(batch))
    assert np.abs(tape.gradient(loss, rich.feature_embedding.projection.kernel.value)).max() > 0


@pytest.mark.parametrize("kind", KINDS)
def test_lvt_tops_up_with_the_targets_most_frequent_and_changes_no_other_row(tiny_t5, kind):
    model = build(tiny_t5(kind), lvt_size=8, lvt_negatives=0)
    seen = {"source": [[9, 9, 9, 9, 9, 1]], "target": [[400, 400, 400, 300, 300, 1]]}
    model.observe_batches(tf.data.Dataset.from_tensors(seen))
    batch = {"source": tf.constant([[50, 51, 1]]), "target": tf.constant([[52, 1]])}
    step = TrainStep(model, tf.distribute.OneDeviceStrategy("CPU:0"), Training(warmup_steps=1))
    table = model.embedding_softmax_layer.table
    before = table.numpy()
    step(iter([batch]), 1)
    changed = np.flatnonzero((table.numpy() != before).any(axis=1))
    assert changed.tolist() == [0, 1, 2, 50, 51, 52, 300, 400]
    assert [m.shape for m in step.state["moments"]["embedding_softmax_layer/table"]] == [(420, 1)]


def test_bfloat16_comes_close_in_a_file_and_in_arithmetic(tiny_t5, tmp_path):
    folder = shutil.copytree(tiny_t5("flan"), tmp_path / "half")
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    tensors = {name: value.astype(ml_dtypes.bfloat16) for name, value in tensors.items()}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    exact = build(tiny_t5("flan"))
    batch = random_batch(exact, seed=0)
    np.testing.assert_allclose(build(folder, "mixed_bfloat16")(batch), exact(batch), atol=0.2)


def test_it_is_rebuilt_from_its_config(tiny_t5):
    model = build(tiny_t5("flan"), prefix_ids=[5], suffix_ids=[6], lora_rank=2)
    again = T5.from_config(json.loads(json.dumps(model.get_config())))
    assert dataclasses.asdict(again.settings) == dataclasses.asdict(model.settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_layers": 4}, "is not whole: it has no encoder.block.3"),
        ({"d_ff": 50}, "doesn't fit its config.json"),
        ({"vocab_size": 100}, "rows for only 100"),
        ({"feed_forward_proj": "gated-silu"}, "has the activation gated-silu"),
        ({"d_kv": None}, "config.json is damaged"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(tiny_t5, tmp_path, change, message):
    path = shutil.copytree(tiny_t5("t5"), tmp_path / "t5") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(tfsum.InputError, match=message):
        tfsum.load(pretrained=path.parent)


def test_truncated_weights_are_refused(tiny_t5, tmp_path):
    path = shutil.copytree(tiny_t5("t5"), tmp_path / "t5") / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(tfsum.InputError, match="model.safetensors is damaged"):
        tfsum.load(pretrained=path.parent)


def test_every_weight_has_a_name():
    layer = keras.layers.Layer()
    layer.parts = {"words": keras.layers.Embedding(3, 2)}
    layer.parts["words"].build()
    assert list(named_weights(layer)) == ["parts/words/embeddings"]
    layer._hidden = layer.add_weight((1,), name="hidden")
    assert list(named_weights(layer)) == ["parts/words/embeddings", "/0_hidden"]


def test_as_it_is_a_model_takes_the_prompt_of_its_config_unless_it_is_given_one(tiny_t5, tmp_path):
    path = shutil.copytree(tiny_t5("flan"), tmp_path / "t5") / "config.json"
    tasks = {"task_specific_params": {"summarization": {"prefix": "", "suffix": " A title:"}}}
    path.write_text(json.dumps(json.loads(path.read_text()) | tasks))
    assert load_pretrained(str(path.parent))[0].settings.prompt == ("", "A title:")
    assert load_pretrained(str(path.parent), Prompt("tldr:"))[0].settings.prompt == ("tldr:", "")
