"""Holds the version of an export that is being served, and watches for one to take its place."""

import asyncio
import gc
from pathlib import Path

from tfrecords_tools.base.errors import InputError, first_line
from tfsum.serving import exports_in, version_of
from tfsum.serving.monitoring import Metrics, log
from tfsum.serving.predictor import Predictor

_POLL_SECONDS = 1.0

# The size and the time of change of each file of a version, by path. They change while the version
# is being copied, and when it is replaced.
_Stamps = dict[str, tuple[int, int]]


def _stamps(path: Path) -> _Stamps:
    import tensorflow as tf

    if path.is_dir():
        return {name: stamp for child in path.iterdir() for name, stamp in _stamps(child).items()}
    found = tf.io.gfile.stat(str(path))
    return {str(path): (found.length, found.mtime_nsec)}


class Versions:
    """Keeps in `current` the newest version that loads and can summarize a trial text."""

    def __init__(self, export_dir: Path, metrics: Metrics) -> None:
        self._export_dir, self._metrics = export_dir, metrics
        self._refused: dict[Path, _Stamps] = {}
        self._served: _Stamps | None = None
        self._arriving: _Stamps = {}
        self._last_problem = ""
        found = exports_in(export_dir)
        *older, newest = found or [export_dir]
        while True:
            stamps = _stamps(newest) if found else {}
            try:
                self._serve(newest, stamps)
                return
            except InputError as error:
                if not older:
                    raise
                self._refuse(newest, stamps, error)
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
        """Loads the newest version, if it is new and has not changed since the previous check.

        A version that was refused is tried again only when its files have changed.
        """
        for folder in reversed(exports_in(self._export_dir)):
            stamps = _stamps(folder)
            is_refused = stamps == self._refused.get(folder)
            if folder == self.current.folder and (is_refused or stamps == self._served):
                return
            if is_refused:
                continue
            if stamps != self._arriving:
                self._arriving = stamps
                return
            try:
                self._serve(folder, stamps)
            except Exception as error:
                self._refuse(folder, stamps, error)
            else:
                log(event="serving", version=self.current.version)
            return

    def forget_files(self) -> None:
        """Makes the newest version load again, even if its files seem unchanged."""
        self._refused, self._served = {}, None

    def _serve(self, folder: Path, stamps: _Stamps) -> None:
        gc.collect()  # Frees the version before the current one, whose objects refer to each other.
        predictor = Predictor(folder)
        try:
            predictor.warm_up()
        except Exception as error:
            raise InputError(f"{folder} fails on its first text: {first_line(error)}") from error
        self.current, self._served = predictor, stamps
        self._metrics.version.set(predictor.version)

    def _refuse(self, folder: Path, stamps: _Stamps, error: Exception) -> None:
        self._refused[folder] = stamps
        self._metrics.refused_versions.inc()
        log(event="refused", version=version_of(folder), cause=first_line(error))
