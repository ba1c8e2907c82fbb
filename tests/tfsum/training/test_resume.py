"""A run that is stopped, damaged or short of disk."""

import contextlib
import itertools
import os
import resource
import shutil
import signal

import numpy as np
import pytest
import tensorflow as tf

import tfsum
from tests.helpers import assert_same_weights, run, small_model, snapshot, two_devices
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import sole_writer
from tfsum import export, train
from tfsum.serving.predictor import Predictor
from tfsum.store import checkpoints as storing
from tfsum.store.checkpoints import Checkpoints
from tfsum.training import devices, monitor

TINY = "--flagfile=configs/tiny.flags"


@contextlib.contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.slow
def test_a_stopped_and_resumed_run_on_two_devices_ends_as_an_unbroken_one(
    data_dir, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(devices, "choose_strategy", lambda device: two_devices())
    flags = {"data_dir": data_dir, "model": "fre_lvt", "dropout": 0.2, "train_epochs": 0.1}
    flags.update(max_length=3, valid_examples=2, word_dropout=0.1, schedule="linear")
    run(train, TINY, model_dir=tmp_path / "whole", **flags)
    assert "warm-up of 100 steps is longer than this run of about 7" in capsys.readouterr().err

    record = monitor.Monitor.record

    def interrupt(self, step, *rest):
        record(self, step, *rest)
        if step == 3:
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(monitor.Monitor, "record", interrupt)
    with pytest.raises(SystemExit, match="143"):
        run(train, TINY, model_dir=tmp_path / "parts", **flags)
    run(train, TINY, model_dir=tmp_path / "parts", log_steps=7, **flags)
    log = capsys.readouterr().err
    assert "Resuming fre_lvt at step 3" in log
    assert "resuming with changed flags: log_steps=7 (was 100)\n" in log
    assert_same_weights(tmp_path / "parts", tmp_path / "whole", atol=1e-6)


def test_a_second_trainer_is_refused(data_dir, tmp_path):
    with sole_writer(tmp_path, ""), pytest.raises(InputError, match="another process is training"):
        run(train, TINY, data_dir=data_dir, model_dir=tmp_path)


@pytest.mark.slow
def test_best_weights_that_a_kill_kept_from_being_saved_are_saved_on_resuming(
    data_dir, tmp_path, monkeypatch
):
    flags = {"data_dir": data_dir, "train_steps": 1, "max_length": 2, "valid_examples": 20}
    save = Checkpoints.save

    def save_and_die(*arguments):
        save(*arguments)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Checkpoints, "save", save_and_die)
        run(train, TINY, model_dir=tmp_path, **flags)
    assert not (tmp_path / "best").exists()
    run(train, TINY, model_dir=tmp_path, **flags)
    assert (tmp_path / "best/ckpt-1.index").exists()
    assert (tmp_path / "calibration.json").exists()


def saved_at(folder, steps, stops=()):
    """Every weight holds the step."""
    model = small_model()
    checkpoints = Checkpoints(folder, model)
    for step in steps:
        model.set_weights([np.full_like(weight, step) for weight in model.get_weights()])
        checkpoints.save(step, kept=2, is_stop=step in stops)
    return model, checkpoints


@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00001"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "gone"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, capsys, suffix, damage):
    model, checkpoints = saved_at(tmp_path, [1, 2, 3])

    def harm(path):
        data = path.read_bytes()
        path.write_bytes(data[:99] if damage == "cut" else data[:99] + b"?" + data[100:])
        if damage == "gone":
            path.unlink()

    harm(tmp_path / f"checkpoints/ckpt-3{suffix}")
    checkpoints.restore()
    assert "Falling back to that of step 2" in capsys.readouterr().err
    assert all((weight == 2).all() for weight in model.get_weights())
    harm(tmp_path / f"checkpoints/ckpt-2{suffix}")
    with pytest.raises(InputError, match="is damaged at ckpt-2"):
        checkpoints.restore()


def test_stops_leave_the_average_as_it_would_be(tmp_path):
    model, checkpoints = saved_at(tmp_path, [10, 20, 22, 25, 30], stops=[22, 25])
    checkpoints.restore_average()
    assert all((weight == 25).all() for weight in model.get_weights())
    names = {path.stem for path in tmp_path.glob("checkpoints/*.index")}
    assert names == {"ckpt-20", "stop-25", "ckpt-30"}


def test_a_full_disk_and_broken_weights_leave_the_last_good_state(tmp_path):
    model, checkpoints = saved_at(tmp_path, [1, 2])
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="can't be written"), files_of_at_most(20_000):
        checkpoints.save(3)
    model.weights[-1].assign(model.weights[-1] * np.inf)
    with pytest.raises(InputError, match="broke at step 4, which was not saved"):
        checkpoints.save(4, is_stop=True)
    assert snapshot(tmp_path) == before


