"""Initializes a new model from a pretrained one, pretrained embeddings or another tfsum model."""

import re
from pathlib import Path

import numpy as np

from tfrecords_tools.base.errors import InputError, say, warn
from tfrecords_tools.base.hub import Snapshot
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.vocabulary import RESERVED
from tfrecords_tools.records.reader import DataDir
from tfrecords_tools.records.stories import Stories
from tfrecords_tools.text.spacing import SPACING_MARK
from tfrecords_tools.tokenizers.catalogue import make_tokenizer
from tfsum.models.loading import Loader
from tfsum.models.pretrained import take_weights
from tfsum.models.transformer import Transformer
from tfsum.models.weights import TOKEN_TABLES, named_weights
from tfsum.settings.decoding import SavedWeights
from tfsum.settings.training import Training
from tfsum.store.checkpoints import load_model
from tfsum.training.embeddings.models import read_hugging_face, read_preset
from tfsum.training.embeddings.text_files import read_vectors
from tfsum.training.embeddings.vectors import Vectors
from tfsum.training.judging import goes_on_with_adapters

_COUNTED_PAIRS = 50_000


def start(
    model: Transformer,
    featurizer: Featurizer,
    data: DataDir,
    settings: Training,
    snapshot: Snapshot | None,
) -> None:
    if snapshot:
        take_weights(model, snapshot)
        revision = f" at revision {snapshot.revision}" if snapshot.revision else ""
        say(f"Starting from the weights of {snapshot.name}{revision}")
    if settings.init_from:
        _take_weights(model, settings.init_from)
    if settings.embeddings:
        _take_embeddings(model, featurizer, data, settings.embeddings)
    model.observe_tokens(make_tokenizer(featurizer, model.unit).token_bytes)


def stories_seen(data_dir: Path, parent: Path | None) -> Stories:
    """Returns the stories of a new model's data and of its parent, whose splits must agree."""
    own = Stories.read(data_dir)
    if not parent:
        return own
    old = Stories.read(parent)
    if old.shares("train", own, "valid", "test") or own.shares("train", old, "valid", "test"):
        raise InputError(
            f"{data_dir} holds out stories that {parent} was trained on, or trains on its held-out "
            f"ones. Name the corpus and a new --data_dir, or prepare it with "
            f"--featurizer_from={parent}"
        )
    if not old.is_complete:
        warn(
            f"it can't be told which stories {parent} was trained on. Any that are held out now "
            "will score too well, so validate and test on stories that are newer than it"
        )
    return old.joined(own)


def _take_weights(model: Transformer, model_dir: Path) -> None:
    """Copies the weights of the model in `model_dir`.

    Weights that it lacks, such as a pointer's, or has in another shape, keep their initial values.
    """
    merges = not goes_on_with_adapters(model, model_dir)
    other = load_model(SavedWeights(model_dir=model_dir), Loader(merges=merges))[1]
    for name, ours, theirs in (
        ("tokens", model.unit, other.unit),
        ("--num_heads", model.settings.num_heads, other.settings.num_heads),
        ("--hidden_size", model.settings.hidden_size, other.settings.hidden_size),
        ("--filter_size", model.settings.filter_size, other.settings.filter_size),
    ):
        if ours != theirs:
            raise InputError(f"--init_from={model_dir} has {theirs} for {name}, not {ours}")
    weights, new = named_weights(other), []
    if model.settings.word_features != other.settings.word_features:
        weights.pop("feature_embedding/projection/kernel", None)
    for name, weight in named_weights(model).items():
        if name in weights and weights[name].shape == weight.shape:
            weight.assign(weights[name].numpy())
        else:
            new.append(name.split("/")[0])
    anew = f", but for new ones in {', '.join(dict.fromkeys(new))}" if new else ""
    say(f"Starting from the weights of {model_dir}{anew}")


def _read(name: str, tokens: tuple[str, ...], masks_digits: bool) -> Vectors:
    path = Path(name).expanduser()
    if path.exists() and not path.is_dir():
        return read_vectors(path, tokens, masks_digits)
    if path.is_dir() and not (path / "metadata.json").exists():
        return read_hugging_face(path).vectors(tokens, masks_digits)
    return read_preset(str(path) if path.exists() else name).vectors(tokens, masks_digits)


def _take_embeddings(model: Transformer, featurizer: Featurizer, data: DataDir, given: str) -> None:
    reserved = len(RESERVED)
    tokens = featurizer.vocabularies[model.unit].tokens[reserved:]
    if featurizer.conventions.keeps_spacing:
        tokens = tuple(re.sub(SPACING_MARK, "", token) for token in tokens)
    vectors = _read(given, tokens, featurizer.conventions.digits != "kept")
    if np.count_nonzero(vectors.parts) < 2:
        raise InputError(f"--embeddings={given} knows none of this corpus's tokens")
    names = [f"{side}_{model.unit}" for side in ("source", "target")]
    with data.reporting_damage():
        (sample,) = data.examples("train", names).ragged_batch(_COUNTED_PAIRS).take(1)
    ids = np.concatenate([side.values for side in sample.values()])
    counts = np.bincount(ids, minlength=model.vocab_size)[reserved:]
    say(f"Pretrained embeddings for {len(tokens):,} {model.unit}: {vectors.coverage(counts)}")
    for name, weight in named_weights(model).items():
        if name in TOKEN_TABLES:
            table = weight.numpy()
            table[reserved:] = vectors.fitted(table[reserved:], model.settings.hidden_size**-0.5)
            weight.assign(table)
