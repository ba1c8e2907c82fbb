"""Lazy Adam under tf-models' learning-rate schedule."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias

import tensorflow as tf

from tfsum.layers.compiling import is_compiling
from tfsum.models.weights import TOKEN_TABLES
from tfsum.settings.training import Training

Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices
# The id of the rows that pad a sparse gradient in a compiled step. XLA skips a write out of range.
_NO_ROW = tf.int32.max


def learning_rate(
    step: float | tf.Tensor, hidden_size: int, settings: Training, done: float | tf.Tensor = 0.0
) -> tf.Tensor:
    """Returns the learning rate at `step`, which rises linearly through the warm-up.

    It then falls with the inverse square root of the step. The linear schedule instead scales it by
    `1 - done`, where `done` is the share of the run that is complete.
    """
    warmup = settings.warmup_steps
    peak = settings.peak_learning_rate or settings.learning_rate / (hidden_size * warmup) ** 0.5
    warmth = tf.cast(step, tf.float32) / warmup
    if settings.schedule == "linear":
        return peak * tf.minimum(warmth, 1) * tf.maximum(1 - tf.cast(done, tf.float32), 0)
    return peak * tf.minimum(warmth, tf.math.rsqrt(warmth))


def merge_rows(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    """Returns a sparse gradient with one row for each id, by summing the rows of repeated ids.

    In a compiled step it keeps its size, and ends in rows of zeros that belong to no id.
    """
    if is_compiling():
        ids, positions = _unique_in_place(tf.cast(gradient.indices, tf.int32))
    else:
        ids, positions = tf.unique(gradient.indices)
    return tf.IndexedSlices(
        tf.math.unsorted_segment_sum(gradient.values, positions, tf.size(ids)), ids
    )


def _unique_in_place(ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns what `tf.unique` does, but pads the distinct ids to the size of `ids`.

    They are int64, because int32 that left the program would be fetched to the host.
    """
    order, count = tf.argsort(ids), tf.size(ids)
    ordered = tf.gather(ids, order)
    ranks = tf.cumsum(tf.cast(ordered != tf.roll(ordered, 1, 0), tf.int32))
    ranks -= ranks[0]
    distinct = tf.tensor_scatter_nd_update(tf.fill([count], _NO_ROW), ranks[:, None], ordered)
    return tf.cast(distinct, tf.int64), tf.scatter_nd(order[:, None], ranks, [count])


