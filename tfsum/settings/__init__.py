"""Frozen settings for models, training and decoding. They import no TensorFlow."""
