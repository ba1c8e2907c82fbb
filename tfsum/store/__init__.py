"""The model_dir format, checkpoints and exchange with tf-models."""
