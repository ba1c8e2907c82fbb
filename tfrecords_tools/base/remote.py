"""Paths at URLs such as `s3://bucket/archive`, on Arrow's file systems."""

import ctypes
import functools
import io
import os
import re
import shutil
from collections.abc import Generator
from pathlib import Path, PosixPath
from typing import Any, Self

_URL = re.compile(r"[a-z][a-z0-9]+://")
URL_WITH_PLACE = re.compile(r"(?:s3|gs)://[^/]|file:///")
_FETCHED_BYTES = 2**23


@functools.cache
def _file_system(scheme: str, bucket: str) -> Any:
    from pyarrow import fs

    if scheme == "file:":
        return fs.SubTreeFileSystem("/", fs.LocalFileSystem())
    # Unless it is told the region, Arrow asks Amazon for it, even of a bucket on another server.
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    query = f"?region={region}" if region and scheme == "s3:" else ""
    return fs.FileSystem.from_uri(f"{scheme}//{bucket}{query}")[0]


class RemotePath(PosixPath):
    """A URL with the methods of `Path` that tfsum needs. To write there, use `files.staged`.

    TensorFlow opens its own records, checkpoints and events by the URL's text.
    """

    _listed: Any = None  # What a listing has told of the file, which saves asking again.

    def __str__(self) -> str:
        scheme, _, rest = super().__str__().partition(":/")
        return f"{scheme}://{'/' * (scheme == 'file')}{rest}"

    def _call(self, method: str, **options: Any) -> Any:
        system = _file_system(*self.parts[:2])
        return getattr(system, method)("/".join(self.parts[1:]), **options)

    def _info(self) -> Any:
        return self._listed or self._call("get_file_info")

    def _list(self, recursive: bool) -> Generator[Self, None, None]:
        from pyarrow.fs import FileSelector

        selector = FileSelector("/".join(self.parts[1:]), recursive=recursive)
        for info in _file_system(*self.parts[:2]).get_file_info(selector):
            path = type(self)(self.parts[0], info.path)
            path._listed = info
            yield path

    def resolve(self, strict: bool = False) -> Self:
        return self

    def exists(self, **_: Any) -> bool:
        return bool(self._info().type.name != "NotFound")

    def is_dir(self) -> bool:
        return bool(self._info().type.name == "Directory")

    def is_file(self) -> bool:
        return bool(self._info().is_file)

    def size(self) -> int:
        return int(self._info().size)

    def iterdir(self) -> Generator[Self, None, None]:
        return self._list(recursive=False)

    def rglob(self, pattern: str) -> Generator[Self, None, None]:
        return (path for path in self._list(recursive=True) if path.match(pattern))

    def open(self, mode: str = "rb", *_: Any, **__: Any) -> Any:
        """Opens the file to stream its bytes."""
        return io.BufferedReader(self._call("open_input_file"), _FETCHED_BYTES)

    def unlink(self, missing_ok: bool = False) -> None:
        self._call("delete_file")

    def upload(self, local: Path) -> None:
        """Replaces what is at this URL with a local file or folder.

        A folder's `.json` and `.pb` files are uploaded last, because they mark it as complete.
        """
        if local.is_dir():
            remove_folder(self)
            for path in sorted(local.iterdir(), key=lambda path: path.suffix in (".json", ".pb")):
                (self / path.name).upload(path)
            return
        if self.parts[0] == "file:":  # A bucket has no folders to make.
            self.parent._call("create_dir")
        # A bucket shows an object once its stream is closed. Arrow can't abort a stream, and closes
        # one that is dropped, so this one is given a reference that only success takes back.
        with local.open("rb") as source:
            target = ctypes.py_object(self._call("open_output_stream", compression=None))
            ctypes.pythonapi.Py_IncRef(target)
            shutil.copyfileobj(source, target.value, _FETCHED_BYTES)
        target.value.close()
        ctypes.pythonapi.Py_DecRef(target)


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def folder_path(name: str | os.PathLike[str]) -> Path:
    text = os.fspath(name)
    return RemotePath(text) if is_url(text) else Path(text).expanduser()


def file_size(path: Path) -> int:
    return path.size() if isinstance(path, RemotePath) else path.stat().st_size


def remove_folder(path: Path) -> None:
    if path.exists():
        path._call("delete_dir") if isinstance(path, RemotePath) else shutil.rmtree(path)
