"""Fits the annotator to tagged sentences."""

import math
from collections import Counter
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfrecords_tools.annotation.annotator import OTHER_TAG, Annotator, word_clues
from tfrecords_tools.corpus.treebank import Tagged

_MAX_TAGS = 255
_EPOCHS = 4
_MIN_STEPS = 100
_BATCH_SENTENCES = 64
_LEARNING_RATE = 0.01
_HIDDEN_WORDS = 0.15  # The share of words known by affixes and shape alone, as new words will be.


def teach(sentences: Sequence[Tagged], seed: int) -> tuple[Annotator, float | None]:
    """Returns an annotator, and its agreement with the teacher on a held-out twentieth."""
    counts = Counter(tag for sentence in sentences for tag in sentence.tags)
    tags = [*sorted(tag for tag, _ in counts.most_common(_MAX_TAGS)), OTHER_TAG]
    numbers = {tag: number for number, tag in enumerate(tags)}
    lengths = [len(sentence.words) for sentence in sentences]
    words = tf.RaggedTensor.from_row_lengths([w for s in sentences for w in s.words], lengths)
    labels = words.with_values([numbers.get(t, len(tags) - 1) for s in sentences for t in s.tags])
    clues = words.with_values(word_clues(words.values))

    keras.utils.set_random_seed(seed)
    order = np.random.default_rng(seed).permutation(len(sentences))
    held_out, taught = np.split(order, [len(order) // 20])
    steps = max(_MIN_STEPS, _EPOCHS * math.ceil(len(taught) / _BATCH_SENTENCES))
    annotator = Annotator(tags)
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(_LEARNING_RATE, steps))

    @tf.function(autograph=False)
    def step(rows: tf.Tensor) -> None:
        batch = tf.gather(clues, rows)
        word, rest = batch.values[:, :1], batch.values[:, 1:]
        hidden = tf.random.uniform(tf.shape(word)) < _HIDDEN_WORDS
        word = tf.where(hidden, tf.random.shuffle(word), word)
        with tf.GradientTape() as tape:
            logits = annotator(tf.concat([word, rest], 1), tf.cast(batch.value_rowids(), tf.int32))
            loss = tf.reduce_mean(
                tf.nn.sparse_softmax_cross_entropy_with_logits(
                    tf.gather(labels, rows).values, logits
                )
            )
        gradients = tape.gradient(loss, annotator.trainable_weights)
        optimizer.apply([tf.convert_to_tensor(g) for g in gradients], annotator.trainable_weights)

    batches = np.resize(taught, [steps, _BATCH_SENTENCES])
    for rows in tqdm(batches, "teaching the annotator", unit="step", disable=None, leave=False):
        step(rows)
    if not len(held_out):
        return annotator, None
    agrees = annotator.tag(tf.gather(words, held_out)) == tf.gather(labels, held_out)
    return annotator, float(np.mean(agrees.values))
