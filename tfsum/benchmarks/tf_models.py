"""tf-models' Transformer as a rival, in the same TensorFlow with the same oneDNN."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras
from official.legacy.transformer import metrics, optimizer, transformer

from tfrecords_tools.base.processor import halve_threads
from tfsum.benchmarks.timing import Rounds, Turn, decoding_turn, training_turn, two_at_once
from tfsum.converters.official import official_params
from tfsum.settings.decoding import Decoding
from tfsum.settings.model import ModelSettings
from tfsum.settings.training import Training

_IDS = tf.TensorSpec([None, None], tf.int32)


def updates(settings: ModelSettings, training: Training, vocab_size: int, rounds: Rounds) -> Turn:
    """Returns a turn of tf-models' own training step, without metrics and with fused Adam."""
    model = transformer.Transformer(official_params(settings, vocab_size))
    schedule = optimizer.LearningRateSchedule(
        training.learning_rate, settings.hidden_size, training.warmup_steps
    )
    adam = tf_keras.optimizers.legacy.Adam(
        schedule, training.adam_beta1, training.adam_beta2, training.adam_epsilon
    )

    @tf.function(input_signature=[_IDS, _IDS])
    def update(source: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            logits = model([source, target], training=True)
            loss = metrics.transformer_loss(logits, target, training.label_smoothing, vocab_size)
        adam.minimize(loss, model.trainable_variables, tape=tape)
        return loss

    return training_turn(lambda batch: float(update(batch["source"], batch["target"])), rounds)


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
