"""Writes a model for Hugging Face's `transformers`, without PyTorch."""

from pathlib import Path

import safetensors.numpy

from tfrecords_tools.base.errors import InputError, say, warn
from tfrecords_tools.base.files import staged, write_json
from tfrecords_tools.base.hub import CONFIG, GENERATION
from tfrecords_tools.features.featurizer import Featurizer
from tfsum.models.families import FAMILIES
from tfsum.settings.decoding import EXTRA_LENGTH, SavedWeights
from tfsum.settings.pretrained import PretrainedSettings
from tfsum.store.checkpoints import load_model


def convert(saved: SavedWeights, folder: Path) -> None:
    """Writes a fine-tuned model as a folder that `transformers` loads."""
    description, model = load_model(saved)
    settings, decoding = description.model, description.search()
    featurizer = Featurizer.read(saved.model_dir)
    if not (isinstance(settings, PretrainedSettings) and featurizer.pieces) or settings.additions():
        raise InputError(
            "transformers can run a model that started from --pretrained, without additions, but "
            f"this is {' '.join([settings.model, *settings.additions()])}"
        )
    if not featurizer.conventions.is_natural:
        warn(
            f"this model's corpus is {featurizer.conventions.describe()}. Only tfsum brings a text "
            "to that spelling and back"
        )
    generation = {
        "num_beams": decoding.beam_size,
        "min_new_tokens": decoding.min_length,
        "max_new_tokens": decoding.max_length or featurizer.max_subwords + EXTRA_LENGTH,
        "no_repeat_ngram_size": decoding.block_ngrams,
    }
    family = FAMILIES[settings.model]
    files = family.config_files(settings, tuple(featurizer.pieces.tokens))
    generation |= {name: value for name, value in files[CONFIG].items() if "token_id" in name}
    if "forced_bos_token_id" in generation:  # It counts as a new token there.
        generation |= {name: generation[name] + 1 for name in ("min_new_tokens", "max_new_tokens")}
    with staged(folder) as new:
        new.mkdir()
        for name, content in {**files, GENERATION: generation}.items():
            write_json(new / name, content)
        featurizer.pieces.file.write(new)
        tensors = {twin.name: twin.give() for twin in family.twins(model)}
        safetensors.numpy.save_file(tensors, new / "model.safetensors", {"format": "pt"})
    say(f"Give transformers each text as the model read it: {settings.prompt}")
