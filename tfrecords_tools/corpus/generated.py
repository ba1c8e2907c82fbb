"""Generates the demo corpus from templates: invented news sentences, parse trees and headlines."""

import random
import re
from pathlib import Path
from typing import Any

from tfrecords_tools.base.files import text_output
from tfrecords_tools.corpus.sources import Corpus

SIZES = {"train": 6000, "valid": 100, "test": 100}

_SUFFIXES = {"source": "src", "target": "tgt", "annotations": "conllu"}
_CHOICES = {
    "town": "Ashford Brindle Corvale Dunmere Eastwick Fenholt Garrow Holloway Ivesport Kelmar",
    "firm": "Altrix Borealis Cindertech Dovetail Emberline Fluxa Gridwell Halcyon",
    "day": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "place": "library bridge hospital school museum stadium market theater",
    "goods": "bicycles batteries heaters ladders kettles scooters",
    "weather": "storm flood blizzard heatwave",
    "workers": "teachers nurses drivers dockers miners cleaners",
    "who": "officials reporters sources witnesses",
    "number": "2 3 4 5 6 8 12 15 20 40",
}
# Each template has a source sentence, a TAG:HEAD entry for each of its words, and a headline. Trees
# follow Universal Dependencies, and tags follow the Penn Treebank.
_TEMPLATES = (
    (
        "The council of {town} voted on {day} to build a new {place} for ${number} million",
        "DT:2 NN:5 IN:4 NNP:2 VBD:0 IN:7 NNP:5 TO:9 VB:5 DT:12 JJ:12 NN:9 IN:14 $:9 CD:16 CD:14",
        "{town} to build ${number} million {place}",
    ),
    (
        "{firm}, a maker of {goods}, agreed on {day} to buy its rival {other_firm}",
        "NNP:8 ,:4 DT:4 NN:1 IN:6 NNS:4 ,:1 VBD:0 IN:10 NNP:8 TO:12 VB:8 PRP$:14 NN:12 NNP:14",
        "{firm} to buy {other_firm}",
    ),
    (
        "A severe {weather} hit {town} on {day} and closed the {place} for {number} days",
        "DT:3 JJ:3 NN:4 VBD:0 NNP:4 IN:7 NNP:4 CC:9 VBD:4 DT:11 NN:9 IN:14 CD:14 NNS:9",
        "{town}'s {place} closed by {weather}",
    ),
    (
        "Hundreds of {workers} in {town} walked out on {day}, demanding {number}% more pay",
        "NNS:6 IN:3 NNS:1 IN:5 NNP:3 VBD:0 RP:6 IN:9 NNP:6 ,:11 VBG:6 CD:13 NN:14 JJR:15 NN:11",
        "{town} {workers} strike for {number}% raise",
    ),
    (
        "{firm} said on {day} that it will recall its {goods} after {number} complaints",
        "NNP:2 VBD:0 IN:4 NNP:2 IN:8 PRP:8 MD:8 VB:2 PRP$:10 NNS:8 IN:13 CD:13 NNS:8",
        "{firm} recalls {goods}",
    ),
    (
        "Shares of {firm} rose {number}% on {day} after strong sales of {goods} in {town}",
        "NNS:4 IN:3 NNP:1 VBD:0 CD:6 NN:4 IN:8 NNP:4 IN:11 JJ:11 NNS:4 IN:13 NNS:11 IN:15 NNP:11",
        "{firm} shares up {number}%",
    ),
    (
        "Shares of {firm} fell {number}% on {day} after weak sales of {goods} in {town}",
        "NNS:4 IN:3 NNP:1 VBD:0 CD:6 NN:4 IN:8 NNP:4 IN:11 JJ:11 NNS:4 IN:13 NNS:11 IN:15 NNP:11",
        "{firm} shares down {number}%",
    ),
    (
        "The team from {town} lost to {other_town} by {number} points on {day}",
        "DT:2 NN:5 IN:4 NNP:2 VBD:0 IN:7 NNP:5 IN:10 CD:10 NNS:5 IN:12 NNP:5",
        "{other_town} beats {town}",
    ),
)
# One of these endings is appended to each source. Their heads are numbered from the ending's first
# word, and 0 stands for the root word of the sentence.
_ENDINGS = (
    (".", ".:0"),
    (", {who} said.", ",:3 NNS:3 VBD:0 .:0"),
    (", according to local {who}.", ",:5 VBG:5 IN:2 JJ:5 NNS:0 .:0"),
)


def _example(rng: random.Random) -> tuple[str, tuple[str, str]]:
    """Returns a source, with its headline and its tree in CoNLL-U."""
    slots = {}
    for slot, choices in _CHOICES.items():
        slots[slot], slots[f"other_{slot}"] = rng.sample(choices.split(), 2)
    (start, tree, target), (ending, rest) = rng.choice(_TEMPLATES), rng.choice(_ENDINGS)
    source = (start + ending).format(**slots)
    arcs, last = (
        [(a.split(":")[0], int(a.split(":")[1])) for a in t.split()] for t in (tree, rest)
    )
    root = [head for _, head in arcs].index(0) + 1
    arcs += [(tag, head + len(arcs) if head else root) for tag, head in last]
    words = zip(re.findall(r"\w+|\S", source), arcs, strict=True)
    rows = [
        f"{number}\t{word}\t_\t_\t{tag}\t_\t{head}\t{'dep' if head else 'root'}\t_\t_\n"
        for number, (word, (tag, head)) in enumerate(words, 1)
    ]
    return source, (target.format(**slots), "".join(rows))


def write_demo_corpus(folder: Path) -> Corpus:
    """Writes `.src`, `.tgt` and `.conllu` files for each split. No source appears twice."""
    rng = random.Random(0)
    examples: dict[str, tuple[str, str]] = {}
    while len(examples) < sum(SIZES.values()):
        examples.update([_example(rng)])
    rest = rng.sample([(source, *more) for source, more in examples.items()], len(examples))
    paths: dict[str, Any] = {}
    for split, size in SIZES.items():
        part, rest = rest[:size], rest[size:]
        for index, (name, suffix) in enumerate(_SUFFIXES.items()):
            paths[f"{split}_{name}"] = folder / f"{split}.{suffix}"
            with text_output(paths[f"{split}_{name}"]) as file:
                file.writelines(example[index] + "\n" for example in part)
    return Corpus(**paths)