class Run:
    """A model and a state whose every number holds the step."""

    def __init__(self, folder, model):
        self.model, self.state = model, tf.Variable(0.0)
        self.checkpoints = Checkpoints(folder, model, optimizer=[self.state])
        self.weights_only = Checkpoints(folder, model)

    def validate(self, step, is_best):
        self.model.set_weights([np.full_like(weight, step) for weight in self.model.get_weights()])
        self.state.assign(step)
        self.checkpoints.save(step, kept=2)
        if is_best:
            self.checkpoints.save_best(step)

    def restored(self, restore, *arguments):
        restore(*arguments)
        (value,) = {float(x) for weight in self.model.get_weights() for x in np.unique(weight)}
        return value

    def choices(self):
        """The best, the latest and the average weights. The latest must resume too."""
        latest = self.restored(self.checkpoints.restore)
        assert float(self.state) == latest
        best = self.restored(self.weights_only.restore, "best")
        return best, latest, self.restored(self.weights_only.restore_average)


def indexes(folder):
    return {str(path.relative_to(folder).with_suffix("")) for path in folder.rglob("*.index")}


@pytest.mark.parametrize(("best", "others"), [(1, [2, 3]), (2, [3]), (3, [2])])
def test_an_ended_run_keeps_each_set_of_weights_once_and_trains_on(tmp_path, best, others):
    ended = Run(tmp_path, small_model())
    for step in (1, 2, 3):
        ended.validate(step, is_best=step <= best)
    ended.checkpoints.compact(3)
    own = {f"checkpoints/ckpt-{step}" for step in others}
    assert indexes(tmp_path) == {f"best/ckpt-{best}", "optimizer/ckpt-3", *own}
    assert ended.choices() == (best, 3, 2.5)
    assert tf.train.latest_checkpoint(tmp_path / "checkpoints").endswith("ckpt-3")
    ended.validate(4, is_best=True)
    assert ended.choices() == (4, 4, 3.5)
    assert indexes(tmp_path / "best") == {"ckpt-4"}


def test_a_kill_at_any_change_of_files_around_the_end_of_a_run_loses_nothing(
    tmp_path, monkeypatch, capsys
):
    model, folder, moments = small_model(), tmp_path / "run", itertools.count()
    going = Run(folder, model)
    going.validate(1, is_best=True)

    def copying_first(change):
        def changed(*arguments, **options):
            shutil.copytree(folder, tmp_path / f"killed-{next(moments)}")
            return change(*arguments, **options)

        return changed

    with monkeypatch.context() as patch:
        for owner, name in (
            (storing, "_write_list"),
            (tf.io.gfile, "remove"),
            (tf.io.gfile, "copy"),
        ):
            patch.setattr(owner, name, copying_first(getattr(owner, name)))
        for step in (2, 3):
            going.validate(step, is_best=True)
            going.checkpoints.compact(step)
    found = {Run(killed, model).choices() for killed in tmp_path.glob("killed-*")}
    assert found == {(1, 1, 1), (1, 2, 1.5), (2, 2, 1.5), (2, 3, 2.5), (3, 3, 2.5)}
    assert "Falling back" not in capsys.readouterr().err


@pytest.mark.slow
def test_a_model_that_is_never_resumed_needs_only_its_best_weights(data_dir, tmp_path):
    model_dir, texts = tmp_path / "model", ["the council voted on monday ."]
    flags = {"data_dir": data_dir, "model_dir": model_dir, "max_length": 3, "valid_examples": 2}
    run(train, TINY, train_steps=2, checkpoint_steps=1, **flags)
    weights = [name for name in indexes(model_dir) if not name.startswith("optimizer")]
    assert sorted(weights) in (["best/ckpt-2"], ["best/ckpt-1", "checkpoints/ckpt-2"])
    assert indexes(model_dir / "optimizer") == {"ckpt-2"}
    summaries = tfsum.load(model_dir).summarize(texts)

    for name, refusal in (("optimizer", "can't be resumed"), ("checkpoints", "no latest")):
        shutil.rmtree(model_dir / name)
        before = snapshot(model_dir)
        with pytest.raises(InputError, match=f"{refusal}.*--init_from"):
            run(train, TINY, train_steps=3, **flags)
        assert snapshot(model_dir) == before
    assert tfsum.load(model_dir).summarize(texts) == summaries
    run(export, model_dir=model_dir, export_dir=tmp_path / "export")
    (found,) = Predictor(tmp_path / "export")([texts[0].encode()], {})
    assert [found["summary"]] == summaries
