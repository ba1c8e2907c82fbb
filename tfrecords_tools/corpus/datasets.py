"""Reads (source, target) pairs from TensorFlow Datasets."""

from collections.abc import Iterator
from pathlib import Path

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.tables.columns import find_column

_SPLITS = {"train": "train", "valid": "validation", "test": "test"}


def read_dataset(
    name: str, folder: Path | None, source_column: str | None, target_column: str | None
) -> dict[str, Iterator[tuple[str, ...]]]:
    """Returns the pairs of each split that a dataset has, downloading it if need be."""
    import tensorflow_datasets as tfds

    try:
        splits, info = tfds.load(name, data_dir=folder, with_info=True)
    except Exception as error:  # TFDS passes on whatever its downloaders and builders raise.
        cause = first_line(error)
        raise InputError(f"--tfds_name={name}: {type(error).__name__}: {cause}") from error
    where, names = f"dataset {name}", list(info.features)
    if "train" not in splits:
        raise InputError(f"{where} has no train split, only {', '.join(splits)}")
    source, target = (info.supervised_keys or ("source", "target"))[:2]
    wanted = (source_column or source, target_column or target)
    columns = [names[find_column(column, names, where)] for column in wanted]

    def pairs(split: str) -> Iterator[tuple[str, ...]]:
        for number, row in enumerate(splits[split].as_numpy_iterator(), 1):
            try:
                yield tuple(row[column].decode() for column in columns)
            except (AttributeError, UnicodeError) as error:
                raise InputError(
                    f"{where}, {split} example {number}: {' or '.join(columns)} is not UTF-8 text"
                ) from error

    return {ours: pairs(theirs) for ours, theirs in _SPLITS.items() if theirs in splits}
