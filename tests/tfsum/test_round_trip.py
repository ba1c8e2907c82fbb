"""Random tables go through `summarize`, and back into `evaluate` and `prepare`, in every format."""

import csv
import json
import random
import re

import openpyxl
import pyarrow.parquet
import pytest
from openpyxl.utils.escape import unescape

from tests.helpers import lines, run
from tfrecords_tools import prepare
from tfrecords_tools.corpus.sources import Corpus
from tfrecords_tools.records.manifest import Manifest
from tfsum import evaluate, summarize
from tfsum.inference.summarizer import Summarizer

KINDS = ("csv", "tsv", "json", "jsonl", "xlsx", "parquet")
PARTS = [
    *"=+-@'\",;|\t\n ",
    "é",
    "₹",
    "😀",
    "\uffff",
    "\x0b",
    "_x0041_",
    "007",
    "TRUE",
    "#N/A",
    "x",
]


def random_rows(rng, demo, summarizer):
    """Stories with the model's own summaries as targets, and two columns of awkward cells."""
    texts = rng.sample(lines(demo / "test.src"), 8)
    return [
        {
            "id": number,
            "a, note": "".join(rng.choices(PARTS, k=rng.randint(1, 6))),
            "source": text,
            "target": target,
            "by": rng.choice(["", "=1+1", "'=1+1", "''@x", " -x", "-5", "'tis"]),
        }
        for number, (text, target) in enumerate(
            zip(texts, summarizer.summarize(texts), strict=True)
        )
    ]


def save(path, rows):
    """Writes rows with each format's own library. A CSV's formulas are escaped, as is usual."""
    kind, grid = path.suffix[1:], [list(rows[0]), *(list(row.values()) for row in rows)]
    if kind in ("csv", "tsv"):
        with path.open("w", newline="") as file:
            writer = csv.writer(file, delimiter=",\t"[kind == "tsv"], quoting=csv.QUOTE_ALL)
            writer.writerows(map(escaped, row) for row in grid)
    elif kind == "xlsx":
        book = openpyxl.Workbook()
        for row in grid:
            book.active.append([spelled(cell) if isinstance(cell, str) else cell for cell in row])
            for cell in book.active[book.active.max_row][1:]:
                cell.data_type = "s"
        book.save(path)
    elif kind == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    else:
        path.write_text(json.dumps(rows) if kind == "json" else "\n".join(map(json.dumps, rows)))
    return path


def is_formula(text):
    text = text.lstrip("'").strip()
    return text.startswith(tuple("=+-@")) and not re.fullmatch(r"[-+][\d,]*", text)


def escaped(cell):
    return f"'{cell}" if is_formula(str(cell)) else cell


def spelled(text):
    return text.replace("_x", "_x005F_x").replace("\x0b", "_x000B_").replace("\uffff", "_xFFFF_")


def load(path):
    """Reads a table with its format's own library, and returns each cell as text."""
    kind = path.suffix[1:]
    if kind in ("csv", "tsv"):
        with path.open(newline="") as file:
            rows = list(csv.DictReader(file, delimiter=",\t"[kind == "tsv"]))
        assert all(text[0] == "'" for row in rows for text in row.values() if is_formula(text))
        return [{name: text[is_formula(text) :] for name, text in row.items()} for row in rows]
    if kind == "xlsx":
        names, *grid = openpyxl.load_workbook(path).active.values
        texts = ([unescape(c) if isinstance(c, str) else c for c in row] for row in grid)
        rows = [dict(zip(names, row, strict=True)) for row in texts]
    elif kind == "parquet":
        rows = pyarrow.parquet.read_table(path).to_pylist()
    else:
        rows = json.loads(path.read_text()) if kind == "json" else map(json.loads, lines(path))
    return [{name: "" if c is None else str(c) for name, c in row.items()} for row in rows]


@pytest.mark.parametrize("kind", KINDS)
def test_no_cell_is_lost_between_any_two_formats(
    trained, loaded, demo, tmp_path, monkeypatch, capsys, kind
):
    rng, summarizer = random.Random(kind), loaded("fre_lvt")
    monkeypatch.setattr(Summarizer, "chosen", lambda *_: summarizer)  # It is loaded only once.
    output = tmp_path / f"out.{kind}"
    for given in KINDS:
        rows = random_rows(rng, demo, summarizer)
        path = save(tmp_path / f"in.{given}", rows)
        run(summarize, model_dir=trained("fre_lvt"), input=path, output=output)
        assert load(output) == [
            row | {"id": str(row["id"]), "summary": row["target"]} for row in rows
        ]

        capsys.readouterr()
        run(evaluate, "--json", hypotheses=output, references=path)
        assert json.loads(capsys.readouterr().out)["rouge1"] == 100
        corpus = Corpus(train_file=output, source_column="a, note", target_column="by")
        assert list(corpus.read()["train"]) == [(row["a, note"], row["by"]) for row in rows]
    run(prepare, train_file=output, target_column="summary", valid_size=1, data_dir=tmp_path / "d")
    assert Manifest.read(tmp_path / "d").splits["train"].examples == 7
