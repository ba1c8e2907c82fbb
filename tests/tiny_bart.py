"""The Hugging Face folder of a small random BART, written without tfsum and without PyTorch."""

import json

import numpy as np
import safetensors.numpy
import tokenizers

WIDTH, HEADS, INNER, ROWS, POSITIONS = 32, 4, 48, 500, 64


def write_bart(folder, texts):
    """Like DistilBART's, it has `vocab.json` and `merges.txt`, and fewer layers in its decoder."""
    tokenizer, specials = tokenizers.ByteLevelBPETokenizer(), ["<s>", "<pad>", "</s>", "<unk>"]
    tokenizer.train_from_iterator([*texts, "aaaa " * 999], ROWS, 2, False, specials)
    tokenizer.save_model(str(folder))
    rng, tensors = np.random.default_rng(0), {}

    def linear(name, outputs, inputs):
        tensors[f"{name}.weight"] = rng.normal(0, inputs**-0.5, (outputs, inputs))
        tensors[f"{name}.bias"] = rng.normal(0, 0.1, outputs)

    def norm(name):
        tensors[f"{name}.weight"] = rng.normal(1, 0.2, WIDTH)
        tensors[f"{name}.bias"] = rng.normal(0, 0.1, WIDTH)

    tensors["shared.weight"] = rng.normal(0, 0.2, (ROWS, WIDTH))
    for side, depth in (("encoder", 3), ("decoder", 2)):
        tensors[f"{side}.embed_positions.weight"] = rng.normal(0, 0.6, (POSITIONS + 2, WIDTH))
        norm(f"{side}.layernorm_embedding")
        for name in (f"{side}.layers.{number}" for number in range(depth)):
            for kind in ("self_attn", "encoder_attn")[: 1 + (side == "decoder")]:
                norm(f"{name}.{kind}_layer_norm")
                for part in ("q", "k", "v", "out"):
                    linear(f"{name}.{kind}.{part}_proj", WIDTH, WIDTH)
            norm(f"{name}.final_layer_norm")
            linear(f"{name}.fc1", INNER, WIDTH)
            linear(f"{name}.fc2", WIDTH, INNER)
    tensors = {f"model.{name}": value.astype(np.float32) for name, value in tensors.items()}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = {"model_type": "bart", "vocab_size": ROWS, "d_model": WIDTH}
    config |= {"encoder_layers": 3, "decoder_layers": 2, "max_position_embeddings": POSITIONS}
    for side in ("encoder", "decoder"):
        config |= {f"{side}_attention_heads": HEADS, f"{side}_ffn_dim": INNER}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "generation_config.json").write_text('{"forced_bos_token_id": 0}')
    return folder
