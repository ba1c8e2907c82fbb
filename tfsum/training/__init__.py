"""A run from its start to its best weights."""
