"""The annotator, a small tagger and dependency parser, and the teachers it is trained from."""
