"""tf-models' Transformer as a rival, in the same TensorFlow with the same oneDNN."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras
from official.legacy.transformer import metrics, optimizer, transformer

from tfrecords_tools.base.command import quiet_tensorflow
from tfrecords_tools.base.processor import halve_threads
from tfsum.benchmarks.timing import (
    ON_CPU,
    Rounds,
    Setup,
    Turn,
    decoding_turn,
    training_turn,
    two_at_once,
)
from tfsum.converters.official import official_params
from tfsum.settings.decoding import Decoding
from tfsum.settings.model import ModelSettings
from tfsum.settings.training import Training

_IDS = tf.TensorSpec([None, None], tf.int32)
_SIDES = ("source", "target")


def updates(
    settings: ModelSettings,
    training: Training,
    vocab_size: int,
    rounds: Rounds,
    setup: Setup = ON_CPU,
) -> Turn:
    """Returns a turn of tf-models' own training step, without metrics and with fused Adam."""
    quiet_tensorflow()
    earlier = tf_keras.mixed_precision.global_policy()
    tf_keras.mixed_precision.set_global_policy(setup.precision)
    try:
        params = {**official_params(settings, vocab_size), "dtype": tf.as_dtype(setup.dtype)}
        model = transformer.Transformer(params)
        model(
            [rounds[0][0][side][:1] for side in _SIDES], training=False
        )  # That builds its layers.
    finally:
        tf_keras.mixed_precision.set_global_policy(earlier)
    schedule = optimizer.LearningRateSchedule(
        training.learning_rate, settings.hidden_size, training.warmup_steps
    )
    adam = tf_keras.optimizers.legacy.Adam(
        schedule, training.adam_beta1, training.adam_beta2, training.adam_epsilon
    )
    if setup.dtype == "float16":
        adam = tf_keras.mixed_precision.LossScaleOptimizer(adam)

    def update(ids: Sequence[tf.Tensor]) -> tf.Tensor:
        source, target = (tf.cast(side, tf.int32) for side in ids)
        with tf.GradientTape() as tape:
            logits = model([source, target], training=True)
            loss = metrics.transformer_loss(logits, target, training.label_smoothing, vocab_size)
        adam.minimize(loss, model.trainable_variables, tape=tape)
        return loss

    def placed(batch: Mapping[str, np.ndarray]) -> list[tf.Tensor]:
        """int64 stays on a GPU, where int32 would be copied to it at each step."""
        return [tf.identity(batch[side].astype(np.int64)) for side in _SIDES]

    any_shape = None if setup.compiles else [[tf.TensorSpec([None, None], tf.int64)] * 2]
    return training_turn(tf.function(update, any_shape, jit_compile=setup.compiles), rounds, placed)


def decoding(
    settings: ModelSettings,
    vocab_size: int,
    checkpoint: Path,
    search: Decoding,
    rounds: Sequence[Sequence[np.ndarray]],
) -> Turn:
    """Returns a turn of tf-models' beam search, with the weights that `export_checkpoint` wrote.

    It decodes two batches at once, as tfsum does.
    """
    halve_threads()
    params = official_params(settings, vocab_size)
    params.update(beam_size=search.beam_size, alpha=search.length_penalty)
    model = transformer.create_model(params, is_train=False)
    model.load_weights(tf.train.latest_checkpoint(checkpoint)).expect_partial()
    decode = tf.function(lambda source: model(source)[0], input_signature=[_IDS])
    return decoding_turn(partial(two_at_once, decode), rounds)
