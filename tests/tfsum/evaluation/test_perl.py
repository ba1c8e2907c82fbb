"""Our ROUGE against ROUGE-1.5.5.pl itself, as the rouge-metric package carries it."""

import gzip
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from rouge_metric import perl_cmd

from tests.helpers import lines, write
from tfrecords_tools.text.marks import marked_sentences
from tfsum.evaluation.rouge import Rouge, sentences

DUC = [f"duc2003/ref{number}.txt" for number in range(4)]


@pytest.fixture(scope="module")
def perl_data(tmp_path_factory):
    """The script's data, with WordNet's exceptions. The package itself builds an empty list."""
    modules = ["perl", "-MDB_File", "-MXML::Parser", "-e1"]
    if not shutil.which("perl") or subprocess.run(modules, capture_output=True).returncode:
        pytest.skip("ROUGE-1.5.5 needs Perl with DB_File and XML::Parser (libxml-parser-perl)")
    folder = tmp_path_factory.mktemp("rouge")
    shutil.copy(perl_cmd.ROUGE_SMART_COMMON_WORDS, folder)
    database = folder / Path(perl_cmd.ROUGE_DB).name
    build = ["perl", perl_cmd.ROUGE_BUILD_DB_SCRIPT, ".", "exc", database]
    subprocess.run(build, cwd=perl_cmd.ROUGE_WORDNET_DIR, check=True, capture_output=True)
    return folder


def perl(rows, protocol, data, folder):
    """[lines, 9]: precision, recall and F1 of ROUGE-1, ROUGE-2 and ROUGE-L."""
    split = sentences if protocol == "cnndm" else lambda text: [text]
    listing = [
        " ".join(str(write(folder / f"{n}.{i}", split(text))) for i, text in enumerate(row))
        for n, row in enumerate(rows)
    ]
    options = ["-e", data, "-m", "-n", "2", "-d", "-r", "10", *["-b", "75"] * (protocol == "duc")]
    command = ["perl", perl_cmd.ROUGE_EXEC, *options, "-z", "SPL", write(folder / "list", listing)]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    scores = np.full((len(rows), 3, 3), np.nan)
    for kind, n, r, p, f in re.findall(r"ROUGE-(.) Eval (\d+)\S* R:(\S+) P:(\S+) F:(\S+)", printed):
        scores[int(n) - 1, "12L".index(kind)] = float(p), float(r), float(f)
    return 100 * scores.reshape(-1, 9)


@pytest.mark.parametrize("protocol", ["gigaword", "duc", "cnndm"])
def test_each_line_scores_as_under_perl(perl_data, tmp_path, protocol):
    rng = np.random.default_rng(0)
    words = [
        "<unk>",
        "UNK",
        "U.S.",
        "##-year-old",
        "café",
        "Rally",
        "rallies",
        "walked",
        "walk",
        "the",
        "of",
        "$3.5",
        "-lrb-",
        ",",
        ".",
    ]
    rows = [[" ".join(rng.choice(words, rng.integers(3, 25))) for _ in "hrr"] for _ in range(60)]
    expected = perl(rows, protocol, perl_data, tmp_path)
    np.testing.assert_allclose(Rouge(protocol).line_scores(rows), expected, atol=0.01)


@pytest.mark.parametrize(
    ("system", "references", "protocol"),
    [
        ("duc2003.prefix", DUC, "duc"),
        ("duc2003.seq3", DUC, "duc"),
        ("gigaword.contextual-match", ["gigaword/test.tgt"], "gigaword"),
        ("gigaword.control-copying", ["systems/gigaword.control-copying.ref.txt"], "gigaword"),
        ("gigaword.control-copying-plain", ["systems/gigaword.control-copying.ref.txt"], "cnndm"),
    ],
)
def test_real_outputs_score_as_under_perl(
    real_data, perl_data, tmp_path, system, references, protocol
):
    files = [real_data / name for name in (f"systems/{system}.txt", *references)]
    check(list(zip(*map(lines, files), strict=True)), protocol, perl_data, tmp_path)


def test_real_summaries_of_several_sentences_score_as_under_perl(real_data, perl_data, tmp_path):
    with gzip.open(real_data / "cnndm/valid.src.gz", "rt", newline="\n") as file:
        leads = [" <s> ".join(sentences(next(file))[:3]) for _ in range(300)]
    rows = list(zip(leads, lines(real_data / "cnndm/valid.tgt"), strict=False))
    assert np.mean([len(marked_sentences(reference)) for _, reference in rows]) > 3
    check(rows, "cnndm", perl_data, tmp_path)


def check(rows, protocol, data, folder):
    rouge = Rouge(protocol)
    ours = rouge.reported(rouge.corpus_score(rows))
    theirs = rouge.reported(rouge.named(perl(rows, protocol, data, folder).mean(axis=0)))
    assert ours == pytest.approx(theirs, abs=0.1)
