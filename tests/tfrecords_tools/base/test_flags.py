import pytest

from tests.helpers import write
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.preparation.settings import Preparation
from tfsum.settings.configs import CONFIGS
from tfsum.settings.decoding import Decoding
from tfsum.settings.model import ModelSettings
from tfsum.settings.training import Training


def parse(*argv):
    return Flags(argv, "test", "", [ModelSettings, Training, Preparation], CONFIGS)


def test_later_flags_win_and_shipped_flagfiles_are_found_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = parse("--num_heads=2", "--flagfile", "configs/big.flags", "--filter_size", "7")
    model = flags.settings(ModelSettings)
    assert (model.hidden_size, model.num_heads, model.filter_size) == (1024, 16, 7)


def test_a_flagfile_as_people_type_it(tmp_path):
    path = tmp_path / "my.flags"
    path.write_bytes(
        b'\xef\xbb\xbf# Me\r\n\r\n  --hidden_size 64  # wide\r\n--model = "baseline"\r\n--overwrite'
    )
    assert parse(f"--flagfile={path}").given == {
        "hidden_size": 64,
        "model": "baseline",
        "overwrite": True,
    }


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('--never="axes, #tbt"', "axes, #tbt"),
        ("--never 'O'Hara #1'  # Bob's \"own\" list", "O'Hara #1"),
        ('--never="axes" #the "worst"', "axes"),
        ("--never=axes, #tbt; #ad # and no more", "axes, #tbt; #ad"),
        ("--never=#tbt, # so far", "#tbt,"),
        ("--never=O'Hara #the editors' wish", "O'Hara"),
    ],
)
def test_a_hashtag_in_a_flagfile_is_no_comment(tmp_path, line, value):
    path = write(tmp_path / "a.flags", ['#--must_include="a, #b"', line])
    assert Flags([f"--flagfile={path}"], "test", "", [Decoding]).given == {"never": value}


@pytest.mark.parametrize("off", ["--nooverwrite", "--overwrite=false"])
def test_a_switch_can_be_turned_off_again(off):
    assert parse("--overwrite", off).given == {"overwrite": False}


def test_later_limits_replace_a_flagfiles_limits():
    flags = parse("--flagfile=configs/base.flags", "--train_steps=9", "--train_minutes=2")
    training = flags.settings(Training)
    assert (training.train_steps, training.train_minutes, training.train_epochs) == (9, 2, None)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--hiden_size=3", "did you mean --hidden_size"),
        ("--hidden_size=wide", "invalid int value: 'wide'"),
        ("--hidden_size=100", "multiple of --num_heads=8"),
        ("--dropout=1", "must be below 1"),
        ("--dropout=nan", "finite"),
        ("--model=gpt", "one of bpe, baseline"),
        ("--flagfile=configs/huge.flags", "ships base.flags"),
    ],
)
def test_a_flag_that_cannot_work_is_named(flag, message):
    with pytest.raises(InputError, match=message):
        parse(flag).settings(ModelSettings)


def test_an_error_in_a_flagfile_names_its_line(tmp_path):
    path = write(tmp_path / "a.flags", ["--seed=1", "", "--sed=2"])
    with pytest.raises(InputError, match=r"a.flags, line 3: unknown flag --sed"):
        parse(f"--flagfile={path}")
    with pytest.raises(InputError, match="includes itself"):
        parse(f"--flagfile={write(path, [f'--flagfile={path}'])}")
