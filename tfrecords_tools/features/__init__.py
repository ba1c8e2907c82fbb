"""Text to tensors and back, in TensorFlow ops."""
