"""Prepares, trains and decodes whatever a study has not done yet."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError, say
from tfrecords_tools.base.files import text_output
from tfrecords_tools.base.flags import as_arguments
from tfrecords_tools.records.manifest import Manifest
from tfsum.settings.held_out import HeldOut
from tfsum.store.model_dir import CHECKPOINTS, DESCRIPTION, EVENTS, has_checkpoint
from tfsum.store.study_note import StudyNote
from tfsum.studies.plan import Run
from tfsum.studies.processes import Processes


def prepare(runs: Sequence[Run]) -> None:
    """Runs the `prepare` command for each data_dir to be made. It skips one that is finished.

    It fails if a run would learn from the test set of the first, on which all are tested.
    """
    processes = Processes()

    def task(item: tuple[Path, tuple[str, ...]]) -> None:
        folder, arguments = item
        processes.run("tfrecords_tools.prepare", [*arguments, f"--data_dir={folder}"], folder)

    processes.each(task, list({(r.data_dir, r.preparation): 0 for r in runs if r.preparation}))
    first, *others = dict.fromkeys(run.data_dir for run in runs)
    if others:
        from tfrecords_tools.records.stories import Stories
        from tfsum.hardware import use_device

        use_device("cpu")  # The GPUs are left to the training runs.
        tested = Stories.read(first)
        for other in others:
            if tested.shares("test", Stories.read(other), "train", "valid"):
                raise InputError(
                    f"{other} trains or validates on test stories of {first}: give every run the "
                    "same test set, as with --test_file, and name a new --output_dir"
                )


def own_test_set(run: Run, output_dir: Path) -> list[Path]:
    """Writes the corpus's test split as a test set, if it has one, and returns its flagfile."""
    if "test" not in Manifest.read(run.data_dir).splits:
        return []
    from tfrecords_tools.records.migrations import whole_test_pairs
    from tfrecords_tools.records.reader import DataDir
    from tfsum.hardware import use_device

    use_device("cpu")  # The GPUs are left to the training runs.
    source, target, flagfile = (output_dir / f"test.{kind}" for kind in ("src", "tgt", "flags"))
    with text_output(source) as sources, text_output(target) as targets:
        for pair in whole_test_pairs(DataDir(run.data_dir)):
            print(pair[0], file=sources)
            print(pair[1], file=targets)
    flags = {"input": source, "references": target, "protocol": run.protocol}
    with text_output(flagfile) as file:
        print(*as_arguments({**flags, "raw_output": run.protocol != "bleu"}), sep="\n", file=file)
    return [flagfile]


def train(run: Run, processes: Processes) -> None:
    old = StudyNote.read(run.model_dir) if has_checkpoint(run.model_dir) else None
    if old and old.reached == run.note.reached:
        return
    say(f"Training {run.model_dir}")
    dataclasses.replace(run.note, reached=old.reached if old else {}).write(run.model_dir)
    folders = {"data_dir": run.data_dir, "model_dir": run.model_dir}
    arguments = as_arguments({**run.note.flags, **run.note.reached, **folders})
    processes.run("tfsum.train", arguments, run.model_dir)
    _write_hparams(run)
    run.note.write(run.model_dir)


def _write_hparams(run: Run) -> None:
    """Tells TensorBoard's HParams page what sets a run apart. It finds the curves beside them."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.plugins.hparams.api import hparams_pb
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    values: dict[str, Any] = {"model": run.note.name}
    for name, value in {**run.note.swept, "seed": run.note.flags["seed"]}.items():
        values[name] = value
        with contextlib.suppress(ValueError):
            values[name] = float(value)
    summary = hparams_pb(values, trial_id=run.model_dir.name).SerializeToString()
    with contextlib.closing(EventFileWriter(str(run.model_dir / EVENTS))) as writer:
        event = Event()
        event.summary.ParseFromString(summary)
        writer.add_event(event)


def decode(model_dir: Path, test_sets: Sequence[HeldOut], processes: Processes) -> None:
    """Summarizes each test set, unless its summaries are up to date.

    A new checkpoint, new texts or new flags outdate the summaries, as a `.sha256` stamp beside them
    shows. Summaries that came from elsewhere have no stamp, and are left as they are.
    """
    for test_set in test_sets if (model_dir / DESCRIPTION).exists() else ():
        output, arguments = test_set.output(model_dir), as_arguments(test_set.flags)
        state = model_dir / CHECKPOINTS["latest"] / "checkpoint"
        flags = [argument for argument in arguments if not argument.startswith("--input=")]
        basis = [state.exists() and state.read_bytes(), flags, [row[0] for row in test_set.rows]]
        digest, stamp = (
            hashlib.sha256(repr(basis).encode()).hexdigest(),
            output.with_suffix(".sha256"),
        )
        if output.exists() and (not stamp.exists() or stamp.read_text() == digest):
            continue
        say(f"Summarizing {test_set.name} with {model_dir}")
        output.unlink(missing_ok=True)
        with text_output(stamp) as file:
            file.write(digest)
        arguments += [f"--model_dir={model_dir}", f"--output={output}"]
        processes.run("tfsum.summarize", arguments, model_dir)
