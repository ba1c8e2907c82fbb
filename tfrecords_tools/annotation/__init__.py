"""The part-of-speech annotator and its teachers."""
