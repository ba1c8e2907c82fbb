"""The model_dir format, checkpoints, and conversion to and from other libraries' formats."""
