"""tf-models' label-smoothed cross-entropy, fused with the output layer.

The logits, their softmax and the gradients of the states and the output rows are computed for one
chunk of tokens at a time. So no array holds all the logits of a large batch, and none holds one-hot
labels. In shapes, N is the number of target tokens and d is the hidden size.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfsum.layers.compiling import is_compiling
from tfsum.layers.embedding import Classes
from tfsum.layers.layout import MASKED
from tfsum.layers.projection import Projection
from tfsum.models.interface import Batch, Model

CHUNK_LOGITS = 2**25
_TINY = 1e-37  # A token's cross-entropy is reported as at most 85. Its gradient is exact.
# Rows of logits whose length is a multiple of this all fall on the same lines of a CPU's cache,
# and a product with them takes three times as long. Adding a few unused classes avoids that.
_CACHE_STRIDE, _SPARE = 1024, 16


def plain_loss(hidden: tf.Tensor, classes: Classes) -> tf.Tensor:
    """Returns the cross-entropy of the states `hidden` [N, d], summed over the tokens."""

    def add(part: slice, right: tf.Tensor) -> list[tf.Tensor]:
        return [tf.concat([right, _softmax(hidden, classes, part)[1]], axis=0)]

    last, right = _before_last_chunk(add, classes, tf.zeros([0]))
    return _cross_entropy(add(last, right)[0], classes)


def summed_cross_entropy(model: Model, batch: Batch) -> tf.Tensor:
    """Returns a batch's cross-entropy over the whole vocabulary, and its number of targets."""
    hidden, classes = model.predictions(batch)
    return tf.stack([plain_loss(hidden, classes), tf.reduce_sum(classes.is_real)])


