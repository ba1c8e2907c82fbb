"""The data_dir format: schema, manifest, writer and reader."""
