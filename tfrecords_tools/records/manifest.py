"""Reads and writes `manifest.json`, which describes a data_dir and gives its format version."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import read_versioned, reading, write_json
from tfrecords_tools.base.remote import file_size
from tfrecords_tools.records import migrations

FORMAT_VERSION = 5  # docs/development.md says what each version adds.
MANIFEST, STORIES, TEST_TABLE = "manifest.json", "stories.npz", "test.jsonl"
NO_TEACHER = "none"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Split:
    """The statistics and files of one split: train, valid or test.

    Attributes:
        examples: The number of pairs that were written.
        read: The number of pairs that were read, or split off from the training pairs.
        dropped: The number of pairs that were dropped, by reason.
        cut: How many sources were cut short.
        stripped: How many sources and targets lost HTML tags. Before format 5, none is counted.
        shards: Each file's size in bytes, by name.
        lengths: A histogram for each unit, whose entry N is the number of pairs whose longer side
            has N ids. It gives the number of batches in an epoch without reading any record.
    """

    examples: int
    read: int
    dropped: dict[str, int]
    cut: int
    shards: dict[str, int]
    lengths: dict[str, list[int]]
    stripped: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Manifest:
    """The description of a data_dir, as stored in its `manifest.json`.

    Attributes:
        recipe: A hash of the corpus, and of any treebank or featurizer that it was prepared with.
        fingerprint: A hash of the recipe, the settings, the vocabularies and the pairs that were
            split off. A model_dir remembers it.
        settings: The flags of `prepare`, without paths.
        conventions: How the corpus spells its text; the featurizer has the details.
        teacher: What taught the annotator, or `NO_TEACHER` if the data has no annotations.
        parses: Whether the annotator predicts dependency heads as well as tags.
        agreement: The share of held-out words on which the annotator agrees with its teacher, for
            `tags`, each label and `heads`.
        sizes: The size of each vocabulary (`words`, `subwords` and any `pieces`), of the tag set
            (`tags`) and of each label's set of values.
    """

    recipe: str
    fingerprint: str
    settings: dict[str, Any]
    conventions: str
    teacher: str
    parses: bool
    agreement: dict[str, float]
    sizes: dict[str, int]
    splits: dict[str, Split]

    def write(self, data_dir: Path) -> None:
        content = {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}
        write_json(data_dir / MANIFEST, content)

    @classmethod
    def read(cls, data_dir: Path) -> "Manifest":
        content = read_versioned(data_dir / MANIFEST, "data_dir", FORMAT_VERSION, migrations.STEPS)
        with reading(data_dir / MANIFEST):
            content["splits"] = {name: Split(**s) for name, s in dict(content["splits"]).items()}
            return cls(**content)

    def differences(self, asked: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the flags in `asked` that differ from the data's, with the data's values.

        `seed`, `token_features` and `pretrained` are never reported, because training has its own
        values for them.
        """
        recorded, own = self.settings, ("seed", "token_features", "pretrained")
        names = (name for name in asked if name not in own and recorded.get(name) != asked[name])
        return {name: recorded.get(name) for name in names}

    def check_shards(self, data_dir: Path) -> None:
        for split in self.splits.values():
            for name, size in split.shards.items():
                path = data_dir / name
                found = file_size(path) if path.exists() else 0
                if found != size:
                    raise InputError(
                        f"{path} is truncated or damaged: it has {found:,} bytes where the "
                        f"manifest says {size:,}. Copy it again, or prepare with --overwrite"
                    )

    def describe(self) -> str:
        lines = []
        for name, split in self.splits.items():
            lines.append(f"{name}: {split.examples:,} pairs of {split.read:,} read")
            lines += [f"  dropped {n:,}: {reason}" for reason, n in split.dropped.items()]
            if split.cut:
                limit = self.settings["max_source_length"]
                lines.append(f"  cut {split.cut:,}: source over --max_source_length={limit}")
            if split.stripped:
                lines.append(
                    f"  removed HTML tags from {split.stripped:,} texts: --nostrip_html keeps them"
                )
        units = [unit for unit in ("words", "subwords", "pieces") if unit in self.sizes]
        lines += [
            f"conventions: {self.conventions}",
            "vocabularies: " + ", ".join(f"{self.sizes[unit]:,} {unit}" for unit in units),
        ]
        if self.teacher != NO_TEACHER:
            lines.append(
                f"annotator: {self.sizes['tags']} tags and {'' if self.parses else 'no '}heads, "
                f"taught by {self.teacher}"
            )
        lines += [f"  held-out {name}: {share:.1%} agree" for name, share in self.agreement.items()]
        return "\n".join(lines)
