"""Paths at URLs such as `gs://bucket/run`, on any file system of `tf.io.gfile`'s, or on S3."""

import functools
import io
import os
import re
import shutil
from collections.abc import Generator
from pathlib import Path, PosixPath
from typing import Any, Self

_URL = re.compile(r"[a-z][a-z0-9]+://")
_FETCHED_BYTES = 2**23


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

    def open(self, mode: str = "rb", *_: Any, **__: Any) -> Any:
        """Opens the file to read its bytes, which are fetched at once."""
        return io.BytesIO(self.read_bytes())

    def rglob(self, pattern: str) -> Generator[Self, None, None]:
        for path in self.iterdir():
            yield from path.rglob(pattern) if path.is_dir() else [path] * path.match(pattern)

    def unlink(self, missing_ok: bool = False) -> None:
        _gfile().remove(str(self))

    def size(self) -> int:
        return int(_gfile().stat(str(self)).length)

    def remove_folder(self) -> None:
        _gfile().rmtree(str(self))

    def upload(self, local: Path) -> None:
        """Replaces what is at this URL with a local file or folder.

        A folder's `.json` and `.pb` files are uploaded last, because they mark it as complete.
        """
        if local.is_file():
            _gfile().makedirs(str(self.parent))
            _gfile().copy(str(local), str(self), overwrite=True)
            return
        if self.exists():
            self.remove_folder()
        for path in sorted(local.iterdir(), key=lambda path: path.suffix in (".json", ".pb")):
            (self / path.name).upload(path)


@functools.cache
def _bucket(name: str) -> Any:
    from pyarrow.fs import FileSystem

    # Unless it is told the region, Arrow asks Amazon for it, even of a bucket on another server.
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return FileSystem.from_uri(f"s3://{name}" + f"?region={region}" * bool(region))[0]


class S3Path(RemotePath):
    """An `s3://` URL for tables. Arrow reads it, since TensorFlow no longer can."""

    @property
    def _place(self) -> tuple[Any, str]:
        return _bucket(self.parts[1]), "/".join(self.parts[1:])

    def _info(self) -> Any:
        system, key = self._place
        return system.get_file_info(key)

    def exists(self, **_: Any) -> bool:
        return bool(self._info().type.name != "NotFound")

    def is_dir(self) -> bool:
        return bool(self._info().type.name == "Directory")

    def is_file(self) -> bool:
        return bool(self._info().is_file)

    def size(self) -> int:
        return int(self._info().size)

    def iterdir(self) -> Generator[Self, None, None]:
        from pyarrow.fs import FileSelector

        system, key = self._place
        return (self / info.base_name for info in system.get_file_info(FileSelector(key)))

    def open(self, mode: str = "rb", *_: Any, **__: Any) -> Any:
        system, key = self._place
        return io.BufferedReader(system.open_input_file(key), _FETCHED_BYTES)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    def unlink(self, missing_ok: bool = False) -> None:
        system, key = self._place
        system.delete_file(key)

    def remove_folder(self) -> None:
        system, key = self._place
        system.delete_dir(key)

    def upload(self, local: Path) -> None:
        """Uploads a file. S3 shows it only once it is closed, which a failure must not do."""
        system, key = self._place
        with local.open("rb") as source:
            target = system.open_output_stream(key, compression=None)
            shutil.copyfileobj(source, target, _FETCHED_BYTES)
            target.close()


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def folder_path(name: str | os.PathLike[str]) -> Path:
    text = os.fspath(name)
    if is_url(text):
        return (S3Path if text.startswith("s3://") else RemotePath)(text)
    return Path(text).expanduser()


def file_size(path: Path) -> int:
    return path.size() if isinstance(path, RemotePath) else path.stat().st_size


def remove_folder(path: Path) -> None:
    if path.exists():
        path.remove_folder() if isinstance(path, RemotePath) else shutil.rmtree(path)
