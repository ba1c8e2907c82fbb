"""The demo corpus: invented news sentences and their headlines, made from templates."""

import random
from pathlib import Path
from typing import Any

from tfrecords_tools.base.files import text_output
from tfrecords_tools.corpus.sources import Corpus

SIZES = {"train": 6000, "valid": 100, "test": 100}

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
_TEMPLATES = (
    (
        "The council of {town} voted on {day} to build a new {place} for ${number} million",
        "{town} to build ${number} million {place}",
    ),
    (
        "{firm}, a maker of {goods}, agreed on {day} to buy its rival {other_firm}",
        "{firm} to buy {other_firm}",
    ),
    (
        "A severe {weather} hit {town} on {day} and closed the {place} for {number} days",
        "{town}'s {place} closed by {weather}",
    ),
    (
        "Hundreds of {workers} in {town} walked out on {day}, demanding {number}% more pay",
        "{town} {workers} strike for {number}% raise",
    ),
    (
        "{firm} said on {day} that it will recall its {goods} after {number} complaints",
        "{firm} recalls {goods}",
    ),
    (
        "Shares of {firm} rose {number}% on {day} after strong sales of {goods} in {town}",
        "{firm} shares up {number}%",
    ),
    (
        "Shares of {firm} fell {number}% on {day} after weak sales of {goods} in {town}",
        "{firm} shares down {number}%",
    ),
    (
        "The team from {town} lost to {other_town} by {number} points on {day}",
        "{other_town} beats {town}",
    ),
)
_ENDINGS = (".", ", {who} said.", ", according to local {who}.")


def _pair(rng: random.Random) -> tuple[str, str]:
    slots = {}
    for slot, choices in _CHOICES.items():
        slots[slot], slots[f"other_{slot}"] = rng.sample(choices.split(), 2)
    source, target = rng.choice(_TEMPLATES)
    return (source + rng.choice(_ENDINGS)).format(**slots), target.format(**slots)


def write_demo_corpus(folder: Path) -> Corpus:
    """Writes `train`, `valid` and `test` as `.src` and `.tgt`. No source occurs twice."""
    rng = random.Random(0)
    pairs: dict[str, str] = {}
    while len(pairs) < sum(SIZES.values()):
        pairs.update([_pair(rng)])
    rest = rng.sample(list(pairs.items()), len(pairs))
    paths: dict[str, Any] = {}
    for split, size in SIZES.items():
        part, rest = rest[:size], rest[size:]
        for side, (name, suffix) in enumerate([("source", "src"), ("target", "tgt")]):
            paths[f"{split}_{name}"] = folder / f"{split}.{suffix}"
            with text_output(paths[f"{split}_{name}"]) as file:
                file.writelines(pair[side] + "\n" for pair in part)
    return Corpus(**paths)
