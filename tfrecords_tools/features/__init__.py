"""Vocabularies and word features, and the featurizer that applies them in TensorFlow ops."""
