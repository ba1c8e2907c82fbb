"""Pretrained embeddings: reading them, and fitting them into a model's tables."""
