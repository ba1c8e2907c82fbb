"""Scores summaries with ROUGE and BLEU, without importing TensorFlow."""
