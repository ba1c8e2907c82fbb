"""Reads pairs from tables, lines, stories and treebanks, and generates the demo corpus."""
