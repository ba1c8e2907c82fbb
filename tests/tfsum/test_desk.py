"""A news desk's job from start to end, with no code of its own."""

import json

import openpyxl
import pytest

import tfsum
from tests.helpers import lines, run
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.records.manifest import Manifest
from tfrecords_tools.records.reader import DataDir
from tfsum import evaluate, summarize, train
from tfsum.settings.decoding import Decoding
from tfsum.settings.model import ModelSettings
from tfsum.training.choosing import choose_start


@pytest.mark.slow
def test_from_a_folder_of_stories_to_a_scored_spreadsheet(demo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder, split, count in (("archive", "train", 3000), ("new", "test", 30)):
        (tmp_path / folder).mkdir()
        pairs = list(zip(lines(demo / f"{split}.src"), lines(demo / f"{split}.tgt"), strict=True))
        for number, (text, title) in enumerate(pairs[:count]):
            story = {"title": f"{title}&#33;(C++)", "body": {"html": f"<p>{text}</p>"}}
            (tmp_path / f"{folder}/{number}.json").write_text(json.dumps(story, indent=2))
    (tmp_path / "archive/empty.json").write_text('{"title": "Photo", "body": {"html": "<br>"}}')
    columns = {"source_column": "body.html", "target_column": "title"}
    flags = {"train_file": "archive", "test_size": 20, "teacher": "textblob", **columns}
    run(train, "--flagfile=configs/tiny.flags", "--copy", model_dir="model", **flags)
    run(summarize, model_dir="model", input="new", source_column="body.html", output="new.xlsx")
    assert "--input model/data/test.jsonl" in capsys.readouterr().out
    run(evaluate, "--json", hypotheses="new.xlsx", reference_column="title")

    scores = json.loads(capsys.readouterr().out)
    assert scores["lines"] == 30
    assert scores["rougeL"] > 80
    header, *rows = openpyxl.load_workbook("new.xlsx").active.values
    assert header == ("file", "title", "body.html", "summary")
    assert sum(row[3] == row[1].replace("&#33;", "!") for row in rows) >= 20

    held_out = [json.loads(line)["source"] for line in lines(tmp_path / "model/data/test.jsonl")]
    assert len(held_out) == 20
    assert not {source for source, _ in DataDir(tmp_path / "model/data").pairs("train")} & {
        *held_out
    }
    assert Manifest.read(tmp_path / "model/data").splits["train"].dropped["empty source or target"]
    with pytest.raises(InputError, match="--output would become part of the input"):
        run(summarize, model_dir="model", input="new", output="new/all.json")


def test_blank_lines_are_not_decoded(loaded, monkeypatch):
    summarizer, text = loaded("headline"), "Shares of Altrix rose 37% on Monday."
    (expected,), decoded = summarizer.n_best([text]), []
    run_batch = summarizer._batch
    (result,) = run_batch([*summarizer.items([""])], checks=False)
    blank = [each[:2] for each in result.checked(False)]
    monkeypatch.setattr(
        summarizer, "_batch", lambda rows, **how: decoded.extend(rows) or run_batch(rows, **how)
    )
    assert summarizer.n_best(["", text, " \t"]) == [blank, expected, blank]
    assert [item.text for item in decoded] == [text]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"nonsense": 1}, "unknown keyword nonsense"), ({"beam_size": 2.5}, "must be a whole number")],
)
def test_load_refuses_a_setting_with_an_input_error(trained, settings, message):
    with pytest.raises(InputError, match=message):
        tfsum.load(trained("fre_lvt"), **settings)


@pytest.mark.parametrize(("given", "shortlist"), [([], 0), (["--shortlist=64"], 64)])
def test_the_papers_lvt_decodes_as_the_paper_does_without_its_flagfile(given, shortlist):
    flags = Flags(["--model=fre_lvt_paper", *given], "train", "", [ModelSettings, Decoding])
    assert choose_start(flags, None).decoding == Decoding(shortlist=shortlist, stop_early=False)
