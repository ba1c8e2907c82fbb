"""Runs a job: finishes the blocks that are missing, writes the output, and removes the blocks.

The input is read twice. The first time finds its faults and spools its texts, from which the work
is done. The second time writes it out, and checks that its texts are still those.
"""

import contextlib
import functools
import hashlib
import itertools
import json
import sys
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm

from tfrecords_tools.base.errors import InputError, say
from tfrecords_tools.base.files import naming_full_disk, sole_writer
from tfrecords_tools.base.remote import RemotePath
from tfrecords_tools.tables.shards import Shards, folder_named
from tfrecords_tools.tables.table import Table
from tfrecords_tools.tables.writing import Copy
from tfsum.jobs.parts import Parts
from tfsum.jobs.work import Block, Outcome, Work, blocks_of
from tfsum.settings.ray_cluster import RayCluster
from tfsum.store.model_dir import check_spares_models


def run_job(
    work: Work,
    table: Table,
    columns: Sequence[str],
    output: Path | None,
    added: Mapping[str, type],
    cluster: RayCluster,
) -> None:
    """Writes `table` with the columns `added`, which `work` computes from those in `columns`."""
    check_spares_models(output)
    folder = output and folder_named(table, output)
    copy = Shards(table, columns, folder, added) if folder else Copy(table, columns, output, added)
    is_stored = output and (folder or output.is_file() or not output.exists())
    has_files = table.files and all(x.is_file() for x in table.files) and not work.reads_a_pipe
    if not (output and is_stored and has_files):
        if cluster.ray_address:
            raise InputError("--ray_address needs files or folders as --input and --output")
        copy.write(functools.partial(_streamed, work, bool(output)))
        return
    kept = folder / ".parts" if folder else output.with_name(f"{output.name}.parts")
    refusal = (
        f"another process is writing {folder or output}: wait, stop it or name another --output"
    )
    disk = None if isinstance(kept, RemotePath) else kept  # The spool is as large as the texts.
    with sole_writer(kept, refusal, mode=0o700), naming_full_disk(kept):
        with tempfile.TemporaryFile("w+", dir=disk) as spool:
            texts, sizes = _spooled(blocks_of(copy.survey(), work.block_rows), spool)
            identity = {"the input": texts, **work.identity(), "the new columns": list(added)}
            parts = Parts(kept, identity)
            _finish(work, (Block(*json.loads(line)) for line in spool), sizes, parts, cluster)
        outcomes = work.reported(itertools.chain.from_iterable(map(parts.read, range(len(sizes)))))
        copy.write(lambda rows: (next(outcomes).cells for _ in rows))
        next(outcomes, None)  # Their report follows the last one.
        parts.remove()


def _streamed(work: Work, has_file: bool, rows: Iterable[Sequence[str]]) -> Iterator[list[Any]]:
    hidden = True if not has_file and sys.stdout.isatty() else None
    outcomes = tqdm(work.streamed(rows), work.doing, unit="row", disable=hidden, leave=False)
    return (outcome.cells for outcome in work.reported(outcomes))


def _spooled(blocks: Iterable[Block], spool: IO[str]) -> tuple[str, list[int]]:
    """Writes each block as a line, and returns a hash of all texts and the size of each block."""
    digest, sizes = hashlib.sha256(), []
    for block in blocks:
        rows = json.dumps(block.rows)
        digest.update(rows.encode())
        sizes.append(len(block.rows))
        print(f"[{block.number}, {block.start}, {rows}]", file=spool)
    spool.seek(0)
    return digest.hexdigest(), sizes


def _finish(
    work: Work, blocks: Iterable[Block], sizes: list[int], parts: Parts, cluster: RayCluster
) -> None:
    """Computes and saves the blocks that `parts` lacks."""
    kept = {n for n, size in enumerate(sizes) if n in parts.finished and len(parts.read(n)) == size}
    done, total = sum(sizes[number] for number in kept), sum(sizes)
    if done:
        say(f"Going on after {done:,} of {total:,} rows, which {parts.folder} has kept")
    missing = (block for block in blocks if block.number not in kept)
    bar = tqdm(None, work.doing, total, leave=False, unit="row", disable=None, initial=done)
    with (
        bar,
        contextlib.closing(_computed(work, missing, len(sizes) - len(kept), cluster)) as found,
    ):
        for number, outcomes in found:
            parts.save(number, outcomes)
            bar.update(len(outcomes))


def _computed(
    work: Work, blocks: Iterator[Block], count: int, cluster: RayCluster
) -> Generator[tuple[int, list[Outcome]], None, None]:
    """Yields the number and the outcomes of each of `count` blocks, as they are finished."""
    if cluster.ray_address and count:
        from tfsum.jobs.on_ray import finished_on_ray

        yield from finished_on_ray(work, blocks, count, cluster)
    elif count:
        blocks, again = itertools.tee(blocks)
        yield from zip((block.number for block in again), work.in_blocks(blocks), strict=True)
