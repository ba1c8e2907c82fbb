"""Trains the annotator on texts that a teacher has labelled, and measures how well they agree."""

import math
from collections import Counter
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfrecords_tools.annotation.annotator import OTHER_TAG, Annotator, word_clues
from tfrecords_tools.annotation.sentences import positions, split_sentences
from tfrecords_tools.corpus.parses import Parsed

_MAX_TAGS = 255
_TAGGER_EPOCHS, _PARSER_EPOCHS = 4, 8
_MIN_STEPS = 100
# Held-out texts are checked at this interval. Training stops early if they have no mistake.
_CHECK_STEPS = 100
_BATCH_SENTENCES = 64
_SCORED_TEXTS = 1024  # The number of texts in each batch when agreement is measured.
_LEARNING_RATE = 0.005
# The embedding table's learning rate is this many times higher, as Adagrad needs more than Adam.
_TABLE_FACTOR = 20
# In training, this share of words is shown by affixes and shape alone, to prepare for new words.
_HIDDEN_WORDS = 0.15


def teach(texts: Sequence[Parsed], seed: int) -> tuple[Annotator, dict[str, float]]:
    """Trains an annotator. Returns it with its `agreement` on a held-out 5% of `texts`."""
    classes = {}
    for name in ("tags", *sorted({name for text in texts for name in text.labels})):
        counts = Counter(value for text in texts for value in text.column(name))
        classes[name] = [*sorted(value for value, _ in counts.most_common(_MAX_TAGS)), OTHER_TAG]
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    annotator = Annotator(classes, parses=all(text.heads is not None for text in texts))
    held_out, taught = (
        [texts[index] for index in part]
        for part in np.split(rng.permutation(len(texts)), [len(texts) // 20])
    )
    lessons = _lessons(annotator, taught)
    size = int(lessons.nrows())
    epochs = _PARSER_EPOCHS if annotator.parses else _TAGGER_EPOCHS
    steps = max(_MIN_STEPS, epochs * math.ceil(size / _BATCH_SENTENCES))
    order = np.concatenate([rng.permutation(size) for _ in range(epochs)])
    step = _step(annotator, lessons, steps)
    batches = np.resize(order, [steps, _BATCH_SENTENCES])
    progress = tqdm(batches, "teaching the annotator", unit="step", disable=None, leave=False)
    for done, rows in enumerate(progress, 1):
        step(rows)
        # A few held-out texts are checked first. On real text they already show a mistake, and
        # scoring them all would take seconds.
        if done % _CHECK_STEPS == 0 and all(
            set(agreement(annotator, part).values()) == {1} for part in (held_out[:32], held_out)
        ):
            break
    return annotator, agreement(annotator, held_out)


def agreement(annotator: Annotator, texts: Sequence[Parsed]) -> dict[str, float]:
    """Returns the annotator's accuracy on `texts` for `tags`, each label and `heads`.

    Accuracy is the share of all words, punctuation included.
    """
    if not texts:
        return {}
    parts = [
        annotator.annotate(_words(texts[start : start + _SCORED_TEXTS]))
        for start in range(0, len(texts), _SCORED_TEXTS)
    ]
    numbers, heads = (np.concatenate([p.values for p in kind]) for kind in zip(*parts, strict=True))
    shares = {
        name: np.mean(np.array(values)[found] == [v for text in texts for v in text.column(name)])
        for (name, values), found in zip(annotator.classes.items(), numbers.T, strict=True)
        if name == "tags" or name in texts[0].labels
    }
    if annotator.parses and all(text.heads is not None for text in texts):
        shares["heads"] = np.mean(heads == _heads(texts))
    return {name: float(share) for name, share in shares.items()}


def _words(texts: Sequence[Parsed]) -> tf.RaggedTensor:
    words = [word for text in texts for word in text.words]
    return tf.RaggedTensor.from_row_lengths(words, [len(text.words) for text in texts])


def _heads(texts: Sequence[Parsed]) -> np.ndarray:
    return np.array([head for text in texts for head in text.heads_or_roots()])


def _lessons(annotator: Annotator, texts: Sequence[Parsed]) -> tf.RaggedTensor:
    """Returns the training data as one int32 tensor, [sentences, (words), columns].

    A word's columns are its class indices, its head's position in the sentence, and its hashed
    features. A root is its own head, as is a word whose head `split_sentences` put in another
    sentence.
    """
    words = _words(texts)
    sentences = split_sentences(words)
    heads, own = _heads(texts), positions(sentences).numpy()
    places = own + heads - 1 - positions(words).numpy()
    lengths = sentences.row_lengths().numpy()
    is_inside = (heads > 0) & (places >= 0) & (places < np.repeat(lengths, lengths))
    columns = [annotator.class_numbers(texts), np.where(is_inside, places, own)]
    labels = np.column_stack(columns).astype(np.int32)
    return sentences.with_values(tf.concat([labels, tf.gather(*word_clues(words.values))], axis=1))


def _step(
    annotator: Annotator, lessons: tf.RaggedTensor, steps: int
) -> tf.types.experimental.Callable:
    """Returns a function that runs one training step on the given rows of `lessons`.

    The embedding table is updated by Adagrad, on only the rows in use, because Adam on the whole
    table would take most of a step's time. The other weights use Adam.
    """
    warm_up = steps // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warm_up, warmup_target=_LEARNING_RATE, warmup_steps=warm_up
    )
    table, *weights = annotator.trainable_weights
    squares = tf.Variable(tf.zeros(table.shape))
    optimizer = keras.optimizers.Adam(schedule, beta_2=0.98)
    optimizer.build(weights)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64)], autograph=False)
    def step(rows: tf.Tensor) -> None:
        batch = tf.gather(lessons, rows)
        classes, heads, word, rest = tf.split(batch.values, [len(annotator.classes), 1, 1, -1], 1)
        hidden = tf.random.uniform(tf.shape(word)) < _HIDDEN_WORDS
        clues = tf.concat([tf.where(hidden, 0, word), rest], axis=1)
        cross_entropy = tf.nn.sparse_softmax_cross_entropy_with_logits
        with tf.GradientTape() as tape:
            states = annotator.states(batch.with_values(annotator.embed(clues)), training=True)
            loss = sum(
                cross_entropy(classes[:, kind], logits)
                for kind, logits in enumerate(annotator.logits(states.values))
            )
            if annotator.parses:
                places = tf.stack([tf.cast(batch.value_rowids(), tf.int32), positions(batch)], 1)
                loss += cross_entropy(
                    heads[:, 0], tf.gather_nd(annotator.arc_scores(states), places)
                )
            loss = tf.reduce_mean(loss)
        sparse, *dense = tape.gradient(loss, [table, *weights])
        ids, index = tf.unique(sparse.indices)
        tf.raw_ops.ResourceSparseApplyAdagradV2(
            var=table.value.handle,
            accum=squares.handle,
            lr=_TABLE_FACTOR * schedule(optimizer.iterations),
            epsilon=1e-6,
            grad=tf.math.unsorted_segment_sum(sparse.values, index, tf.size(ids)),
            indices=ids,
        )
        optimizer.apply(dense)

    return step
