"""Scores. They import no TensorFlow."""
