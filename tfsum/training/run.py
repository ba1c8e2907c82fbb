"""Builds a model and trains it."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.records.reader import DataDir
from tfrecords_tools.tokenizers.readability import check_readable
from tfsum.hardware import choose_precision
from tfsum.models.catalogue import build_model
from tfsum.models.pretrained import pretrained_weights, prompted
from tfsum.settings.cluster import Cluster
from tfsum.settings.pretrained import PretrainedSettings
from tfsum.settings.training import Training
from tfsum.store.judges import write_threshold
from tfsum.store.model_dir import Description, has_checkpoint, stored_judge
from tfsum.store.shortlist import Shortlist
from tfsum.store.validation_plan import ValidationPlan
from tfsum.training.batching import Batches
from tfsum.training.choosing import Start
from tfsum.training.clock import Clock
from tfsum.training.consensus import Consensus
from tfsum.training.judging import store_judge
from tfsum.training.loop import Trainer
from tfsum.training.prompt import choose_prompt
from tfsum.training.starting import start, stories_seen
from tfsum.training.validation import Validation

_COUNTED_TARGETS = 20_000
_USUAL_SHARE = 0.999  # Below 1, so that one stray article among headlines doesn't set the limit.


def usual_longest(data: DataDir, unit: str) -> int:
    """Returns the length, without EOS, that 99.9% of sampled training targets don't exceed."""
    name = f"target_{unit}"
    with data.reporting_damage():
        (sample,) = data.examples("train", [name]).ragged_batch(_COUNTED_TARGETS).take(1)
    return int(np.quantile(sample[name].row_lengths(), _USUAL_SHARE, method="higher")) - 1


def train(
    description: Description,
    settings: Training,
    strategy: tf.distribute.Strategy,
    data_dir: Path,
    model_dir: Path,
    cluster: Cluster,
    origin: Start,
    clock: Clock,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> str:
    """Builds the described model and trains it, or resumes it from `model_dir`.

    Returns a sentence on what training gained, which is empty if that can't be told.
    """
    data = DataDir(data_dir)
    try:
        featurizer, validation = Featurizer.read(data_dir), None
        is_resumed = has_checkpoint(model_dir)
        stories = None if is_resumed else stories_seen(data_dir, settings.init_from)
        if isinstance(description.model, PretrainedSettings) and featurizer.pieces:
            if not is_resumed:
                check_readable(featurizer.pieces, data.pairs("train"), description.model.pretrained)
            tokenized = prompted(description.model, description.model.prompt, featurizer.pieces)
            description = dataclasses.replace(description, model=tokenized)
        keras.utils.set_random_seed(settings.seed)
        loaded = functools.partial(pretrained_weights, origin.snapshot)
        with strategy.scope():
            precision = choose_precision(
                settings.precision or "float32", description.model.fits_float16
            )
            model = build_model(description.model, description.sizes, precision, loaded)
        consensus = Consensus(strategy, cluster)
        if not is_resumed:
            start(model, featurizer, data, settings, origin.snapshot)
            clock.check_time_to_train()
        if origin.seeks_prompt and featurizer.pieces:
            valid = Batches(data, "valid", model, settings.batch_tokens).epoch()
            with clock.measuring(), data.reporting_damage():
                choose_prompt(model, featurizer.pieces, valid, clock.for_prompt, consensus)
            description = dataclasses.replace(description, model=model.settings)
        if cluster.is_chief:
            shortlist = Shortlist.read(model_dir) if is_resumed else Shortlist.learn(data, model)
            plan = ValidationPlan.read(model_dir) if is_resumed else ValidationPlan()
            decoding = description.search()
            validation = Validation(model, featurizer, data, shortlist, decoding, settings, plan)
        trainer = Trainer(model, strategy, settings, data, model_dir, validation, consensus, clock)
        if cluster.is_chief:
            description.write(model_dir, data_dir)
            if not is_resumed or origin.judge != stored_judge(model_dir).get("name"):
                parent = None if is_resumed else settings.init_from
                store_judge(origin.judge, model, model_dir, origin.snapshot, parent)
            write_threshold(model_dir, origin.min_support)
            if not is_resumed:
                shortlist.write(model_dir)
            if stories:
                stories.write(model_dir)
        return trainer.run(keras.callbacks.CallbackList(list(callbacks), model=model))
    except tf.errors.ResourceExhaustedError as error:
        raise InputError(
            "out of memory: lower --batch_tokens and raise --accumulate_steps to match, or choose "
            f"a smaller model ({first_line(error)})"
        ) from error
    except tf.errors.OpError as error:
        if cluster.workers == 1:
            raise
        raise InputError(
            f"a worker has stopped, or can't be reached ({type(error).__name__}). Start them all "
            "again: they resume from the last checkpoint"
        ) from error
