"""Trains a tiny summarizer on texts in memory, then scores and exports it. It takes a minute.

Run it as `python examples/whole_job.py FOLDER`. For real headlines, use your own pairs and
`configs/pretrained.flags`.
"""

import itertools
import random
import sys
from pathlib import Path

import tfsum
from tfsum import api

TOWNS = ["Leeds", "Oslo", "Lima", "Perth", "Accra", "Kyoto", "Porto", "Quito"]
WORKS = ["bridge", "school", "library", "hospital", "stadium", "harbour", "museum", "market"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]

stories = [
    {
        "text": f"The council of {town} voted on {day} to build a new {work}.",
        "headline": f"{town} to build {work}",
    }
    for town, work, day in itertools.product(TOWNS, WORKS, DAYS)
]
random.Random(0).shuffle(stories)
unseen, seen = stories[:20], stories[20:]
folder = Path(sys.argv[1])

model_dir = api.train(
    folder / "model",
    flagfile="configs/tiny.flags",
    train_file=seen,  # A pandas data frame or a path does as well.
    source_column="text",
    target_column="headline",
    train_steps=150,
)
headlines = tfsum.load(model_dir).summarize([story["text"] for story in unseen])
scores = api.evaluate(headlines, [story["headline"] for story in unseen])
version = api.export(folder / "export", model_dir=model_dir)

print(f"{unseen[0]['text']} -> {headlines[0]}")
print(f"ROUGE-L is {scores['rougeL']:.1f}, and the SavedModel is in {version}")
