import csv

import pytest

from tests.helpers import lines, run, write
from tfrecords_tools import prepare
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.flags import Flags
from tfsum import evaluate, study
from tfsum.settings.configs import CONFIGS
from tfsum.studies import work
from tfsum.studies.plan import CLASSES, plan
from tfsum.studies.processes import Processes


def planned(tmp_path, *argv):
    argv = ["--flagfile=configs/tiny.flags", f"--output_dir={tmp_path}", *map(str, argv)]
    return plan(argv, Flags(argv, "study", None, CLASSES, CONFIGS))


def test_every_model_gets_the_shared_budget_and_the_typed_flags(data_dir, tmp_path):
    own = write(tmp_path / "own.flags", ["--train_minutes=9", "--num_heads=2", "--dropout=0.3"])
    models = f"--models=configs/bpe.flags,{own}+--copy"
    more = "--seeds=1,2", "--sweep=encoder_layers=1,3", "--dropout=0.2"
    runs = planned(tmp_path, f"--data_dir={data_dir}", models, *more)
    assert [run.model_dir.name for run in runs[3:6]] == [
        "bpe-3-seed2",
        "own+copy-1-seed1",
        "own+copy-1-seed2",
    ]
    assert [run.note.reached for run in runs] == [{"train_steps": "500"}] * 8
    wanted = {
        "num_heads": "2",
        "dropout": "0.2",
        "copy": "True",
        "encoder_layers": "3",
        "seed": "2",
    }
    assert wanted.items() <= runs[-1].note.flags.items()


def test_several_sweeps_make_a_grid_and_an_entry_may_have_its_own_limit(data_dir, tmp_path):
    sweeps = "--sweep=encoder_layers=1,3", "--sweep=dropout=0.1,0.2"
    flags = f"--data_dir={data_dir}", "--models=configs/bpe.flags+--train_steps=7", *sweeps
    runs = planned(tmp_path, *flags)
    cells = [(run.note.flags["encoder_layers"], run.note.flags["dropout"]) for run in runs]
    assert cells == [("1", "0.1"), ("1", "0.2"), ("3", "0.1"), ("3", "0.2")]
    assert runs[1].note.swept == {"encoder_layers": "1", "dropout": "0.2"}
    assert runs[0].note.reached == {"train_steps": "7"}
    assert planned(tmp_path, *flags, "--train_steps=9")[0].note.reached == {"train_steps": "9"}


def test_a_swept_vocabulary_gets_a_data_dir_for_each_value(demo, tmp_path):
    corpus = f"--train_source={demo}/train.src", f"--train_target={demo}/train.tgt"
    flags = "--models=configs/bpe.flags", "--seeds=1,2", "--sweep=subword_vocab_size=100,200"
    runs = planned(tmp_path, *corpus, *flags)
    assert runs[0].data_dir == runs[1].data_dir != runs[2].data_dir
    assert "--subword_vocab_size=200" in runs[2].preparation


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Returns a function that prepares a sweep's data, in this process, and returns its runs."""
    monkeypatch.setattr(Processes, "run", lambda self, _, flags, folder: run(prepare, *flags))
    texts = [f"Ferry {n} sails again after a week of storms." for n in range(30)]
    corpus = [f"--train_{side}={write(tmp_path / side, texts)}" for side in ("source", "target")]

    def runs(*flags):
        found = planned(tmp_path, "--models=configs/bpe.flags", *corpus, *flags)
        work.prepare(found)
        return found

    return runs


@pytest.mark.slow
def test_a_sweep_of_source_lengths_is_tested_on_whole_sources(sweep, tmp_path):
    for each in sweep("--test_size=5", "--sweep=max_source_length=3,64"):
        work.own_test_set(each, tmp_path)
        assert len(lines(tmp_path / "test.src")) == 5
        assert set(lines(tmp_path / "test.src")) < set(lines(tmp_path / "source"))


@pytest.mark.slow
def test_no_run_may_learn_from_the_shared_test_set(sweep):
    with pytest.raises(InputError, match="trains or validates on test stories of"):
        sweep("--sweep=test_size=8,2")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--sweep=dropout", "give a flag and values"),
        ("--sweep=dropuot=0.1", "did you mean --dropout"),
        ("--sweep=dropout=0.1,2", "must be below 1"),
        ("--sweep=jobs=1,2", "jobs is no flag of the model"),
        ("--sweep=subword_vocab_size=100", "name the corpus in place of --data_dir"),
        ("--seeds=1,1", "two runs would be called bpe-seed1"),
        ("--models=configs/bpe.flags+--token_features=x", "has no feature x"),
    ],
)
def test_mistakes_show_before_any_training(data_dir, tmp_path, flag, message):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, f"--data_dir={data_dir}", "--models=configs/bpe.flags", flag)


def test_a_failed_command_does_not_stop_the_others(tmp_path):
    processes, text = Processes(2), write(tmp_path / "text", ["a"])
    arguments = [["--bogus"], [f"--hypotheses={text}", f"--references={text}"]]

    def task(number):
        processes.run(evaluate.__name__, arguments[number], tmp_path / str(number))
        (tmp_path / f"done{number}").touch()

    with pytest.raises(InputError, match="failed for .*0: see .*log$"):
        processes.each(task, [0, 1])
    assert "unknown flag --bogus" in (tmp_path / "0/study.log").read_text()
    assert [path.name for path in tmp_path.glob("done*")] == ["done1"]


@pytest.mark.slow
def test_a_study_trains_decodes_reports_and_resumes(data_dir, demo, tmp_path, monkeypatch):
    files = [f"--input={demo}/test.src", f"--references={demo}/test.tgt"]
    flags = {
        "flagfile": "configs/tiny.flags",
        "models": "configs/bpe.flags",
        "data_dir": data_dir,
        "output_dir": tmp_path,
        "test_sets": write(tmp_path / "demo.flags", files),
        "max_length": 5,
        "valid_examples": 5,
        "train_steps": 4,
    }
    run(study, **flags)
    folder = tmp_path / "runs/bpe-seed1"
    assert len(lines(folder / "tests/demo.txt")) == 100
    with (tmp_path / "report/scores-demo.csv").open() as file:
        ours, baseline = csv.DictReader(file)
    assert (ours["Model"], baseline["Model"]) == ("bpe", "first 75 characters")
    assert float(ours["Minutes per epoch"]) > 0

    started = []

    def note(self, module, arguments, log):
        started.append(module)
        write(folder / "tests/demo.txt", ["x"] * 100)

    monkeypatch.setattr(work.Processes, "run", note)
    run(study, **flags)
    assert not started
    write(tmp_path / "demo.flags", [*files, "--beam_size=2"])
    run(study, **flags | {"train_steps": 8})
    assert started == ["tfsum.train", "tfsum.summarize"]
    for change in ({"dropout": 0.3}, {"train_steps": 5}):
        with pytest.raises(InputError, match=f"trained with another --{next(iter(change))}"):
            run(study, **flags | {"train_steps": 8} | change)
