"""Converts text to tensors and back, in TensorFlow ops."""
