"""The passes over a corpus that turn it into a data_dir."""
