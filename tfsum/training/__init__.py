"""Batches, the optimizer and the tf.distribute loop."""
