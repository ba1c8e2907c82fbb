"""Converts text to the ids that a model reads, and a model's ids back to text."""
