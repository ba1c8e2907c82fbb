"""The Transformer base and its subclasses."""
