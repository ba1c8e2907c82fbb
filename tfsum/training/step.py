"""One update under `tf.distribute`, with gradient accumulation, clipping and loss scaling."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError, graph_cause
from tfsum.layers.compiling import compiled
from tfsum.models.interface import Batch, Model
from tfsum.models.weights import named_weights
from tfsum.settings.training import Training
from tfsum.training.feeding import as_computed, shapes_of
from tfsum.training.loss import smoothed_loss
from tfsum.training.optimizer import Gradient, LazyAdam, learning_rate, merge_rows, padded_rows

# The float16 loss scale multiplies a batch's summed loss. So 16 here equals Keras's initial scale
# of 2^15 on the mean loss of 2,048 tokens.
_FIRST_SCALE = 16.0
_SCALE_GROWTH_STEPS = 2000
_DONE_GRAIN = 2**-10
# XLA's ways to fail. A lack of memory and a lost worker have their own messages.
_COMPILER_ERRORS = (
    tf.errors.InvalidArgumentError,
    tf.errors.UnimplementedError,
    tf.errors.InternalError,
    tf.errors.NotFoundError,
    tf.errors.FailedPreconditionError,
    tf.errors.UnknownError,
)


class Totals(NamedTuple):
    """The losses and the numbers of tokens of some batches, each summed over them."""

    loss: float = 0.0
    cross_entropy: float = 0.0
    target_tokens: float = 0.0
    tokens: float = 0.0  # Source and target tokens, without padding.
    gradient_norm: float = 0.0  # Of the mean loss, before any clipping.
    updates: float = 0.0  # One that float16 made overflow isn't counted.

    @classmethod
    def read(cls, vectors: list[tf.Tensor]) -> list["Totals"]:
        """Fetches what some steps have returned. On a GPU, this waits for them to end."""
        return [cls(*row) for row in tf.stack(vectors).numpy().tolist()]

    def plus(self, other: "Totals") -> "Totals":
        return Totals(*(a + b for a, b in zip(self, other, strict=True)))


# One replica's gradients of the summed loss, and the first four `Totals` as a vector.
_Sums = tuple[dict[str, Gradient], tf.Tensor]


class TrainStep:
    """Makes training updates to a model that was built in `strategy`'s scope.

    Gradients are summed over replicas and accumulated batches, then divided once by all their
    target tokens. So two replicas equal one that accumulates the same two batches.

    With `jit_compile`, its batches must be arranged in a fixed room. An update from one batch is
    then one XLA program. For several, the gradients and the update are compiled apart, with the
    all-reduce between them. All is traced once, and compiled for each shape.

    Attributes:
        state: The optimizer's and the loss scaler's variables, which a checkpoint needs to resume.
        batches_per_step: The number of batches in one update, over all workers.
        on_compiling: It is called before a step compiles for a new shape.
    """

    def __init__(self, model: Model, strategy: tf.distribute.Strategy, settings: Training) -> None:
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
        self.on_compiling: Callable[[], None] = lambda: None
        self._shapes: set[Any] = set()
        self._programs: dict[Callable[..., Any], Any] = {}
        self._graphs: dict[Callable[..., Any], Any] = {}
        # Copying a number to a GPU waits for all that is queued there. So the graph counts the
        # steps, and the share done is sent only when it has changed by `_DONE_GRAIN`.
        self._next_step: dict[int, tf.Tensor] = {}
        self._on_device = functools.lru_cache(1)(lambda value: tf.identity(float(value)))

    def __call__(self, batches: Iterator[Batch], step: int, done: float = 0.0) -> tf.Tensor:
        """Makes update number `step`, counted from 0, from this worker's next batches.

        `done` is the share of the run that is complete. Returns the update's totals as a vector for
        `Totals.read`. The vector stays on the device, so that the host can start the next step
        without waiting for this one.
        """
        counter = self._next_step[step] if step in self._next_step else tf.identity(np.int64(step))
        done *= self._settings.schedule == "linear"  # No other reads it.
        progress = counter, self._on_device(done - done % _DONE_GRAIN)
        work = [next(batches) for _ in range(self._replicas)]
        if self._settings.accumulate_steps == 1:  # In one graph, updates overlap with gradients.
            totals, counter = self._on_batches(self._compute_and_apply, work, *progress)
        else:
            sums = self._on_batches(self._compute_all, work)
            for _ in range(self._settings.accumulate_steps - 1):
                work = [next(batches) for _ in range(self._replicas)]
                sums = self._graph(self._add_all, sums, self._on_batches(self._compute_all, work))
            totals, counter = self._graph(self._apply_all, sums, *progress)
        self._next_step = {step + 1: counter}
        return totals

    def _on_batches(self, function: Callable[..., Any], batches: list[Batch], *args: Any) -> Any:
        return self._graph(function, batches, *args, shapes=list(map(shapes_of, batches)))

    def _graph(
        self, function: Callable[..., Any], *args: Any, shapes: Sequence[Any] = ((),)
    ) -> Any:
        """Calls `function` as a graph that is traced once. `shapes` are each replica's."""
        new = {(function, *each) for each in enumerate(shapes)} - self._shapes
        self._shapes |= new
        if compiles := bool(new and self._settings.jit_compile):
            self.on_compiling()
        if function not in self._graphs:
            self._graphs[function] = _traced(function, args)
        try:
            return self._graphs[function](*args)
        except _COMPILER_ERRORS as error:
            if not compiles:
                raise
            raise InputError(
                f"XLA can't compile the update ({graph_cause(error)}). To train without it, give "
                "--nojit_compile"
            ) from error

    def _program(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Returns `function`, compiled if the settings say so."""
        if not self._settings.jit_compile:
            return function
        return self._programs.setdefault(function, compiled(function))

    def _run(self, function: Any, each: list[Any], *shared: tf.Tensor) -> list[Any]:
        """Calls `function` on every replica's device, with that replica's item of `each`."""
        values = self._strategy.experimental_distribute_values_from_function(
            lambda context: each[context.replica_id_in_sync_group % self._replicas]
        )
        unconverted = tf.autograph.experimental.do_not_convert(lambda *args: function(*args))
        results = self._strategy.run(unconverted, (values, *shared))
        return list(self._strategy.experimental_local_results(results))

    def _loss_scale(self) -> tf.Tensor:
        return self._scale.read_value() if self._is_scaled else tf.constant(1.0)

    def _compute_and_apply(self, batches: list[Batch], step: tf.Tensor, done: tf.Tensor) -> Any:
        if self.batches_per_step > 1:
            return self._apply_all(self._compute_all(batches), step, done)
        return self._update(self._program(self._compute_and_apply_one), batches, step, done)

    def _compute_and_apply_one(self, batch: Batch, scale: tf.Tensor, *progress: tf.Tensor) -> Any:
        return self._apply_one(self._compute_one(batch, scale), scale, *progress)

    def _compute_all(self, batches: list[Batch]) -> list[_Sums]:
        return self._run(self._program(self._compute_one), batches, self._loss_scale())

    def _compute_one(self, batch: Batch, scale: tf.Tensor) -> _Sums:
        batch = as_computed(batch)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(self._variables)
            hidden, classes = self._model.predictions(batch, training=True)
            loss, cross_entropy = smoothed_loss(hidden, classes, self._settings.label_smoothing)
            scaled = loss * scale if self._is_scaled else loss
        gradients = tape.gradient(scaled, self._variables)
        gradients = {name: g for name, g in gradients.items() if g is not None}
        if self.batches_per_step > 1:  # Merging leaves fewer rows to keep and to send.
            gradients = _for_sparse(merge_rows, gradients)
        targets = tf.reduce_sum(classes.is_real)
        sources = tf.math.count_nonzero(batch["source"], dtype=tf.float32)
        return gradients, tf.stack([loss, cross_entropy, targets, sources + targets])

    def _add_all(self, left: list[_Sums], right: list[_Sums]) -> list[_Sums]:
        """Adds each replica's sums on its own device, so gradients cross devices only once."""
        return self._run(self._add_one, list(zip(left, right, strict=True)))

    def _add_one(self, both: tuple[_Sums, _Sums]) -> _Sums:
        """Sparse gradients are joined outside the program, where their sizes don't matter."""
        pairs = list(zip(*map(tf.nest.flatten, both), strict=True))
        dense = [pair for pair in pairs if isinstance(pair[0], tf.Tensor)]
        added = iter(self._program(_add_each)(dense))
        each = [next(added) if isinstance(a, tf.Tensor) else _joined(a, b) for a, b in pairs]
        return tf.nest.pack_sequence_as(both[0], each)

    def _apply_all(self, sums: list[_Sums], step: tf.Tensor, done: tf.Tensor) -> Any:
        return self._update(self._reduce_and_apply_one, sums, step, done)

    def _update(
        self, function: Callable[..., Any], each: list[Any], step: tf.Tensor, done: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Updates every replica by `function`. Returns the totals, and the next step's number."""
        scale = self._loss_scale()
        totals, is_finite = self._run(function, each, scale, step, done)[0]
        if self._is_scaled:  # An overflow halves the scale, and a long run without one doubles it.
            good_steps = (self._good_steps + 1) * tf.cast(is_finite, tf.int64)
            growth = tf.where(good_steps % _SCALE_GROWTH_STEPS == 0, 2.0, 1.0)
            self._scale.assign(scale * tf.where(is_finite, growth, 0.5))
            self._good_steps.assign(good_steps)
        return totals, step + 1

    def _reduce_and_apply_one(self, sums: _Sums, *shared: tf.Tensor) -> Any:
        if self._strategy.num_replicas_in_sync > 1:  # Sparse gradients stay sparse in this sum.
            shaped = {  # Only tensors of known shapes are packed into one message.
                name: tf.ensure_shape(g, self._variables[name].shape)
                for name, g in sums[0].items()
                if isinstance(g, tf.Tensor)
            }
            sums = tf.distribute.get_replica_context().all_reduce(
                "sum", (sums[0] | shaped, sums[1])
            )
        if self._settings.jit_compile:
            sums = _for_sparse(padded_rows, sums[0]), sums[1]
        return self._program(self._apply_one)(sums, *shared)

    def _apply_one(
        self, sums: _Sums, scale: tf.Tensor, step: tf.Tensor, done: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Updates this replica's weights. Returns the totals, and whether the update was made."""
        gradients, totals = sums
        rate = learning_rate(step, self._model.settings.hidden_size, self._settings, done)
        factor = 1 / (Totals(*tf.unstack(totals, 4)).target_tokens * scale)
        gradients = _for_sparse(merge_rows, gradients)
        norm = factor * tf.linalg.global_norm(list(gradients.values()))
        if limit := self._settings.clip_norm:
            factor *= tf.minimum(1.0, limit / norm)
        gradients = {name: tf.math.scalar_mul(factor, g) for name, g in gradients.items()}
        number, is_finite = tf.cast(step, tf.float32) + 1, tf.math.is_finite(norm)
        if self._is_scaled:
            self._optimizer.apply_if(is_finite, gradients, rate, number)
        else:
            self._optimizer.apply(gradients, rate, number)
        return tf.concat([totals, tf.where(is_finite, [norm, 1.0], 0.0)], 0), is_finite


def _traced(function: Callable[..., Any], example: tuple[Any, ...]) -> Callable[..., Any]:
    """Returns `function` as a graph for arguments like `example`, of any size.

    A `tf.function` takes over a millisecond to check a batch against its signature. A GPU would
    stand idle for that, so the graph is called directly.
    """
    signature = tf.nest.map_structure(_of_any_size, example)
    graph = tf.function(function, signature, autograph=False).get_concrete_function()

    def call(*args: Any) -> Any:
        tensors = map(tf.convert_to_tensor, tf.nest.flatten(args, expand_composites=True))
        # The captures are taken anew, since each all-reduce needs a key of its own.
        return graph._call_flat(list(tensors), graph.captured_inputs)

    return call


def _of_any_size(value: Any) -> tf.TypeSpec:
    """Returns a spec that fits `value` at any size. A sparse gradient keeps its width."""
    if isinstance(value, tf.IndexedSlices):
        shape = [None, value.values.shape[1]]
        return tf.IndexedSlicesSpec(shape, value.dtype, value.indices.dtype)
    return tf.TensorSpec([None] * len(value.shape), value.dtype)


def _for_sparse(
    change: Callable[[tf.IndexedSlices], tf.IndexedSlices], gradients: Mapping[str, Gradient]
) -> dict[str, Gradient]:
    return {
        name: change(gradient) if isinstance(gradient, tf.IndexedSlices) else gradient
        for name, gradient in gradients.items()
    }


def _add_each(pairs: list[tuple[tf.Tensor, tf.Tensor]]) -> list[tf.Tensor]:
    return [left + right for left, right in pairs]


def _joined(left: tf.IndexedSlices, right: tf.IndexedSlices) -> tf.IndexedSlices:
    values = tf.concat([left.values, right.values], 0)
    return tf.IndexedSlices(values, tf.concat([left.indices, right.indices], 0))