def padded_rows(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    """Pads a sparse gradient to a power of two, so that a compiled update meets few sizes."""
    count = tf.size(gradient.indices)
    powers = tf.constant([2**power for power in range(31)])
    spare = tf.reduce_min(tf.where(powers >= count, powers, _NO_ROW)) - count
    return tf.IndexedSlices(
        tf.pad(gradient.values, [[0, spare], [0, 0]]),
        tf.pad(gradient.indices, [[0, spare]], constant_values=_NO_ROW),
    )


class LazyAdam:
    """Adam that updates only the rows in a sparse gradient, and only those rows' moments.

    Keras's Adam would decay every row's moments and move every row. Weight decay is decoupled
    (Loshchilov and Hutter, 2019), and also touches only the gradient's rows.

    Args:
        without_momentum: The names of tables that keep no first moment, so that a row takes its
            whole step at once. Momentum spreads a gradient over a row's next ten updates or so,
            and a rare row may not get that many in the whole run.
        one_moment_per_row: The tables in `without_momentum` whose second moment is one number per
            row. A large table then needs next to no memory besides its own.

    Attributes:
        moments: Each variable's first and second moment, by name. A table without momentum has
            only the second.
    """

    def __init__(
        self,
        variables: Mapping[str, tf.Variable],
        settings: Training,
        without_momentum: Collection[str] = (),
        one_moment_per_row: Collection[str] = (),
    ) -> None:
        self._variables = variables
        self._settings = settings
        self._betas = settings.adam_beta1, settings.adam_beta2
        self._one_moment_per_row = one_moment_per_row
        self.moments = {}
        for name, variable in variables.items():
            shape = [variable.shape[0], 1] if name in one_moment_per_row else variable.shape
            self.moments[name] = [
                tf.Variable(tf.zeros(shape), trainable=False)
                for _ in range(1 if name in without_momentum else 2)
            ]

    def apply_if(
        self,
        condition: tf.Tensor,
        gradients: Mapping[str, Gradient],
        full_rate: tf.Tensor,
        step: tf.Tensor,
    ) -> None:
        """Applies the gradients if `condition` is true. Otherwise no weight or moment changes.

        A `tf.cond` would make the host wait for the GPU to compute the condition. So a skipped
        update still runs, but with zero gradients, a learning rate of 0 and betas of 1.
        """

        def kept(gradient: Gradient) -> Gradient:
            if isinstance(gradient, tf.IndexedSlices):
                return tf.IndexedSlices(kept(gradient.values), gradient.indices)
            return tf.where(condition, gradient, 0.0)

        betas = [tf.where(condition, beta, 1.0) for beta in self._betas]
        self.apply({name: kept(g) for name, g in gradients.items()}, kept(full_rate), step, betas)

    def apply(
        self,
        gradients: Mapping[str, Gradient],
        full_rate: tf.Tensor,
        step: tf.Tensor,
        betas: Sequence[tf.Tensor] | None = None,
    ) -> None:
        """Updates this replica's copy of each variable. All replicas must pass equal arguments.

        Args:
            gradients: The gradients, by variable name. A sparse one comes from `merge_rows`.
            full_rate: The learning rate, before `embedding_rate` scales it for the token tables.
            step: The number of this update, from 1, as float32. Every row's bias correction uses
                it, however often that row has been updated.
            betas: The moments' two decay rates in this update, if they are not the settings'.
        """
        beta1, beta2 = betas or self._betas
        epsilon, decay = self._settings.adam_epsilon, self._settings.weight_decay
        power1, power2 = (tf.pow(beta, step) for beta in self._betas)
        for name, gradient in gradients.items():
            rate = full_rate * (self._settings.embedding_rate if name in TOKEN_TABLES else 1.0)
            var, *m, v = (x.handle for x in (self._variables[name], *self.moments[name]))
            if isinstance(gradient, tf.Tensor):
                if decay:
                    value = tf.raw_ops.ReadVariableOp(resource=var, dtype=tf.float32)
                    tf.raw_ops.AssignSubVariableOp(resource=var, value=value * (rate * decay))
                tf.raw_ops.ResourceApplyAdam(
                    var=var, m=m[0], v=v, beta1_power=power1, beta2_power=power2, lr=rate,
                    beta1=beta1, beta2=beta2, epsilon=epsilon, grad=gradient,
                )  # fmt: skip
                continue
            ids, rows = gradient.indices, gradient.values
            first = _moved(m[0], ids, rows, beta1) / (1 - power1) if m else rows
            squares = tf.square(rows)
            if name in self._one_moment_per_row:
                squares = tf.reduce_mean(squares, axis=1, keepdims=True)
            second = _moved(v, ids, squares, beta2)
            change = rate * tf.sqrt(1 - power2) * first / (tf.sqrt(second) + epsilon)
            if decay:
                value = tf.raw_ops.ResourceGather(resource=var, indices=ids, dtype=tf.float32)
                change += value * (rate * decay)
            tf.raw_ops.ResourceScatterSub(resource=var, indices=ids, updates=change)


def _moved(moment: tf.Tensor, ids: tf.Tensor, towards: tf.Tensor, beta: float) -> tf.Tensor:
    """Updates some rows of a moving average, given by its handle, and returns them."""
    rows = tf.raw_ops.ResourceGather(resource=moment, indices=ids, dtype=tf.float32)
    rows += (towards - rows) * (1 - beta)
    tf.raw_ops.ResourceScatterUpdate(resource=moment, indices=ids, updates=rows)
    return rows
