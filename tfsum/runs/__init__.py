"""Sets up a training run from its settings: the model, its validation and the loop."""
