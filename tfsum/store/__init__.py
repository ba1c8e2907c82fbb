"""The model_dir: its format, its checkpoints and its migrations."""
