"""Trains a summarizer, or resumes one. Given prepare's flags, it prepares the corpus first."""

import shlex
from collections.abc import Sequence

from tfrecords_tools.base import command
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.records.manifest import TEST_TABLE
from tfsum.settings.cluster import Cluster
from tfsum.settings.configs import CONFIGS
from tfsum.training.job import CLASSES, DEMO_CORPUS, Trained, train

_HELP = """\
usage: python -m tfsum.train [flags]

Prepares a corpus and trains a summarizer on it. The same command resumes a run.

  python -m tfsum.train --flagfile configs/pretrained.flags --model_dir runs/mine \\
      --train_file archive.xlsx --source_column text --target_column headline

  --flagfile PATH       Reads flags from a file. Later flags win. Start from one of:
                          configs/pretrained.flags  fine-tunes T5, on a few thousand pairs
                          configs/quick.flags       does so for a T5 of a third of the size
                          configs/headline.flags    trains a small, fast model from scratch
  --model_dir PATH      Writes the model to this folder, or resumes from it.
  --train_file PATH     Reads the pairs from a CSV, workbook, JSON or Parquet file.
  --source_column NAME  Names the column of texts.
  --target_column NAME  Names the column of summaries.
  --train_source PATH   Reads the texts from a file of lines, in place of a table.
  --train_target PATH   Reads the summaries from a file of lines, in the same order.
  --data_dir PATH       Trains on a corpus that is prepared already, or prepares it there.
  --test_size N         Keeps this many pairs out of training, to test on.
  --train_minutes N     Ends the whole run within this many minutes.
  --train_epochs N      Stops after this many passes over the pairs.
  --pretrained NAME     Fine-tunes this T5 or BART, from Hugging Face or a folder.
  --device auto|cpu|gpu Chooses the device. auto takes every GPU, or else the CPU.
  --helpfull            Lists every flag, in groups.
"""


def main(argv: Sequence[str]) -> None:
    trained = train(Flags(argv, "tfsum.train", __doc__, CLASSES, CONFIGS, _HELP))
    if Cluster.from_environment().is_chief:
        _print_next_steps(trained)


def _print_next_steps(trained: Trained) -> None:
    model_dir, data_dir, is_demo, gain = trained
    folder = shlex.quote(str(model_dir))
    source = f"{folder}/{DEMO_CORPUS}/test.src" if is_demo else "TEXTS"
    lines = [
        f"The model is in {model_dir}. Next:",
        f"  python -m tfsum.summarize --model_dir {folder} --input {source}",
        f"  tensorboard --logdir {folder}",
        f"  python -m tfsum.export --model_dir {folder} --export_dir {folder}/export",
    ]
    if (data_dir / TEST_TABLE).exists():
        table = shlex.quote(str(data_dir / TEST_TABLE))
        lines[1:2] = [
            f"  python -m tfsum.summarize --model_dir {folder} --input {table} --output test.xlsx",
            "  python -m tfsum.evaluate --hypotheses test.xlsx --source_column source",
        ]
    if is_demo:
        lines += [
            "A large model learns little in minutes. One that learns the demo corpus:",
            "  python -m tfsum.train --flagfile configs/tiny.flags",
            "On your own text, one example a line:",
            "  python -m tfsum.train --flagfile configs/small.flags --model_dir runs/mine \\",
            "    --train_source articles.txt --train_target headlines.txt",
        ]
    print("\n".join(filter(None, [*lines, gain])))


if __name__ == "__main__":
    command.run(main)
