"""Atomic writing, folder locks, and the versioned JSON file that describes each tfsum folder."""

import contextlib
import errno
import fcntl
import glob
import hashlib
import io
import json
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.remote import RemotePath

FEATURIZER = "featurizer"  # The name of a subfolder of every data_dir and model_dir.
SCRATCH = ".unfinished"
_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EPERM, errno.EROFS)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Locks a folder without waiting, and yields false if someone else holds the lock.

    The lock is released when its process ends, even if the process is killed.
    """
    descriptor, is_ours = os.open(folder, os.O_RDONLY), True
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Any error but BlockingIOError means that the file system has no locks.
        except OSError as error:
            is_ours = not isinstance(error, BlockingIOError)
        yield is_ours
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def sole_writer(folder: Path, refusal: str, mode: int = 0o777) -> Iterator[None]:
    """Locks a local folder for writing, and raises `refusal` if another writer has it.

    The folder is created with `mode` if need be, and is then removed again if it stays empty.
    """
    if isinstance(folder, RemotePath) or folder.is_file():
        yield
        return
    is_new = not folder.exists()
    folder.mkdir(mode, parents=True, exist_ok=True)
    with _locked(folder) as is_ours:
        if not is_ours:
            raise InputError(refusal)
        try:
            yield
        finally:
            if is_new and folder.exists() and not any(folder.iterdir()):
                folder.rmdir()


def _clear_abandoned(path: Path) -> None:
    """Removes the scratch folders that killed writers of `path` left behind.

    If a writer had moved the old folder aside and `path` is missing, the old folder is put back.
    """
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.*{SCRATCH}"):
        with contextlib.suppress(OSError), _locked(scratch) as is_abandoned:
            # An empty scratch folder may belong to a live writer that is about to lock it.
            if is_abandoned and any(scratch.iterdir()):
                if (scratch / "old").exists() and not path.exists():
                    (scratch / "old").rename(path)
                shutil.rmtree(scratch)


@contextlib.contextmanager
def naming_full_disk(output: Path | str) -> Iterator[None]:
    """Makes a full or read-only disk's error name `output`, in place of a scratch file or none."""
    try:
        yield
    except OSError as error:
        is_unnamed = not error.filename or SCRATCH in str(error.filename)
        if is_unnamed and error.errno in _CANNOT_WRITE:
            error.filename = str(output)
        raise


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yields an unused local path whose content replaces `path` if the block succeeds.

    The caller makes a file or a folder there, and may keep scratch files beside it.
    """
    if isinstance(path, RemotePath):
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch, "new")
            path.upload(Path(scratch, "new"))
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(path)
    with (
        naming_full_disk(path),
        tempfile.TemporaryDirectory(SCRATCH, f".{path.name}.", path.parent) as scratch,
        _locked(Path(scratch)),
    ):
        new, old = Path(scratch, "new"), Path(scratch, "old")
        Path(scratch, "locked").touch()
        yield new
        if new.is_dir() and path.is_dir():
            path.rename(old)
        elif path.is_file():
            shutil.copymode(path, new)
        try:
            new.replace(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)


def output_path(path: Path) -> contextlib.AbstractContextManager[Path]:
    """Returns where to write a file atomically. A device or a pipe is written directly."""
    if path.name == "*" or not isinstance(path, RemotePath) and path.is_dir():
        raise InputError(f"{str(path).removesuffix('*')} is a folder: name a file to write")
    if isinstance(path, RemotePath):
        return staged(path)
    return contextlib.nullcontext(path) if path.exists() and not path.is_file() else staged(path)


@contextlib.contextmanager
def text_output(path: Path) -> Iterator[TextIO]:
    """Opens a UTF-8 file for atomic writing."""
    with output_path(path) as target, target.open("w", encoding="utf-8", newline="\n") as file:
        yield file


def check_replaceable(folder: Path, marker: str | None = None) -> None:
    """Raises an error unless `folder` is new, is empty, or holds tfsum's own file `marker`.

    The current folder and mount points are always refused, since they can't be replaced in one
    step.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    if folder.resolve() == Path.cwd() or os.path.ismount(folder):
        raise InputError(f"{folder} can't be replaced in one step: name a new folder inside it")
    if folder.exists() and any(folder.iterdir()) and not (marker and (folder / marker).exists()):
        raise InputError(f"{folder} holds other files: name a new or empty folder")


def write_json(path: Path, content: dict[str, Any]) -> None:
    with text_output(path) as file:
        json.dump(content, file, ensure_ascii=False, indent=1)
        file.write("\n")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Reports any failure to parse `path`, a file that should be valid, as damage to that file."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}") from error


def read_object(path: Path) -> dict[str, Any]:
    """Returns the JSON object in a file as it is stored, without upgrading it."""
    with reading(path):
        return {**json.loads(path.read_bytes())}  # `dict` would accept an empty list too.


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with reading(path), np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as arrays:
        return dict(arrays)


def read_versioned(
    path: Path, kind: str, version: int, steps: Mapping[int, Callable[..., object]] | None = None
) -> dict[str, Any]:
    """Returns the JSON file that describes a folder, upgraded in memory to the format `version`.

    `kind` names the type of folder in errors, as in "data_dir". `steps[N]` changes the content of
    format N into that of the next, if they differ. A file without a `format_version` has format 1,
    and a format newer than `version` is refused.
    """
    if not path.parent.is_dir():
        raise InputError(f"{kind} {path.parent}: no such folder")
    if not path.is_file():
        raise InputError(f"{path.parent} is not a {kind}: it has no {path.name}")
    with reading(path):
        content = read_object(path)
        found = content.pop("format_version", 1)
        if found > version:
            raise InputError(
                f"{path} has format version {found}, and this tfsum reads up to {version}: "
                "upgrade tfsum"
            )
        for older in range(found, version):
            if steps and older in steps:
                steps[older](content)
    return content


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_digest(*parts: Any) -> str:
    """Hashes JSON values. Folders store the result, so it must not change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
