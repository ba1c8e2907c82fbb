"""Reads users' corpora in every supported format, and generates the demo corpus."""
