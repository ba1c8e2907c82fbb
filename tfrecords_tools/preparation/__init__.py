"""The passes over a corpus that make a data_dir."""
