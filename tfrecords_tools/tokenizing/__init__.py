"""Text to the ids that a model reads, and its ids back to text."""
