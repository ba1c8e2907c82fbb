"""One update under `tf.distribute`, with gradient accumulation, clipping and loss scaling."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from tfsum.models.interface import Batch, Model
from tfsum.models.weights import named_weights
from tfsum.settings.training import Training
from tfsum.training.loss import smoothed_loss
from tfsum.training.optimizer import Gradient, LazyAdam, learning_rate, merge_rows

# The float16 loss scale multiplies a batch's summed loss. So 16 here equals Keras's initial scale
# of 2^15 on the mean loss of 2,048 tokens.
_FIRST_SCALE = 16.0
_SCALE_GROWTH_STEPS = 2000


class Totals(NamedTuple):
    """The losses and the numbers of tokens of some batches, each summed over them."""

    loss: float = 0.0
    cross_entropy: float = 0.0
    target_tokens: float = 0.0
    tokens: float = 0.0  # Source and target tokens, without padding.

    @classmethod
    def read(cls, vector: tf.Tensor) -> "Totals":
        """Fetches what a `TrainStep` has returned. On a GPU, this waits for that step to end."""
        return cls(*vector.numpy().tolist())

    def plus(self, other: "Totals") -> "Totals":
        return Totals(*(a + b for a, b in zip(self, other, strict=True)))


# One replica's gradients of the summed loss, and its `Totals` as a vector.
_Sums = tuple[dict[str, Gradient], tf.Tensor]


class TrainStep:
    """Makes training updates to a model that was built in `strategy`'s scope.

    Gradients are summed over replicas and accumulated batches, then divided once by all their
    target tokens. So two replicas equal one that accumulates the same two batches.

    Attributes:
        state: The optimizer's and the loss scaler's variables, which a checkpoint needs to resume.
        batches_per_step: The number of batches in one update, over all workers.
    """

    def __init__(
        self,
        model: Model,
        strategy: tf.distribute.Strategy,
        settings: Training,
        spec: Mapping[str, tf.TensorSpec],
    ) -> None:
        self._model, self._strategy, self._settings = model, strategy, settings
        self._variables = {
            name: weight.value
            for name, weight in named_weights(model).items()
            if weight.trainable and name not in model.frozen
        }
        with strategy.scope():
            self._optimizer = LazyAdam(
                self._variables, settings, model.without_momentum, model.one_moment_per_row
            )
        self._is_scaled = model.compute_dtype == "float16"
        self._scale = tf.Variable(_FIRST_SCALE, trainable=False)
        self._good_steps = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.state = {
            "moments": self._optimizer.moments,
            "loss_scale": self._scale,
            "good_steps": self._good_steps,
        }
        self._replicas = len(strategy.extended.worker_devices)  # This worker's devices.
        self.batches_per_step = strategy.num_replicas_in_sync * settings.accumulate_steps
        each, scalar = [spec] * self._replicas, tf.TensorSpec([], tf.float32)
        if settings.accumulate_steps == 1:  # In one graph, updates overlap with gradients.
            self._update = _graph(self._compute_and_apply, each, scalar, scalar)
        else:
            self._compute = _graph(self._compute_all, each)
            traced = self._compute.get_concrete_function().structured_outputs
            sums = tf.nest.map_structure(tf.type_spec_from_value, traced)
            self._add = _graph(self._add_all, sums, sums)
            self._update = _graph(self._apply_all, sums, scalar, scalar)

    def __call__(self, batches: Iterator[Batch], step: int, done: float = 0.0) -> tf.Tensor:
        """Makes update number `step`, counted from 0, from this worker's next batches.

        `done` is the share of the run that is complete. Returns the update's totals as a vector for
        `Totals.read`. The vector stays on the device, so that the host can start the next step
        without waiting for this one.
        """
        work = [next(batches) for _ in range(self._replicas)]
        if self._settings.accumulate_steps > 1:
            work = self._compute(work)
            for _ in range(self._settings.accumulate_steps - 1):
                new = self._compute([next(batches) for _ in range(self._replicas)])
                work = self._add(work, new)
        rate = learning_rate(step, self._model.settings.hidden_size, self._settings, done)
        return self._update(work, rate, step + 1.0)

    def _run(self, function: Any, each: list[Any], *shared: tf.Tensor) -> list[Any]:
        """Calls `function` on every replica's device, with that replica's item of `each`."""
        values = self._strategy.experimental_distribute_values_from_function(
            lambda context: each[context.replica_id_in_sync_group % self._replicas]
        )
        function = tf.autograph.experimental.do_not_convert(function)
        results = self._strategy.run(function, (values, *shared))
        return list(self._strategy.experimental_local_results(results))

    def _loss_scale(self) -> tf.Tensor:
        return self._scale.read_value() if self._is_scaled else tf.constant(1.0)

    def _compute_and_apply(
        self, batches: list[Batch], rate: tf.Tensor, step: tf.Tensor
    ) -> tf.Tensor:
        return self._apply_all(self._compute_all(batches), rate, step)

    def _compute_all(self, batches: list[Batch]) -> list[_Sums]:
        return self._run(self._compute_one, batches, self._loss_scale())

    def _compute_one(self, batch: Batch, scale: tf.Tensor) -> _Sums:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(self._variables)
            hidden, classes = self._model.predictions(batch, training=True)
            loss, cross_entropy = smoothed_loss(hidden, classes, self._settings.label_smoothing)
            scaled = loss * scale if self._is_scaled else loss
        gradients = tape.gradient(scaled, self._variables)
        if self.batches_per_step > 1:  # Merging leaves fewer rows to keep and to send.
            gradients = _with_merged_rows(gradients)
        targets = tf.cast(tf.size(classes.labels), tf.float32)
        sources = tf.math.count_nonzero(batch["source"], dtype=tf.float32)
        return gradients, tf.stack([loss, cross_entropy, targets, sources + targets])

    def _add_all(self, left: list[_Sums], right: list[_Sums]) -> list[_Sums]:
        """Adds each replica's sums on its own device, so gradients cross devices only once."""
        pairs = list(zip(left, right, strict=True))
        return self._run(lambda pair: tf.nest.map_structure(_add, *pair), pairs)

    def _apply_all(self, sums: list[_Sums], rate: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        scale = self._loss_scale()
        totals, is_finite = self._run(self._apply_one, sums, scale, rate, step)[0]
        if self._is_scaled:  # An overflow halves the scale, and a long run without one doubles it.
            good_steps = (self._good_steps + 1) * tf.cast(is_finite, tf.int64)
            growth = tf.where(good_steps % _SCALE_GROWTH_STEPS == 0, 2.0, 1.0)
            self._scale.assign(scale * tf.where(is_finite, growth, 0.5))
            self._good_steps.assign(good_steps)
        return totals

    def _apply_one(
        self, sums: _Sums, scale: tf.Tensor, rate: tf.Tensor, step: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Updates this replica's weights. Returns the totals, and whether the update was made."""
        if self._strategy.num_replicas_in_sync > 1:  # Sparse gradients stay sparse in this sum.
            sums = tf.distribute.get_replica_context().all_reduce("sum", sums)
        gradients, totals = sums
        factor = 1 / (Totals(*tf.unstack(totals)).target_tokens * scale)
        if limit := self._settings.clip_norm:
            gradients = _with_merged_rows(gradients)
            factor = tf.minimum(factor, limit / tf.linalg.global_norm(list(gradients.values())))
        gradients = {name: tf.math.scalar_mul(factor, g) for name, g in gradients.items()}
        if not self._is_scaled:
            self._optimizer.apply(gradients, rate, step)
            return totals, tf.constant(True)
        checks = [tf.reduce_sum(getattr(g, "values", g)) for g in gradients.values()]
        is_finite = tf.math.is_finite(tf.add_n(checks))
        self._optimizer.apply_if(is_finite, gradients, rate, step)
        return totals, is_finite


def _graph(function: Callable[..., Any], *signature: Any) -> Any:
    return tf.function(function, input_signature=signature, autograph=False)


def _with_merged_rows(gradients: Mapping[str, Gradient]) -> dict[str, Gradient]:
    return {
        name: merge_rows(gradient) if isinstance(gradient, tf.IndexedSlices) else gradient
        for name, gradient in gradients.items()
    }


def _add(left: Gradient, right: Gradient) -> Gradient:
    if isinstance(left, tf.IndexedSlices):
        values = tf.concat([left.values, right.values], 0)
        return tf.IndexedSlices(values, tf.concat([left.indices, right.indices], 0))
    return left + right
