"""The base Transformer, and the models that subclass it."""
