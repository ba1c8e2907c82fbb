"""Folders at URLs such as `gs://bucket/run`, on any file system that `tf.io.gfile` knows."""

import os
import re
from collections.abc import Generator
from pathlib import Path, PosixPath
from typing import Any, Self

_URL = re.compile(r"[a-z][a-z0-9]+://")


def _gfile() -> Any:
    import tensorflow as tf

    return tf.io.gfile


class RemotePath(PosixPath):
    """A URL with the methods of `Path` that are needed to read tfsum's folders.

    To write such a folder, use `files.staged`.

    `etils.epath` can't take its place. It knows a fixed few schemes, and fails on others that
    `tf.io.gfile` can open, such as hdfs://.
    """

    def __str__(self) -> str:
        scheme, _, rest = super().__str__().partition(":/")
        return f"{scheme}://{'/' * (scheme == 'file')}{rest}"

    def resolve(self, strict: bool = False) -> Self:
        return self

    def exists(self, **_: Any) -> bool:
        return bool(_gfile().exists(str(self)))

    def is_dir(self) -> bool:
        return bool(_gfile().isdir(str(self)))

    def is_file(self) -> bool:
        return self.exists() and not self.is_dir()

    def iterdir(self) -> Generator[Self, None, None]:
        return (self / name for name in _gfile().listdir(str(self)))

    def read_bytes(self) -> bytes:
        with _gfile().GFile(str(self), "rb") as file:
            return bytes(file.read())

    def upload(self, local: Path) -> None:
        """Replaces what is at this URL with a local file or folder.

        A folder's `.json` and `.pb` files are uploaded last, because they mark it as complete.
        """
        if local.is_file():
            _gfile().makedirs(str(self.parent))
            _gfile().copy(str(local), str(self), overwrite=True)
            return
        if self.exists():
            _gfile().rmtree(str(self))
        for path in sorted(local.iterdir(), key=lambda path: path.suffix in (".json", ".pb")):
            (self / path.name).upload(path)


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def folder_path(name: str | os.PathLike[str]) -> Path:
    text = os.fspath(name)
    return RemotePath(text) if is_url(text) else Path(text).expanduser()


def file_size(path: Path) -> int:
    return int(
        _gfile().stat(str(path)).length if isinstance(path, RemotePath) else path.stat().st_size
    )
