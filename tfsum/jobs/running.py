"""Runs a job: finishes the blocks that are missing, writes the output, and removes the blocks."""

import contextlib
import functools
import hashlib
import itertools
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tfrecords_tools.base.errors import InputError, say
from tfrecords_tools.base.files import sole_writer
from tfrecords_tools.tables.shards import names_shards, write_shards
from tfrecords_tools.tables.table import Table
from tfrecords_tools.tables.writing import write_table
from tfsum.jobs.parts import Parts
from tfsum.jobs.work import Block, Outcome, Work, blocks_of
from tfsum.settings.ray_cluster import RayCluster


def run_job(
    work: Work,
    table: Table,
    columns: Sequence[str],
    output: Path | None,
    added: Mapping[str, type],
    cluster: RayCluster,
) -> None:
    """Writes `table` with the columns `added`, which `work` computes from those in `columns`."""
    is_folder = bool(output and names_shards(table, output))
    write: Any = write_shards if is_folder else write_table
    is_stored = output and (is_folder or output.is_file() or not output.exists())
    has_files = table.files and all(x.is_file() for x in table.files) and not work.reads_a_pipe
    if not (output and is_stored and has_files):
        if cluster.ray_address:
            raise InputError("--ray_address needs files or folders as --input and --output")
        write(table, columns, output, added, functools.partial(_streamed, work, bool(output)))
        return
    folder = output / ".parts" if is_folder else output.with_name(f"{output.name}.parts")
    job = _Job(work, table, columns, folder, cluster)
    refusal = f"another process is writing {output}: wait, stop it or name another --output"
    with sole_writer(folder, refusal):
        write(table, columns, output, added, lambda _: job.cells(list(added)))
        job.remove_parts()


def _streamed(work: Work, has_file: bool, rows: Iterable[Sequence[str]]) -> Iterator[list[Any]]:
    hidden = True if not has_file and sys.stdout.isatty() else None
    outcomes = tqdm(work.streamed(rows), work.doing, unit="row", disable=hidden, leave=False)
    return (outcome.cells for outcome in work.reported(outcomes))


class _Job:
    """The work on a table that can be read more than once."""

    def __init__(
        self, work: Work, table: Table, columns: Sequence[str], folder: Path, cluster: RayCluster
    ) -> None:
        self._work, self._table, self._columns = work, table, columns
        self._folder, self._cluster = folder, cluster
        self._parts: Parts | None = None

    def cells(self, added: list[str]) -> Iterator[list[Any]]:
        """Finishes all blocks, and then yields each row's cells."""
        work, digest, sizes = self._work, hashlib.sha256(), {}
        for block in self._blocks():
            digest.update(json.dumps(block.rows).encode())
            sizes[block.number] = len(block.rows)
        identity = {"the input": digest.hexdigest(), **work.identity(), "the new columns": added}
        self._parts = parts = Parts(self._folder, identity)
        kept = {n for n in parts.finished if len(parts.read(n)) == sizes.get(n)}
        done, total = sum(sizes[number] for number in kept), sum(sizes.values())
        if done:
            say(f"Going on after {done:,} of {total:,} rows, which {parts.folder} has kept")
        missing = (block for block in self._blocks() if block.number not in kept)
        bar = tqdm(None, work.doing, total, leave=False, unit="row", disable=None, initial=done)
        with bar, contextlib.closing(self._finished(missing, len(sizes) - len(kept))) as finished:
            for number, outcomes in finished:
                parts.save(number, outcomes)
                bar.update(len(outcomes))
        stored = itertools.chain.from_iterable(map(parts.read, sizes))
        yield from (outcome.cells for outcome in work.reported(stored))

    def _blocks(self) -> Iterator[Block]:
        return blocks_of(self._table.texts(self._columns), self._work.block_rows)

    def _finished(self, blocks: Iterator[Block], count: int) -> Any:
        """Yields the number and the outcomes of each of `count` blocks, as they are finished."""
        if self._cluster.ray_address and count:
            from tfsum.jobs.on_ray import finished_on_ray

            yield from finished_on_ray(self._work, blocks, count, self._cluster)
        elif count:
            blocks, again = itertools.tee(blocks)
            outcomes: Iterable[list[Outcome]] = self._work.in_blocks(blocks)
            yield from zip((block.number for block in again), outcomes, strict=True)

    def remove_parts(self) -> None:
        if self._parts:
            self._parts.remove()
