"""Holds the version of an export that is being served, and watches for a newer one."""

import asyncio
import gc
from pathlib import Path

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.remote import file_size
from tfsum.serving import exports_in
from tfsum.serving.monitoring import Metrics, log
from tfsum.serving.predictor import Predictor

_POLL_SECONDS = 1.0

_Sizes = dict[str, int]  # A version's file sizes by path. They change while it is being copied.


def _sizes(path: Path) -> _Sizes:
    if not path.is_dir():
        return {str(path): file_size(path)}
    return {name: size for child in path.iterdir() for name, size in _sizes(child).items()}


class Versions:
    """Keeps in `current` the newest version that loads and can summarize a trial text."""

    def __init__(self, export_dir: Path, metrics: Metrics) -> None:
        self._export_dir, self._metrics = export_dir, metrics
        self._refused: dict[Path, _Sizes] = {}
        self._arriving: _Sizes = {}
        self._last_problem = ""
        *older, newest = exports_in(export_dir) or [export_dir]
        while True:
            try:
                self._serve(newest)
                return
            except InputError as error:
                if not older:
                    raise
                self._refuse(newest, _sizes(newest), error)
                newest = older.pop()

    async def watch(self) -> None:
        """Polls for new versions until cancelled. A request that has begun keeps its version."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                await asyncio.to_thread(self.check)
            except Exception as error:  # The folder can't be read just now. The model is in memory.
                if (problem := first_line(error)) != self._last_problem:
                    log(event="unreadable_export_dir", cause=problem)
                self._last_problem = problem

    def check(self) -> None:
        """Loads the newest version, if its file sizes haven't changed since the previous check.

        A version that was refused is tried again only when the sizes of its files have changed.
        """
        for folder in reversed(exports_in(self._export_dir)):
            if folder == self.current.folder:
                return
            sizes = _sizes(folder)
            if sizes == self._refused.get(folder):
                continue
            if sizes != self._arriving:
                self._arriving = sizes
                return
            try:
                self._serve(folder)
            except Exception as error:
                self._refuse(folder, sizes, error)
            else:
                log(event="serving", version=self.current.version)
            return

    def forget_refusals(self) -> None:
        self._refused = {}

    def _serve(self, folder: Path) -> None:
        gc.collect()  # Frees the version before the current one, whose objects refer to each other.
        predictor = Predictor(folder)
        try:
            predictor.warm_up()
        except Exception as error:
            raise InputError(f"{folder} fails on its first text: {first_line(error)}") from error
        self.current = predictor
        self._metrics.version.set(predictor.version)

    def _refuse(self, folder: Path, sizes: _Sizes, error: Exception) -> None:
        self._refused[folder] = sizes
        self._metrics.refused_versions.inc()
        log(event="refused", version=int(folder.name), cause=first_line(error))