def smoothed_loss(
    hidden: tf.Tensor, classes: Classes, smoothing: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the loss and the plain cross-entropy of states [N, d], each summed over the tokens.

    The smoothed target puts 1 - smoothing on the label, and spreads `smoothing` evenly over the
    other classes. The loss is the cross-entropy against that target, minus the target's entropy.
    Only the loss has a gradient.

    With copying, the target's uniform part is scored against the softmax alone. The label's extra
    probability is scored against the mixture of the softmax and the pointer.
    """
    labels, offsets, copying = classes.labels, classes.offsets, classes.copying
    size, is_real = tf.shape(classes.rows)[0], classes.is_real
    count = size if classes.is_class is None else tf.math.count_nonzero(classes.is_class)
    # The gradient, for one token with state h, label y and probabilities p = softmax(z), where the
    # logits are z = h·Wᵀ + offsets. The smoothed target puts `low` on every class and `peak` more
    # on y, and the lows add up to 1 - peak. So, but for a constant,
    #     loss = -low · Σ log p - peak · log(gate · p[y] + copied),
    # with gate = 1 and copied = 0 in a model that doesn't copy. Since d log p[c] / dz is
    # one_hot(c) - p,
    #     d loss / dz = on_softmax · p - low - on_label · one_hot(y), where
    #     on_label = peak · gate · p[y] / (gate · p[y] + copied), on_softmax = 1 - peak + on_label.
    # The chain rule through z then gives
    #     d loss / dh = on_softmax · (p·W) - low · (the sum of W's rows) - on_label · W[y],
    #     d loss / dW[c] = (on_softmax · p[c] - low - on_label · [c is y]) · h.
    # Only the terms with p need a matrix product. The others are sums of rows.
    low = smoothing / _float(count - 1)
    peak = 1 - smoothing - low
    entropy = -tf.math.xlogy(1 - smoothing, 1 - smoothing) - tf.math.xlogy(smoothing, low)

    def pull(right: tf.Tensor, part: slice) -> tf.Tensor:
        """Returns `on_label` [tokens, 1]: `peak` times the label's generated, not copied, share."""
        if copying is None:
            return peak + tf.zeros_like(right)[:, None]
        generated = copying.gate[part] * right + _TINY
        return peak * (generated / (generated + copying.copied[part]))[:, None]

    @tf.custom_gradient
    def compute(hidden: tf.Tensor, rows: tf.Tensor) -> tuple[Any, Any]:
        states, label_rows = _float(hidden) * is_real[:, None], _float(tf.gather(rows, labels))
        all_states, all_rows = tf.reduce_sum(states, axis=0), tf.reduce_sum(_float(rows), axis=0)
        label_logits = tf.reduce_sum(states * label_rows)
        all_logits = tf.reduce_sum(all_states * all_rows)
        if offsets is not None:
            label_logits += tf.reduce_sum(tf.gather_nd(offsets, _at(labels)) * is_real)
            all_logits += tf.reduce_sum(tf.reduce_sum(offsets, axis=1) * is_real)
        spread = _spread(classes._replace(rows=rows))

        def softmax(part: slice) -> tuple[tf.Tensor, tf.Tensor]:
            probabilities, right = _softmax(hidden, spread, part)
            return tf.cast(probabilities, rows.dtype), right

        def of_classes(probabilities: tf.Tensor, weighted: tf.Tensor) -> tf.Tensor:
            return _float(tf.matmul(probabilities, tf.cast(weighted, rows.dtype), transpose_a=True))

        def add(part: slice, right: tf.Tensor, d_hidden: tf.Tensor, d_rows: tf.Tensor) -> Any:
            probabilities, more = softmax(part)
            return (
                tf.concat([right, more], axis=0),
                tf.concat([d_hidden, _float(probabilities @ spread.rows)], axis=0),
                d_rows + of_classes(probabilities, states[part] * (1 - peak + pull(more, part))),
            )

        first = tf.zeros([0]), tf.zeros([0, rows.shape[1]]), -low * all_states[None]
        last, right, d_hidden, d_rows = _before_last_chunk(add, classes, *first)
        probabilities, more = softmax(last)
        right = tf.concat([right, more], axis=0)
        on_label = pull(right, slice(None))
        on_softmax = 1 - peak + on_label

        # Outside the loop, the last chunk's product for the rows overlaps with the other gradients.
        def gradient(upstream: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            of_hidden = tf.concat([d_hidden, _float(probabilities @ spread.rows)], axis=0)
            of_hidden = of_hidden * on_softmax - low * all_rows - on_label * label_rows
            of_hidden *= is_real[:, None] * upstream
            scaled = states * upstream
            of_rows = of_classes(probabilities, (scaled * on_softmax)[last]) + d_rows * upstream
            of_rows = tf.tensor_scatter_nd_sub(of_rows[:size], labels[:, None], on_label * scaled)
            return tf.cast(of_hidden, hidden.dtype), tf.cast(of_rows, rows.dtype)

        generated = _cross_entropy(right, classes._replace(copying=None))
        even = (1 - peak) * (generated + label_logits) - low * all_logits
        return (even - entropy * tf.reduce_sum(is_real), right), gradient

    # `even` is the loss of the target's uniform part alone, but it carries the whole gradient that
    # flows through the softmax.
    even, right = compute(hidden, classes.rows)
    plain = _cross_entropy(tf.stop_gradient(right), classes)
    return even + peak * plain, tf.stop_gradient(plain)


def _cross_entropy(right: tf.Tensor, classes: Classes) -> tf.Tensor:
    least = _TINY
    if classes.copying is not None:
        right = classes.copying.gate * right + classes.copying.copied
        least **= 0.5  # The pointer's gradient divides by it, and must survive loss scaling.
    return -tf.reduce_sum(tf.math.log(right + least) * classes.is_real)


def _spread(classes: Classes) -> Classes:
    """Adds unused rows if all rows are classes, and they are a multiple of `_CACHE_STRIDE`."""
    count, width = classes.rows.shape
    is_plain = classes.offsets is None and classes.is_class is None
    if not is_plain or count is None or count % _CACHE_STRIDE:
        return classes
    rows = tf.concat([classes.rows, tf.zeros([_SPARE, width], classes.rows.dtype)], axis=0)
    return classes._replace(rows=rows, is_class=tf.range(count + _SPARE) < count)


def _softmax(hidden: tf.Tensor, classes: Classes, part: slice) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the probabilities of all classes, and of the labels, for the tokens in `part`."""
    logits = _float(Projection(classes.rows)(hidden[part]))
    if classes.is_class is not None:
        logits = tf.nn.bias_add(logits, tf.where(classes.is_class, 0.0, MASKED))
    probabilities = tf.nn.softmax(
        logits if classes.offsets is None else logits + classes.offsets[part]
    )
    return probabilities, tf.gather_nd(probabilities, _at(classes.labels[part]))


def _before_last_chunk(add: Callable[..., Any], classes: Classes, *first: Any) -> list[Any]:
    """Cuts the tokens into even chunks, and folds `add` over all but the last, from `first`.

    Returns the last chunk's slice, followed by the folded values. A compiled step has one chunk:
    a GPU has the memory, and XLA has no arrays that grow in a loop.
    """
    if is_compiling():
        return [slice(None), *first]
    tokens = tf.size(classes.labels)
    chunks = (tokens - 1) // tf.maximum(CHUNK_LOGITS // tf.shape(classes.rows)[0], 1) + 1
    size = (tokens - 1) // chunks + 1
    start = [tf.convert_to_tensor(x) for x in (0, *first)]
    end, *sums = tf.while_loop(
        lambda at, *_: at + size < tokens,
        lambda at, *sums: [at + size, *add(slice(at, at + size), *sums)],
        start,
        shape_invariants=[tf.TensorShape([None] * x.shape.rank) for x in start],
        parallel_iterations=1,
    )
    return [slice(end, None), *sums]


def _at(labels: tf.Tensor) -> tf.Tensor:
    return tf.stack([tf.range(tf.size(labels)), labels], axis=1)


def _float(x: tf.Tensor) -> tf.Tensor:
    return tf.cast(x, tf.float32)
