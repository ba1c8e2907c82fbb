"""Reads pretrained embeddings, and fits them into a model's embedding tables."""
