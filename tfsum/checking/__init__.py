"""Checks of a summary against its source, in TensorFlow ops alone."""
